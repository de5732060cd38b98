"""`init`, `doctor` and `capabilities` tell the truth about the sandbox."""

import json
import subprocess
import sys

from tests.scratch import SECRET, put

# A user namespace in which no further one can be made, as in a container that forbids them.
WITHOUT_NAMESPACES = ["unshare", "-Ur", "sh", "-c", 'echo 0 > /proc/sys/user/max_user_namespaces && exec "$@"', "sh"]


def restricted(machine, *arguments):
    argv = [*WITHOUT_NAMESPACES, sys.executable, "-m", "cedargate", *arguments]
    return subprocess.run(argv, cwd=machine.workspace, env=machine.env, capture_output=True, text=True, check=False)


def reported(machine):
    parts = [result for result in machine.json("doctor") if result["part"] == "sandbox"]
    return parts[0]["status"], machine.json("capabilities")[0]["sandbox"]


def test_it_is_on_until_a_human_turns_it_off(guarded):
    settings = guarded.workspace / ".claude/settings.local.json"
    assert reported(guarded) == ("PASS", True)
    assert "There is no sandbox" in guarded.cli("init", "--host", "claude", "--no-sandbox").stdout
    assert reported(guarded) == ("WARN", False)
    assert "env" not in json.loads(settings.read_text())
    assert SECRET not in guarded.cli("run", "cat", ".env", expect=1).stdout


def test_a_host_that_cannot_be_confined_is_reported(machine):
    assert "There is no sandbox for Cursor" in machine.cli("init", "--host", "cursor").stdout
    assert machine.json("capabilities")[0]["sandbox"] is False


def test_without_user_namespaces_init_stops_with_the_remedy_and_the_demo_works(machine):
    done = restricted(machine, "init", "--host", "claude")
    assert done.returncode == 1
    assert "sysctl user.max_user_namespaces" in done.stderr
    assert "--no-sandbox" in done.stderr
    assert not machine.layer().exists()
    assert restricted(machine, "demo").returncode == 0


def test_without_user_namespaces_nothing_runs_and_doctor_says_why(guarded):
    assert restricted(guarded, "run", "touch", "ran").returncode == 126
    assert not (guarded.workspace / "ran").exists()
    results = map(json.loads, restricted(guarded, "doctor", "--json").stdout.splitlines())
    assert [result["status"] for result in results if result["part"] == "sandbox"] == ["FAIL"]
    assert json.loads(restricted(guarded, "capabilities", "--json").stdout)["sandbox"] is False


def test_a_users_own_shell_prefix_is_not_replaced(machine):
    put(machine.workspace / ".claude/settings.local.json", '{"env": {"CLAUDE_CODE_SHELL_PREFIX": "/bin/mine"}}')
    assert "which is taken" in machine.cli("init", "--host", "claude", expect=1).stderr
