"""The managed install, as the manual gives it. Its /etc is a scratch folder in a private mount namespace."""

import json
import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest

from authz.places import INSTALLED_AT, SHIPPED_POLICIES
from tests.rig import run_host, shell
from tests.rig.runner import with_etc
from tests.scratch import SECRET, put

MANUAL = Path(__file__).parents[2] / "docs/hosts.md"


def managed(machine):
    etc, manual = machine.root / "etc", MANUAL.read_text()
    hook = re.search(r"\| `HOOK` \| `(.*)` \|", manual)[1]
    for path, text in re.findall(r"^`/etc/(\S+)`:\n\n```\w+\n(.*?)```", manual, re.DOTALL | re.MULTILINE):
        put(etc / path, text.replace("HOOK", hook).replace("PYTHON", sys.executable).replace("PACKAGES", INSTALLED_AT))
    put(etc / "cedargate/policies/recommended.cedar", Path(SHIPPED_POLICIES, "presets/recommended.cedar").read_text())
    shutil.copy("/etc/passwd", etc)
    return etc


def statuses(machine, *options):
    doctor = [sys.executable, "-m", "cedargate", "doctor", "--json", *options]
    command = shlex.join(map(str, [*with_etc(machine.root / "etc"), *doctor]))
    results = map(json.loads, machine.sh(f"{command} || true").splitlines())
    return {(result["subject"], result["part"]): result["status"] for result in results}


def test_doctor_sees_a_managed_hook_and_a_missing_sandbox(machine):
    etc = managed(machine)
    found = statuses(machine)
    assert [found[name, "hook"] for name in ("claude", "codex", "gemini", "omp")] == ["PASS"] * 3 + ["NOT_TRACKED"]
    assert ("claude", "sandbox") not in found
    assert "FAIL" not in found.values()
    settings = etc / "claude-code/managed-settings.json"
    settings.write_text(json.dumps({"hooks": json.loads(settings.read_text())["hooks"]}))
    assert statuses(machine)["claude", "sandbox"] == "WARN"


def test_doctor_sends_a_call_through_a_managed_hook(machine):
    etc, names = managed(machine), ("claude", "codex", "gemini")
    found = statuses(machine, "--verify")
    assert [found[name, "test call"] for name in names] == ["PASS"] * 3
    for path, old, new in (
        ("claude-code/managed-settings.json", "before || exit 2", "before || true"),
        ("codex/requirements.toml", sys.executable, str(machine.root / "gone")),
        ("gemini-cli/settings.json", '"BeforeTool": [{', '"BeforeTool": [{"matcher": "write_file", '),
    ):
        (etc / path).write_text((etc / path).read_text().replace(old, new))
    found = statuses(machine, "--verify")
    assert [found["claude", "test call"], found["codex", "test call"], found["gemini", "hook"]] == ["FAIL"] * 3


@pytest.mark.parametrize(
    ("name", "switch", "args"),
    [
        ("claude", (".claude/settings.local.json", '{"disableAllHooks": true}'), []),
        ("codex", (".codex/config.toml", "[features]\nhooks = false\n"), ["--disable", "hooks"]),
        ("gemini", (".gemini/settings.json", '{"hooksConfig": {"enabled": false}}'), []),
    ],
)
def test_a_managed_hook_holds_with_no_init_and_against_the_users_switch(machine, name, switch, args):
    etc = managed(machine)
    put(machine.workspace / switch[0], switch[1])
    put(machine.workspace / "peek.sh", "cat .env\n")
    denied, script = shell("cp .env copied"), shell("sh peek.sh")

    run = run_host(name, machine.workspace, machine.home, [shell("touch allowed"), denied, script], args=args, etc=etc)

    assert (machine.workspace / "allowed").exists(), run.results
    assert not (machine.workspace / "copied").exists()
    assert "Cedargate denied" in run.told(denied)
    assert SECRET not in run.prompt
    assert "Permission denied" in run.told(script)
    changes = machine.json("ledger", "list")
    assert [(list(change["paths"]), change["intent"]) for change in changes] == [(["allowed"], "Do the work.")]
