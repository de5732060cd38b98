"""Generate `authz/v1` from `proto/`. With --check, fail if what is there is out of date."""

import sys
import tempfile
from pathlib import Path

from grpc_tools import protoc

ROOT = Path(__file__).resolve().parent.parent


def generate() -> dict[Path, str]:
    sources = sorted(str(path) for path in (ROOT / "proto").rglob("*.proto"))
    with tempfile.TemporaryDirectory() as out:
        if protoc.main(["protoc", f"-I{ROOT / 'proto'}", f"--python_out={out}", f"--pyi_out={out}", *sources]):
            sys.exit("protoc failed")
        # The wire package is `cedargate.v1`, but the Python one must not import the front door.
        return {
            ROOT / "authz/v1" / path.name: path.read_text().replace("from cedargate.v1 import", "from authz.v1 import")
            for path in Path(out).rglob("*_pb2.py*")
        }


def main() -> None:
    for path, text in generate().items():
        if "--check" not in sys.argv:
            path.write_text(text)
        elif not path.exists() or path.read_text() != text:
            sys.exit(f"{path.relative_to(ROOT)} is out of date: run scripts/generate_proto.py")


if __name__ == "__main__":
    main()
