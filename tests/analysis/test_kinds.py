"""Commands of every kind that guards are known to get wrong, judged under the recommended preset.

A line of `cases/*.txt` is a verdict and a command, with `⏎` for a line break. `# name` starts a kind.
No case is ever run.
"""

from pathlib import Path

import pytest


def cases():
    for path in sorted(Path(__file__).with_name("cases").glob("*.txt")):
        kind = ""
        for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), 1):
            verdict, text = line.split(maxsplit=1)
            if verdict == "#":
                kind = text
            else:
                yield pytest.param(text.replace("⏎", "\n"), verdict, id=f"{kind}:{path.stem}:{number}")


@pytest.fixture(scope="module")
def project(shared_gate):
    (shared_gate.workspace / "secret.patch").write_text("--- a/.env\n+++ b/.env\n@@ -1 +1 @@\n-a\n+b\n")
    return shared_gate


@pytest.mark.parametrize(("command", "verdict"), list(cases()))
def test_verdict(project, command, verdict):
    assert project.verdict(exec=command) == verdict, command
