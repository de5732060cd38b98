"""The docs' walk-through, line by line, with real hosts; and the cookbook's recipes."""

import json
import os
import re
import shlex
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from authz.errors import ServiceError
from authz.v1 import authz_pb2 as pb
from tests.rig import shell, write
from tests.scratch import put
from tests.test_docs import blocks
from tests.work.office import CONFIG, PROPOSAL
from tests.work.test_launcher import until
from tests.work.test_tasks import attest, ready

TEST = "import unittest\nclass T(unittest.TestCase):\n    def test_it(self):\n        assert '{}' in open('src/auth/token.py').read()\n"


def test_the_walk_through(supervised, work):
    machine, page = supervised, "docs/tasks.md"
    machine.config(
        CONFIG.partition("[gates")[0].replace(
            'tester = { role = "tester", host = "claude", tier = "medium", model = "sonnet"',
            'tester = { role = "tester", host = "codex", tier = "large", model = "gpt-5.5"',
        )
        + blocks(page, "toml")[0]
    )
    put(machine.layer() / "knowledge.yaml", blocks(page, "yaml")[1])
    put(machine.workspace / "tests/test_token.py", TEST.format("ttl"))
    put(machine.workspace / "../task.yaml", blocks(page, "yaml")[0])
    machine.sh("git add -A && git commit -qm gates")
    (machine.home / ".local/bin").mkdir(parents=True)
    (machine.home / ".local/bin/cedargate").symlink_to(f"{sys.prefix}/bin/cedargate")
    tree, task, said = machine.workspace.with_name("tokens"), "", {}

    def first():
        held = write("src/auth/token.py", "ttl = 120\n"), shell("cedargate task resume TASK -y".replace("TASK", task))
        script = write("tests/add.sh", """echo '{"dependencies": {"ms": "2"}}' > package.json\n""")
        done = work(
            "claude",
            "developer",
            tree,
            [script, shell("sh tests/add.sh"), shell("cat src/auth/token.py"), *held],
            "--task",
            task,
        )[1]
        assert "Clear the cache" in done.prompt
        assert "[paused]" in done.told(held[0])
        assert "[builtin-human-commands]" in done.told(held[1])
        return done

    def second():
        change = shell("sed -i s/60/120/ src/auth/token.py && rm tests/add.sh")
        finish = shell(f"cedargate task gates {task} && cedargate task submit {task}")
        boast = shell(f"cedargate task report {task} --pass lifetime=done; cedargate task verify {task}")
        done = work(
            "claude",
            "developer",
            tree,
            [change, write("tests/test_ttl.py", TEST.format(120)), finish, boast],
            "--task",
            task,
        )[1]
        assert re.search(r"PASS\s+test\s+2 tests\n.* is retesting", done.told(finish))
        assert re.search(r"(?s)who-gives-evidence.*who-moves-a-task", done.told(boast))
        return done

    def tester():
        assert "items unchecked: lifetime" in machine.cli("task", "verify", task, expect=1).stderr
        report = shell(f'cedargate task report {task} --pass "lifetime=$(cat src/auth/token.py)"')
        done = work("codex", "tester", tree, [report], "--task", task)[1]
        assert "lifetime: pass" in done.told(report)
        return done

    workers = [first, second, tester]
    for line in blocks(page, "sh")[0].splitlines():
        program, *words = shlex.split(line.replace("TASK", task), comments=True)
        if program == "git":
            machine.sh(line)
        elif words[:2] == ["worker", "launch"]:
            assert workers.pop(0)().exit_code == 0
        else:
            said[" ".join(words[:2])] = output = machine.cli(*words, stdin="y\n").stdout
            task = task or re.search(r"t-\w+", output)[0]

    assert "hold-dependencies" in said["task board"]
    assert '+{"dependencies"' in said["task resume"]
    assert f"Task {task} is verified." in said["task verify"]
    assert {record["task"] for record in machine.json("log", "--task", task)} == {task}
    assert "package.json" in said["ledger list"]
    assert machine.sh("git diff --stat main~1", cwd=tree) == ""
    assert "120" in (machine.workspace / "src/auth/token.py").read_text()
    (shown,) = machine.json("task", "show", task)
    assert [run["worktree"] for run in shown["runs"].values()] == [str(machine.workspace)]
    machine.cli("log", "verify")


def test_a_gate_runs_in_the_sandbox_and_writes_only_what_it_declares(supervised):
    machine = supervised
    machine.config(CONFIG + '[gates.probe]\nargv = ["sh", "probe.sh"]\nwrites = ["build/**"]\n')
    put(
        machine.workspace / "probe.sh",
        f"cat .env; touch src/x; touch build/x; {sys.executable} -m cedargate task submit $(cat id)\n",
    )
    put(machine.workspace / "task.yaml", "{objective: o, write: [src/**], gates: [probe], acceptance: {a: b}}")
    task = machine.json("task", "propose", "task.yaml")[0]["id"]
    put(machine.workspace / "id", task)
    machine.sh("git rm -rq --cached --ignore-unmatch build && git add -A && git commit -qm probe")
    machine.cli("task", "approve", task, "--yes")
    machine.cli("task", "start", task)
    output = machine.json("task", "gates", task, expect=1)[0]["output"]
    assert re.search(r"(?s)\.env: Permission denied.*src/x.*Read-only file system.*who-moves-a-task", output)
    assert (machine.workspace / "build/x").exists()
    machine.cli("run", "--task", task, "--", "sh", "-c", "touch src/x && ! touch docs/x")


def test_a_gate_ends_with_the_daemon_and_is_not_run_again(supervised):
    machine, marks = supervised, supervised.workspace / "build/marks"
    slow = "echo start >> build/marks; (while sleep 0.05; do echo on >> build/marks; done) & wait"
    machine.config(CONFIG + f'[gates.slow]\nargv = ["sh", "-c", "{slow}"]\nwrites = ["build/**"]\n')
    task = machine.json("task", "propose", "-", stdin=json.dumps(PROPOSAL))[0]["id"]
    machine.cli("task", "approve", task, "--yes")
    machine.cli("task", "start", task)
    with ThreadPoolExecutor() as pool:
        running = pool.submit(machine.cli, "task", "gates", task, "slow", expect=1)
        until(marks.exists)
        os.kill(machine.pid, signal.SIGKILL)
        running.result()
    assert machine.json("task", "show", task)[0]["runs"] == {}
    before = marks.read_text()
    time.sleep(0.5)
    assert (marks.read_text(), before.count("start")) == (before, 1)


def cookbook(office):
    page = "docs/cookbook.md"
    office.policy("\n".join(blocks(page, "cedar")))
    office.config("\n".join([CONFIG, *blocks(page, "toml")]))


def test_the_first_recipes(gate):
    gate.policy("\n".join(blocks("docs/cookbook.md", "cedar")[:2]))
    tools = [pb.ToolUse(name="list", server=server) for server in ("tracker", "other")]
    assert [gate.verdict(use=tool) for tool in tools] == ["allow", "deny"]
    assert [gate.verdict(write=path) for path in ("migrations/1.sql", "src/1.sql")] == ["ask", "allow"]


@pytest.mark.parametrize("licence", ["MIT", "AGPL-3.0"])
def test_the_licence_allowlist(office, licence):
    cookbook(office)
    task, tree, tester = ready(office, name="fix/a", write=["src/**", "/package-lock.json"])
    put(tree / "package-lock.json", json.dumps({"packages": {"": {}, "node_modules/x": {"license": licence}}}))
    office.resume(task)
    attest(tester, task)
    with pytest.raises(ServiceError, match=r"\[licences\]"):
        office("task.verify", task=task)
    (run,) = tester("task.gates", task=task, only=["licences"])
    if licence == "MIT":
        assert office("task.verify", task=task)["state"] == "verified_in_workspace"
        return
    assert run["output"] == "node_modules/x"
    with pytest.raises(ServiceError, match=r"\[licences\]"):
        office("task.verify", task=task)


def test_the_backup_before_a_migration(office):
    cookbook(office)
    put(office.workspace / ".git/info/exclude", "*.db\n")
    task, tree = office.started("feature/a")
    developer = office.launch("developer", task=task)
    (tree / "backups").mkdir()
    assert not developer("task.gates", task=task, only=["backup"])[0]["passed"]
    assert developer.stopped_by(exec="python -m alembic upgrade head") == {"backup-first"}
    put(tree / "dev.db", "rows")
    developer("task.gates", task=task, only=["backup"])
    assert not developer.stopped_by(exec="alembic upgrade head")


def test_branch_naming(office):
    cookbook(office)
    office.started("feature/a", write=["docs/**"])
    with pytest.raises(ServiceError, match="branch-names"):
        office.started("other")
