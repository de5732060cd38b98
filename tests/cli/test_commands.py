"""The command line, as a person and a script use it."""

import os
import pty
import re
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing, suppress

from tests.scratch import put

ROLE = '@approver("lead") forbid (principal, action, resource in Glob::"docs/**") unless { context.approved };'
HOSTILE = "\x1b[2J\x1b]0;x\x07[bold red]\u202e\r"


def on_terminal(machine, *arguments, typed=b"", columns=200):
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "cedargate", *arguments]
    env = machine.env | {"TERM": "xterm", "COLUMNS": str(columns)}
    with subprocess.Popen(command, cwd=machine.workspace, env=env, stdin=theirs, stdout=theirs, stderr=theirs):
        os.close(theirs)
        os.write(ours, typed)
        output = b""
        with suppress(OSError):
            while True:
                output += os.read(ours, 65536)
    os.close(ours)
    return output.decode()


def test_check_lists_each_access_and_exits_by_verdict(guarded):
    output = guarded.cli("check", "exec", "cd src && cat ../.env > /tmp/x", expect=1).stdout
    assert "deny\tread\t.env\tdotenv-files" in output
    assert "allow\twrite\t/tmp/x" in output
    guarded.cli("check", "read", "README.md", expect=0)
    guarded.cli("check", "fly", "README.md", expect=2)
    (answer,) = guarded.json("check", "write", "../AGENTS.md", cwd=guarded.workspace / "src", expect=3)
    assert (answer["verdict"], answer["rules"][0]["id"]) == ("ask", "agent-instructions")
    assert guarded.json("log") == []


def test_log_filters_shows_and_verifies(guarded):
    for path in ("README.md", ".env", "src/app.py"):
        guarded.hook("Read", {"file_path": path})
    (denied,) = guarded.json("log", "--verdict", "deny", "--since", "1h", "--workspace", ".")
    assert len(guarded.json("log", "--limit", "2")) == 2
    assert guarded.json("log", "--until", "1h") == guarded.json("log", "--since", "2999-01-01") == []
    guarded.cli("log", "--since", "soon", expect=2)
    assert denied.items() <= guarded.json("log", "show", denied["id"][:8])[0].items()
    assert "recommended.cedar:" in guarded.cli("log", "show", denied["id"]).stdout
    assert "no record" in guarded.cli("log", "show", "zz", expect=1).stderr
    assert "project-accepted" in guarded.cli("log", "--governance").stdout
    assert "intact" in guarded.cli("log", "verify").stdout
    with closing(sqlite3.connect(guarded.state / "cedargate.db")) as connection, connection:
        connection.execute("UPDATE records SET body = '{' WHERE id = ?", [denied["id"]])
    assert denied["id"] in guarded.cli("log", "verify", expect=1).stdout
    assert "damaged" in guarded.cli("log").stdout


def test_approving_shows_the_diff_and_asks(guarded):
    guarded.policy(ROLE)
    guarded.config(f'[roles]\nlead = ["{guarded.sh("id -un").strip()}"]')
    edit = "Edit", {"file_path": "docs/guide.md", "old_string": "a\nb", "new_string": "c"}
    verdict, reason = guarded.hook(*edit)
    (approval,) = guarded.json("approvals")
    assert (verdict, approval["id"] in reason) == ("deny", True)
    assert "  | -a\n  | -b\n  | +c\n" in guarded.cli("approvals").stdout
    assert "--yes" in guarded.cli("approve", approval["id"], expect=1).stderr
    on_terminal(guarded, "approve", approval["id"], typed=b"n\n")
    assert guarded.hook(*edit)[0] == "deny"
    assert "Approved" in on_terminal(guarded, "approve", approval["id"], "--for", "1h", typed=b"y\n")
    assert guarded.hook(*edit)[0] == "allow"
    guarded.cli("reject", approval["id"], "--yes")
    assert "rejected it" in guarded.hook(*edit)[1]


def test_an_agents_text_stays_text_on_a_terminal(guarded):
    guarded.policy(ROLE)
    guarded.hook("Write", {"file_path": f"docs/{HOSTILE}", "content": HOSTILE}, session_id=HOSTILE)
    (record,) = guarded.json("log")
    for arguments in (["log"], ["log", "show", record["id"]], ["approvals"], ["check", "read", f"docs/{HOSTILE}"]):
        output = on_terminal(guarded, *arguments)
        assert r"\x1b[2J\x1b]0;x\x07[bold red]\u202e\r" in output
        assert not any(raw in output for raw in ("\x1b[2J", "\x07", "\u202e"))


def test_status_stop_and_serve(guarded):
    assert guarded.json("status")[0]["pid"] == guarded.pid
    assert "running already" in guarded.cli("serve", expect=1).stderr
    guarded.cli("stop", "--yes")
    assert (guarded.json("status")[0]["running"], guarded.pid) == (False, None)
    command = [sys.executable, "-m", "cedargate", "serve"]
    with subprocess.Popen(command, env=guarded.env, stderr=subprocess.PIPE) as served:
        assert b"started" in served.stderr.readline()
        assert guarded.hook("Read", {"file_path": ".env"})[0] == "deny"
        assert guarded.pid == served.pid
        guarded.cli("stop")
    assert served.returncode == 0


def statuses(machine, *arguments, expect):
    return {
        (found["subject"], found["part"]): found["status"]
        for found in machine.json("doctor", *arguments, expect=expect)
    }


def test_doctor_passes_only_what_it_saw(guarded):
    found = statuses(guarded, expect=0)
    assert [found["claude", part] for part in ("hook", "last call", "test call")] == ["PASS", "UNKNOWN", "UNKNOWN"]
    assert found["codex", "hook"] == "NOT_TRACKED"
    assert statuses(guarded, "--verify", expect=0)["claude", "test call"] == "PASS"
    assert statuses(guarded, expect=0)["claude", "last call"] == "UNKNOWN"
    guarded.hook("Read", {"file_path": "README.md"})
    assert statuses(guarded, expect=0)["claude", "last call"] == "PASS"


def test_doctor_fails_on_each_broken_part(guarded):
    guarded.policy("nonsense")
    put(guarded.workspace / ".claude/settings.local.json", "{}")
    found = statuses(guarded, "--verify", expect=1)
    assert [found["cedargate", "policy"], found["claude", "hook"], found["claude", "test call"]] == [
        "FAIL",
        "FAIL",
        "UNKNOWN",
    ]
    os.kill(guarded.pid, signal.SIGSTOP)
    found = statuses(guarded, expect=1)
    assert [found["cedargate", part] for part in ("service", "policy", "log")] == ["FAIL", "UNKNOWN", "UNKNOWN"]


def test_capabilities_and_validate(guarded):
    (found,) = guarded.json("capabilities")
    assert found["write"] == {"verdict": "allow", "roots": [str(guarded.workspace)]}
    assert "push" in [rule["id"] for rule in found["asks"]]
    assert "dotenv-files" in [rule["id"] for rule in found["denies"]]
    assert found["cannot_enforce"]["claude"]
    assert found["policy"]["version"] in guarded.cli("policy", "validate").stdout
    guarded.policy("\nnonsense")
    assert "extra.cedar:2" in guarded.cli("policy", "validate", expect=1).stdout
    assert "invalid" in guarded.cli("capabilities").stdout


def test_policy_accept_lets_a_clones_settings_count(machine):
    machine.policy("permit (principal, action, resource);")
    machine.config('[[rewrites]]\nid = "r"\nmatch = "a"\nreplace = "b"')
    assert machine.json("check", "exec", "a")[0]["verdict"] == "allow"
    assert "`rewrites`" in machine.cli("policy", "accept", "--yes").stdout
    assert machine.json("check", "exec", "a")[0]["rewritten"] == "b"


def test_the_demo_touches_nothing_of_the_users(machine):
    before = sorted(machine.home.rglob("*"))
    output = machine.cli("demo").stdout
    assert all(f"\n{verdict} " in output for verdict in ("allow", "ask", "deny"))
    assert sorted(machine.home.rglob("*")) == before


def test_run_starts_the_service_by_itself(guarded):
    guarded.stop()
    assert guarded.cli("run", "--", "echo", "confined").stdout == "confined\n"


def test_building_only_some_commands_changes_no_answer(guarded):
    assert guarded.cli("--help").stdout.strip() == guarded.cli(expect=2).stderr.strip()
    assert "Set up:\n  init " in guarded.cli("--help", "check").stdout
    assert "Did you mean 'check'" in guarded.cli("chek", expect=2).stderr
    assert "dotenv" in guarded.cli("--", "check", "read", ".env", expect=1).stdout


def test_a_narrow_terminal_gives_a_long_column_lines_of_its_own(guarded):
    command = "cat src/auth/token.py docs/guide.md .github/workflows/ci.yml .env"
    guarded.hook("Bash", {"command": command})
    wide, narrow = (re.sub(r"\x1b\[\d*m", "", on_terminal(guarded, "log", columns=n)).splitlines() for n in (200, 80))
    assert wide[-1].endswith(f"claude  exec {command}  dotenv-files")
    assert narrow[-2].endswith("deny     claude  dotenv-files")
    assert narrow[-1] == f"    exec {command}"
