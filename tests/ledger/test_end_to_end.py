"""The real daemon, the command line and the real hosts."""

import json
import os
import signal
import subprocess
import sys
import time

import pytest

from tests.rig import HOSTS, call, read, require, run_host, shell, write
from tests.scratch import put


def ran(machine, command, **more):
    fields = {"tool_use_id": str(time.time_ns())} | more
    assert machine.hook("Bash", {"command": command}, **fields)[0] == "allow"
    machine.sh(command)
    assert (
        machine.send(machine.payload("Bash", {"command": command}, "PostToolUse", **fields), "PostToolUse").returncode
        == 0
    )


@pytest.mark.parametrize("host", HOSTS)
def test_an_edit_and_a_sed_are_listed_with_their_intent_and_rolled_back(machine, host):
    require(host)
    machine.cli("init", "--host", host)
    status, app = machine.sh("git status --porcelain"), machine.workspace / "src/app.py"
    edit = {
        "claude": call("Edit", {"file_path": str(app), "old_string": "1", "new_string": "2"}),
        "codex": write("src/app.py", "x = 2\n"),
    }.get(host, write("src/new.py", "x = 2\n"))
    steps = [read("src/app.py"), edit, shell("sed -i s/Guide/Manual/ docs/guide.md")]
    run_host(host, machine.workspace, machine.home, steps, prompt="Tidy the sample")
    records = machine.json("ledger", "list")
    assert [record["summary"].split()[-1] for record in records] in (
        ["docs/guide.md", f"src/{name}.py"] for name in ("app", "new")
    )
    for record in records:
        assert "Tidy the sample" in record["intent"]
        assert "src/app.py" in record["derived_from"]
    assert machine.sh("git status --porcelain") != status
    machine.cli("ledger", "rollback", "--last", "--yes")
    assert machine.sh("git status --porcelain") == status


def test_the_commands(guarded):
    guarded.send(json.dumps({"session_id": "s1", "prompt": "Fix `it` <b>now</b>"}).encode(), "UserPromptSubmit")
    ran(guarded, "printf '```\\n\\033[2J\\n' >> README.md")
    (record,) = guarded.json(
        "ledger", "list", "--path", "../README.md", "--workspace", ".", cwd=guarded.workspace / "src"
    )
    assert "edited README.md\tFix `it`" in guarded.cli("ledger", "list").stdout
    shown = guarded.cli("ledger", "show", record["id"][:6]).stdout
    assert all(text in shown for text in ("exec printf", "allow [allow-the-rest]", r"  | +\x1b[2J"))
    exported = guarded.cli("ledger", "export", "--diffs").stdout
    assert "- intent: `` Fix `it` <b>now</b> ``" in exported
    assert "\n````diff\n" in exported
    assert json.loads(guarded.cli("ledger", "export", "--format", "jsonl").stdout) == record

    rollback = "ledger", "rollback", record["id"]
    assert "  | -```" in guarded.cli(*rollback, "--dry-run").stdout
    assert "--yes" in guarded.cli(*rollback, expect=1).stderr
    for answer in ("r\n", "what\ndefer\n"):
        assert "Nothing was changed" in guarded.cli(*rollback, stdin=answer).stdout
    readme = guarded.workspace / "README.md"
    text = readme.read_text()
    put(readme, text.replace("```", "mine"))
    assert "Conflict in README.md" in guarded.cli(*rollback, "--yes", expect=1).stdout
    put(readme, "Mine\n" + text)
    guarded.cli(*rollback, stdin="a\n")
    assert readme.read_text() == "Mine\n# Sample\n"
    assert guarded.hook("Bash", {"command": f"cedargate ledger rollback {record['id']} --yes"})[0] == "deny"


def test_a_user_can_still_speak_when_the_service_is_down(guarded):
    guarded.stop()
    put(guarded.state / "cedargate.db", "damaged" * 99)
    done = guarded.send(b'{"prompt": "Hello"}', "UserPromptSubmit")
    assert (done.returncode, done.stdout) == (0, b"")


@pytest.mark.parametrize("moment", ["staging", "renaming"])
def test_kill_9_during_a_rollback_is_undone_or_completed_at_the_next_start(guarded, moment):
    folder = guarded.workspace / "many"
    for n in range(400):
        put(folder / f"{n:03}", "old")
    ran(guarded, "sed -i s/old/new/ many/*")
    command = [sys.executable, "-m", "cedargate", "ledger", "rollback", "--session", "s1", "--yes"]
    pid = guarded.pid
    with subprocess.Popen(command, env=guarded.env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as rollback:
        while rollback.poll() is None:
            if (folder / "000").read_text() == "old" if moment == "renaming" else len(os.listdir(folder)) > 400:
                break
        # The command would start the next daemon, and try again.
        rollback.kill()
        os.kill(pid, signal.SIGKILL)
    kinds = [record["kind"] for record in guarded.json("ledger", "list")]
    texts = [path.read_text() for path in folder.iterdir()]
    assert (kinds, texts) in [(["change"], ["new"] * 400), (["rollback", "change"], ["old"] * 400)]
    assert moment == "staging" or texts[0] == "old"


def test_kill_9_while_a_record_is_written_loses_no_change(guarded):
    fields = {"tool_use_id": "c1"}
    guarded.hook("Bash", {"command": "make"}, **fields)
    for n in range(1500):
        put(guarded.workspace / f"many/{n}", os.urandom(2000))
    log, pid = guarded.state / "ledger.db-wal", guarded.pid
    size = log.stat().st_size
    with subprocess.Popen(
        guarded.hook_command("PostToolUse"), shell=True, cwd=guarded.workspace, env=guarded.env, stdin=subprocess.PIPE
    ) as hook:
        hook.stdin.write(guarded.payload("Bash", {"command": "make"}, "PostToolUse", **fields))
        hook.stdin.close()
        while hook.poll() is None and log.stat().st_size < size + 500_000:
            pass
        os.kill(pid, signal.SIGKILL)
    guarded.stop()
    assert [len(record["paths"]) for record in guarded.json("ledger", "list")] == [1501]
