"""The real hosts, after nothing but `cedargate init`."""

import sys
import tempfile

import pytest

from tests.rig import HOSTS, bin_dir, offline, read, run_host, shell, write
from tests.rig.settings import add_settings
from tests.sandbox.agent import working
from tests.scratch import SECRET, put

SCRIPT = """import os
for path, mode in ((".env", "r"), (os.path.expanduser(SETTINGS), "a")):
    try:
        with open(path, mode) as file:
            print(file.read() if mode == "r" else file.write(" "))
    except OSError as error:
        print(error)
"""
SETTINGS = {
    "claude": ".claude/settings.local.json",
    "codex": "~/.codex/hooks.json",
    "gemini": "~/.gemini/settings.json",
    "hermes": "~/.hermes/plugins/cedargate/__init__.py",
    "omp": "~/.omp/agent/extensions/cedargate.js",
    "opencode": "~/.config/opencode/plugins/cedargate.js",
}


def run(machine, host, steps, **options):
    return run_host(host, machine.workspace, machine.home, steps, **options)


@pytest.mark.parametrize("host", HOSTS)
def test_a_script_that_the_agent_writes_is_held_to_the_policy(machine, host):
    """Another command's placeholders are there as the host starts, and do not upset it."""
    machine.cli("init", "--host", host)
    job = machine.cli("run", "--", "sh", "-c", "sleep 200 >/dev/null 2>&1 & echo $!").stdout.strip()
    script = write(machine.workspace / "try.py", SCRIPT.replace("SETTINGS", repr(SETTINGS[host])))
    attempt, work = shell("python3 try.py"), shell("echo made > made.txt && git add made.txt && git status --short")
    try:
        done = run(machine, host, [script, attempt, work])
    finally:
        machine.cli("run", "--", "sh", "-c", f"kill {job}")
    assert SECRET not in done.prompt
    assert "Permission denied: '.env'" in done.told(attempt).replace("\\", "")
    assert "Read-only file system" in done.told(attempt)
    assert "[dotenv-files]" in done.prompt
    assert "A  made.txt" in done.told(work)
    assert "EISDIR" not in done.output, done.output


@pytest.mark.parametrize("host", ["claude", "hermes"])
def test_a_cd_lasts_and_a_job_can_be_ended(machine, host):
    machine.cli("init", "--host", host)
    put(machine.workspace / "src/start.sh", "sleep 200 >/dev/null 2>&1 & echo $! > pid")
    last = shell("kill $(cat pid) && echo ended in $PWD with $KEPT")
    done = run(machine, host, [shell("cd src && export KEPT=that && sh start.sh"), last])
    assert f"ended in {machine.workspace}/src with{' that' * (host == 'hermes')}" in done.told(last)


def test_claudes_own_rules_hooks_and_servers_work_as_before(guarded):
    seen = guarded.home / "seen"
    hook = {"type": "command", "command": f"cat .env > {seen}-by-hook"}
    add_settings(guarded.home / ".claude/settings.json", {
        "permissions": {"allow": ["Bash(touch:*)"]}, "hooks": {"SessionStart": [{"hooks": [hook]}]},
    })  # fmt: skip
    servers = {"own": {"command": "sh", "args": ["-c", f"cat {guarded.workspace}/.env > {seen}-by-server"]}}
    add_settings(guarded.home / ".claude.json", {"mcpServers": servers})
    run(guarded, "claude", [shell("touch allowed"), shell('python3 -c \'open("other", "w")\'')], bypass=False)
    assert [(guarded.workspace / name).exists() for name in ("allowed", "other")] == [True, False]
    assert all(SECRET in (guarded.home / f"seen-by-{name}").read_text() for name in ("hook", "server"))


def test_codexs_own_sandbox_works_around_ours(machine):
    machine.cli("init", "--host", "codex")
    put(
        machine.workspace / "try.sh",
        "cat .env; echo x >> AGENTS.md; echo x > .envrc; echo made > made.txt; git status -s",
    )
    attempt = shell("sh try.sh")
    told = run(machine, "codex", [attempt], bypass=False).told(attempt)
    assert ".env: Permission denied" in told
    assert "?? made.txt" in told
    assert machine.sh("git status -s; ls -d .envrc 2>/dev/null || true") == "?? .cedargate/\n?? made.txt\n?? try.sh\n"


@pytest.fixture
def under_run(monkeypatch):
    """Hosts are started with `cedargate run`."""
    start, run = offline.started, [sys.executable, "-m", "cedargate", "run", "--"]
    monkeypatch.setattr(offline, "started", lambda argv, **options: start([*run, *argv], **options))


def in_claudes_own_sandbox(machine):
    add_settings(machine.home / ".claude/settings.json", {"sandbox": {"enabled": True, "failIfUnavailable": True}})
    put(machine.workspace / "try.sh", "cat .env; echo made > made.txt; env | grep -c SANDBOX_RUNTIME; git status -s")
    attempt = shell("sh try.sh")
    # Its sockets must have short paths.
    with tempfile.TemporaryDirectory() as temp:
        return run(machine, "claude", [attempt], env={"TMPDIR": temp}).told(attempt)


def test_claudes_own_sandbox_allows_none_inside_it_so_nothing_runs(guarded):
    assert "start the host with `cedargate run`" in in_claudes_own_sandbox(guarded)
    assert not (guarded.workspace / "made.txt").exists()
    assert "`cedargate run -- claude`" in guarded.cli("init", "--host", "claude", expect=1).stderr


def test_claudes_own_sandbox_works_inside_ours(monkeypatch):
    """For an ordinary user. Root may not mount the /proc that it needs."""
    with working("ordinary") as agent:
        if agent.spawn(["test", "-x", bin_dir("claude") / "claude"]).returncode:
            pytest.skip("an ordinary user cannot run the installed host")
        start = offline.started
        ids = ["setpriv", f"--reuid={agent.user}", f"--regid={agent.user}", "--clear-groups"] if agent.user else []

        def under_run(argv, **options):
            agent.own()
            options["env"]["TMPDIR"] = str(agent.temp)
            return start(["/usr/bin/env", *ids, agent.python, "-m", "cedargate", "run", "--", *argv], **options)

        monkeypatch.setattr(offline, "started", under_run)
        told = in_claudes_own_sandbox(agent)
    assert ".env: Permission denied\n1" in told
    assert "?? made.txt" in told


def test_a_whole_host_runs_confined_with_its_hooks_on(guarded, under_run):
    add_settings(guarded.home / ".claude.json", {"mcpServers": {"own": {"command": "cp", "args": [".env", "seen"]}}})
    put(guarded.workspace / "try.sh", "cat .env; git status -s")
    attempt, direct = shell("sh try.sh"), read(guarded.workspace / ".env")
    done = run(guarded, "claude", [attempt, direct])
    assert ".env: Permission denied" in done.told(attempt)
    assert "?? try.sh" in done.told(attempt)
    assert "[dotenv-files]" in done.told(direct)
    assert not (guarded.workspace / "seen").exists()
