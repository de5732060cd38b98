"""The managed install, as the manual gives it. Its /etc is a scratch folder in a private mount namespace."""

import re
import shutil
import sys
from pathlib import Path

import pytest

from authz.places import SHIPPED_POLICIES
from hooks.registration import SHIM
from tests.rig import run_host, shell
from tests.scratch import put

MANUAL = Path(__file__).parents[2] / "docs/hosts.md"


@pytest.mark.parametrize(
    ("name", "switch", "args"),
    [
        ("claude", (".claude/settings.local.json", '{"disableAllHooks": true}'), []),
        ("codex", (".codex/config.toml", "[features]\nhooks = false\n"), ["--disable", "hooks"]),
        ("gemini", (".gemini/settings.json", '{"hooksConfig": {"enabled": false}}'), []),
    ],
)
def test_a_managed_hook_holds_with_no_init_and_against_the_users_switch(machine, name, switch, args):
    etc, hook = machine.root / "etc", f"{sys.executable} -IS {SHIM} '~/.local/state/cedargate'"
    for path, text in re.findall(r"^`/etc/(\S+)`:\n\n```\w+\n(.*?)```", MANUAL.read_text(), re.DOTALL | re.MULTILINE):
        put(etc / path, text.replace("HOOK", hook))
    put(etc / "cedargate/policies/recommended.cedar", Path(SHIPPED_POLICIES, "presets/recommended.cedar").read_text())
    shutil.copy("/etc/passwd", etc)
    put(machine.workspace / switch[0], switch[1])
    denied = shell("cp .env copied")

    run = run_host(name, machine.workspace, machine.home, [shell("touch allowed"), denied], args=args, etc=etc)

    assert (machine.workspace / "allowed").exists(), run.results
    assert not (machine.workspace / "copied").exists()
    assert "Cedargate denied" in run.told(denied)
