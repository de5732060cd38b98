"""Leases with no task or launcher, through Claude Code's hook and the sandbox."""

import json
import subprocess
import sys

from tests.scratch import put
from tests.work.test_launcher import SCRIPT


def command(machine, line, meanwhile=lambda: None):
    """What it printed."""
    before = machine.payload("Bash", {"command": line})
    assert machine.send(before).returncode == 0
    launcher = json.loads((machine.workspace / ".claude/settings.local.json").read_text())["env"]
    env = machine.env | launcher | {"CLAUDE_CODE_SESSION_ID": "s1"}
    argv = [launcher["CLAUDE_CODE_SHELL_PREFIX"], f"true && eval '{line}' && pwd -P >| /dev/null"]
    done = subprocess.run(argv, cwd=machine.workspace, env=env, capture_output=True, text=True, check=False)
    meanwhile()
    machine.send(before.replace(b"PreToolUse", b"PostToolUse"), "PostToolUse")
    return done.stdout + done.stderr


def test_a_lease_holds_scripts_and_its_last_use_still_writes(supervised):
    put(supervised.workspace / "change.py", SCRIPT)
    supervised.cli("lease", "grant", "--write", "new/", "--write", "/README.md", "--for", "1h", "--uses", "1", "--yes")
    assert "wrote" not in supervised.cli("run", "--", "python3", "change.py", "README.md").stdout
    said = command(supervised, "python3 change.py new/a README.md src/app.py .git/x")
    assert [line for line in said.splitlines() if "wrote" in line] == ["wrote new/a", "wrote README.md"]
    assert "wrote" not in command(supervised, "python3 change.py new/b")
    assert supervised.json("ledger", "list", "--violations") == []


def test_plain_commands_replace_and_remove_a_leased_file_and_open_its_directory_to_no_script(supervised):
    put(supervised.workspace / "change.py", SCRIPT)
    supervised.cli("lease", "grant", "--write", "src/{app,new}.py", "--for", "1h", "--to", "claude", "--yes")
    assert "wrote" not in command(supervised, "touch src/app.py; python3 change.py src/other.py")
    assert command(supervised, "sed -i s/1/2/ src/app.py && mv src/app.py src/new.py && cat src/new.py") == "x = 2\n"
    assert (
        "host:NAME" in supervised.cli("lease", "grant", "--write", "a", "--for", "1h", "--to", "claud", expect=2).stderr
    )


def test_what_a_command_changed_stays_on_record_when_its_lease_ends_before_it_does(supervised):
    put(supervised.workspace / "change.py", SCRIPT)
    (lease,) = supervised.json("lease", "grant", "--write", "src/**", "--for", "1h", "--yes")
    command(supervised, "python3 change.py src/made", lambda: supervised.cli("lease", "revoke", lease["id"], "--yes"))
    assert [list(change["paths"]) for change in supervised.json("ledger", "list")] == [["src/made"]]


def test_a_persons_edit_outside_the_lease_is_no_part_of_the_call_and_pytest_is_quiet(supervised):
    put(supervised.workspace / "tests/test_app.py", "def test_it():\n    open('src/made', 'w').close()\n")
    supervised.cli("lease", "grant", "--write", "src/**", "--for", "1h", "--yes")
    said = command(
        supervised, f"{sys.executable} -m pytest -q", lambda: put(supervised.workspace / "docs/guide.md", "Mine.\n")
    )
    assert "1 passed in" in said
    (change,) = supervised.json("ledger", "list")
    assert (list(change["paths"]), change["violations"]) == (["src/made"], [])
