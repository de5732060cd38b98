"""Find the hosts that scripts/install-hosts has installed."""

import os
import shutil
from pathlib import Path
from uuid import uuid4

import pytest

ROOT = Path(os.environ.get("CEDARGATE_TEST_HOSTS") or Path(__file__).parents[2] / ".hosts").absolute()

# The packages' install scripts are not run, so the programs are taken from where npm unpacks them.
_PROGRAMS = {
    "claude": {"claude": "node_modules/@anthropic-ai/claude-code-*/claude"},
    "codex": {"codex": "node_modules/@openai/codex-*/vendor/*/bin/codex"},
    "opencode": {"opencode": "node_modules/opencode-linux-*/bin/opencode"},
    "gemini": {"gemini": "node_modules/.bin/gemini"},
    "hermes": {"hermes": "venv/bin/hermes"},
    "omp": {"omp": "node_modules/.bin/omp", "bun": "node_modules/@oven/bun-*/bin/bun"},
}
_BORROWED = {"gemini": ["node", "rg"], "opencode": ["rg"]}


def require(name):
    """Skip the test if the host is not installed. In CI, fail it."""
    if not (ROOT / name / "installed").exists():
        stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        stop(f"{name} is not installed: run `scripts/install-hosts {name}`")


def _link(link, target):
    """Point `link` at `target` in one step, for other tests may be running it."""
    if not link.is_symlink() or link.readlink() != target:
        staged = link.with_name(uuid4().hex)
        staged.symlink_to(target)
        staged.replace(link)


def bin_dir(name):
    """The directory to put on PATH for the host to be found, and to run, under its usual name."""
    require(name)
    folder = ROOT / name / "bin"
    folder.mkdir(exist_ok=True)
    targets = {program: shutil.which(program) for program in _BORROWED.get(name, [])}
    for program, pattern in _PROGRAMS[name].items():
        # The shortest name is the plain build, not the one for musl or for old processors.
        targets[program] = os.path.relpath(min((ROOT / name).glob(pattern), key=lambda path: len(str(path))), folder)
    for program, target in targets.items():
        if target:
            _link(folder / program, Path(target))
    return folder
