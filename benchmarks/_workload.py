"""One policy of 30 rules that each engine is given in its own language, and the requests put to it."""

import itertools
import random
import sysconfig
from pathlib import Path
from typing import NamedTuple

from tests.scratch import PERMIT_ALL, put


class Forbid(NamedTuple):
    actions: tuple[str, ...]
    starts: str = ""
    ends: str = ""


_SECRETS = "/.env /.env.local .pem .key .p12 .jks /id_rsa /.netrc /.npmrc .tfstate".split()  # noqa: SIM905
_GENERATED = ".lock .min.js _pb2.py .generated.ts .snap /CODEOWNERS".split()  # noqa: SIM905
_FROZEN = (  # noqa: SIM905
    ".github/workflows/ migrations/ vendor/ deploy/production/ infra/ third_party/ legal/ "
    "src/billing/ src/auth/ src/payments/ services/ledger/ packages/crypto/ docs/compliance/"
).split()
FORBIDS = [
    *(Forbid(("read", "write"), ends=ending) for ending in _SECRETS),
    *(Forbid(("write",), ends=ending) for ending in _GENERATED),
    *(Forbid(("write",), starts=start) for start in _FROZEN),
]
"""With the one permit, 30."""

_OPEN = ["src/", "src/api/", "src/core/", "tests/", "docs/", "packages/web/src/", "services/search/", "tools/"]


def allowed(action, path):
    return not any(
        action in actions and path.startswith(starts) and path.endswith(ends) for actions, starts, ends in FORBIDS
    )


def cedar(forbids=FORBIDS):
    def rule(n, forbid):
        actions = ", ".join(f'Action::"{action}"' for action in forbid.actions)
        glob = f"{forbid.starts}**" if forbid.starts else f"**{'' if forbid.ends[0] == '/' else '/*'}{forbid.ends}"
        return f'@id("r{n}") forbid (principal, action in [{actions}], resource in Glob::"{glob}");\n'

    return PERMIT_ALL + "".join(itertools.starmap(rule, enumerate(forbids)))


def requests(seed=0):
    """Reads and writes without end, no path twice, about one in eight denied. The names are the standard library's."""
    chance, library = random.Random(seed), Path(sysconfig.get_path("stdlib"))
    files = [path.relative_to(library) for pattern in ("*.py", "*/*.py") for path in sorted(library.glob(pattern))]
    names = [str(path.with_suffix("")) for path in files]
    for n in itertools.count():
        top = chance.choice(_FROZEN if chance.random() < 0.2 else _OPEN)
        ending = chance.choice(
            _SECRETS + _GENERATED if chance.random() < 0.08 else [".py", ".py", ".ts", ".md", ".json"]
        )
        yield "read" if chance.random() < 0.65 else "write", f"{top}{chance.choice(names)}_{seed:x}x{n:x}{ending}"


def furnish(machine, policy):
    """The project gets this policy alone, and the directories that the requests name."""
    machine.cli("init", "--host", "claude")
    for preset in (machine.layer() / "policies").iterdir():
        preset.unlink()
    machine.policy(policy)
    for _, path in itertools.islice(requests(), 3000):
        put(machine.workspace / path, "")
