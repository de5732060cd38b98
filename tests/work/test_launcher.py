"""The real launcher, daemon and sandbox: with real hosts, and with a script in a host's place."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from authz import processes
from tests.rig import shell, write
from tests.scratch import put

SCRIPT = "import sys\nfor name in sys.argv[1:]:\n    try: open(name, 'a').write('by script'); print('wrote', name)\n    except OSError as error: print(error)\n"


def until(condition):
    deadline = time.monotonic() + 60
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


def test_two_real_hosts_side_by_side_each_keep_to_their_own_lease(supervised, work):
    """They share one worktree, so only the leases part them. One's is revoked, and the other's expires."""
    machine, both, ids = supervised, threading.Barrier(2, timeout=100), {}
    put(machine.workspace / "change.py", SCRIPT)

    def run(host, profile, own, other, end):
        calls = [
            write(f"{own}/tool.txt", "by tool\n"),
            write(f"{other}/stolen.txt", "by tool\n"),
            shell(f"python3 change.py {own}/script.txt {other}/stolen.txt {other}/tool.txt README.md"),
            shell("cedargate lock acquire data shared --mode read && cedargate lease grant --write '**' --for 1h -y"),
            shell(
                "python3 -m cedargate lock acquire data shared --mode read --json".replace("python3", sys.executable)
            ),
            write(f"{own}/late.txt", "by tool\n"),
            shell(f"python3 change.py {own}/late.txt"),
        ]
        steps = [both.wait, *calls[:2], both.wait, *calls[2:5], both.wait, lambda: end(host, own), *calls[5:]]
        options = "--prompt", "Work.", "--write", f"{own}/**"
        name, done = work(
            host, profile, machine.workspace, steps, *options, planned=lambda name: ids.update({host: name})
        )
        assert done.exit_code == 0, done.output
        assert "[locked]" in done.told(calls[1])
        assert done.told(calls[2]).count("Read-only file system") == 3
        assert "[builtin-human-commands]" in done.told(calls[3])
        assert name in done.told(calls[4])
        assert "[needs-lease]" in done.told(calls[5])
        assert "Read-only file system" in done.told(calls[6])
        return name

    def revoke(host, _):
        (lease,) = [one for one in machine.json("lease", "list") if one["holder"] == ids[host]]
        machine.cli("lease", "revoke", lease["id"], "--yes")

    def expire(host, own):
        revoke(host, own)
        machine.cli("lease", "grant", "--write", f"{own}/**", "--to", ids[host], "--for", "1s", "--yes")
        time.sleep(1)

    with ThreadPoolExecutor() as pool:
        runs = [
            pool.submit(run, "claude", "developer", "src/auth", "lib", revoke),
            pool.submit(run, "codex", "codex", "lib", "src/auth", expire),
        ]
        names = [one.result() for one in runs]
    made = [f"{folder}/{name}.txt" for folder in ("lib", "src/auth") for name in ("script", "tool")]
    assert machine.sh("git status -uall --porcelain").split()[1::2] == ["change.py", *made]
    assert machine.json("lock", "list") == []
    assert {record.get("worker") for record in machine.json("log") if record["host"] != "cli"} == set(names)
    assert "boundary-violation" not in {record["kind"] for record in machine.json("log", "--governance")}


@pytest.fixture
def stand_in(supervised):
    """A host that notes each start and its environment, leaves work and a background job, and runs until told."""
    home = supervised.home
    script = f"""#!/bin/sh
echo $$ >> {home}/starts; env > {home}/environment; cat > {home}/prompt; echo half > src/half.py
setsid sleep 300 & echo $! > {home}/job
while ! test -e {home}/finish; do sleep 0.1; done; exit 7
"""
    put(home / "hosts/claude", script).chmod(0o755)
    supervised.config('launcher.directories = ["~/hosts"]\n', "user")
    yield supervised
    put(home / "finish", "")
    if (job := home / "job").exists() and (found := processes.status(pid := int(job.read_text() or 0))):
        processes.send(pid, found.start, signal.SIGKILL)


def planned(machine, **options):
    return machine.json(
        "worker", "plan", "developer", "--prompt", "-", "--write", "src/**", stdin="--do; $(it)", **options
    )[0]


def starts(machine):
    return (machine.home / "starts").read_text().split() if (machine.home / "starts").exists() else []


def running(machine):
    (worker,) = machine.json("worker", "launch", planned(machine)["fingerprint"])
    return worker, int(until(lambda: (machine.home / "job").exists() and (machine.home / "job").read_text()))


def ended(machine, name):
    return until(lambda: machine.json("worker", "show", name)[0]["end"])


def test_a_worker_gets_only_its_own_vendors_variables_and_no_program_from_the_path(stand_in):
    put(stand_in.home / "finish", "")
    put(stand_in.root / "bin/claude", "#!/bin/sh\nexit 99\n").chmod(0o755)
    env = {"ANTHROPIC_API_KEY": "dummy", "OPENAI_API_KEY": "dummy", "AWS_SECRET_ACCESS_KEY": "dummy", "BASH_ENV": "x"}
    env["PATH"] = f"{stand_in.root}/bin:{stand_in.env['PATH']}"
    plan = planned(stand_in, env=env)
    assert (
        "environment_digest"
        in stand_in.cli(
            "worker", "launch", plan["fingerprint"], env=env | {"ANTHROPIC_API_KEY": "other"}, expect=1
        ).stderr
    )
    (worker,) = stand_in.json("worker", "launch", plan["fingerprint"], "--wait", env=env, expect=7)
    given = dict(line.split("=", 1) for line in (stand_in.home / "environment").read_text().splitlines())
    assert given.keys() & env.keys() == {"ANTHROPIC_API_KEY", "PATH"}
    assert str(stand_in.root / "bin") not in given["PATH"]
    assert given["TMPDIR"].endswith(worker["id"])
    assert (stand_in.home / "prompt").read_text() == "--do; $(it)"
    assert (worker["end"]["reason"], worker["end"]["exit_code"]) == ("exited", 7)
    assert "dummy" not in json.dumps([worker, *stand_in.json("log", "--governance")])
    assert "was spent" in stand_in.cli("worker", "launch", plan["fingerprint"], env=env, expect=1).stderr


@pytest.mark.parametrize(("how", "reason"), [("kill", "killed by signal 9"), ("stop", "stopped")])
def test_a_killed_workers_end_has_its_diff_and_takes_its_jobs_and_leases(stand_in, how, reason):
    worker, job = running(stand_in)
    assert worker["id"] in stand_in.cli("uninstall", expect=1).stderr
    os.kill(stand_in.pid, signal.SIGKILL)
    if how == "kill":
        os.kill(worker["host"]["pid"], signal.SIGKILL)
    else:
        stand_in.cli("worker", "stop", worker["id"], "--yes")
    end = ended(stand_in, worker["id"])
    assert (end["reason"], end["paths"]) == (reason, ["src/half.py"])
    assert "+half" in Path(end["diff"]).read_text()
    assert processes.status(job) is None
    assert stand_in.json("lease", "list") == []
    stand_in.cli("log", "verify")


def test_a_worker_dies_with_its_supervisor_and_is_reconciled(stand_in):
    worker, job = running(stand_in)
    os.kill(worker["supervisor"]["pid"], signal.SIGKILL)
    until(lambda: processes.status(worker["host"]["pid"]) is None)
    assert len(stand_in.json("lease", "list")) == 1
    (stopped,) = stand_in.json("worker", "stop", worker["id"], "--yes")
    assert (stopped["end"]["reason"], stopped["end"]["paths"]) == ("lost", ["src/half.py"])
    assert processes.status(job) is None


def test_reconciling_ends_a_job_in_the_sandbox_that_has_dropped_its_environment(stand_in):
    job = "env -i setsid sh -c 'while :; do echo more >> src/growing; sleep 0.05; done' >/dev/null 2>&1 &"
    put(
        stand_in.home / "hosts/claude",
        f'#!/bin/sh\n{sys.executable} -m cedargate run -- sh -c "{job}"\nexec sleep 300\n',
    )
    (worker,) = stand_in.json("worker", "launch", planned(stand_in)["fingerprint"])
    until((growing := stand_in.workspace / "src/growing").exists)
    os.kill(worker["supervisor"]["pid"], signal.SIGKILL)
    stand_in.cli("worker", "stop", worker["id"], "--yes")
    size = growing.stat().st_size
    time.sleep(0.5)
    assert growing.stat().st_size == size


# Runs the launcher or its supervisor, and has it killed as it is about to take a step, or has just taken it.
DYING = """
import json, os, runpy, subprocess, sys
import authz.directing
role, step, when = sys.argv[1:4]
def dying(function, name):
    def run(*arguments, **more):
        here = role == ("supervisor" if sys.argv[4] == "supervise" else "launcher") and step == name(arguments)
        if here and when == "before": os.kill(os.getpid(), 9)
        result = function(*arguments, **more)
        if here: os.kill(os.getpid(), 9)
        return result
    return run
start = subprocess.Popen
def spawn(argv, **options):
    return start([sys.executable, __file__, role, step, when, "supervise", argv[-1]] if "-m" in argv else argv, **options)
authz.directing.direct = dying(authz.directing.direct, lambda arguments: arguments[2])
os.write = dying(os.write, lambda arguments: "go" if arguments[1] == b"." else "")
if sys.argv[4] == "supervise":
    sys.argv[1] = sys.argv[5]
    subprocess.Popen = dying(spawn, lambda _: "spawn")
    runpy.run_module("enforcement.launcher.supervisor", run_name="__main__")
from cedargate import work
subprocess.Popen = dying(spawn, lambda arguments: "spawn" * ("-m" in arguments[0]))
work.launch(sys.argv[4])
"""
STEPS = [
    ("launcher", "worker.launch"),
    ("launcher", "spawn"),
    *(("supervisor", step) for step in ("spawn", "worker.claim", "go")),
]


def test_killed_at_each_step_it_never_starts_a_worker_twice_and_never_loses_one(stand_in):
    from authz.directing import direct
    from cedargate.admin import Admin

    script, outcomes, admin = put(stand_in.root / "dying.py", DYING), [], Admin(stand_in.places)
    for role, step in STEPS:
        for when in ("before", "after"):
            plan, before = planned(stand_in), len(starts(stand_in))
            argv = [sys.executable, script, role, step, when, plan["fingerprint"]]
            done = subprocess.run(argv, cwd=stand_in.workspace, env=stand_in.env, capture_output=True, check=False)
            assert done.returncode == (-9 if role == "launcher" else 1), done.stderr
            (known,) = direct(admin.connection, str(stand_in.workspace), "worker.list")
            again = stand_in.cli(
                "worker", "launch", plan["fingerprint"], expect=0 if known["state"] == "planned" else 1
            )
            assert again.returncode == 0 or "was spent" in again.stderr
            (stopped,) = stand_in.json("worker", "stop", plan["id"], "--yes")
            started = starts(stand_in)[before:]
            assert len(started) <= 1
            assert started in ([], [str((stopped["host"] or {}).get("pid"))])
            assert not any(processes.status(int(pid)) for pid in started)
            outcomes.append(stopped["ended"])
    assert outcomes == ["stopped", *["never started"] * 6, *["lost"] * 3]
    assert stand_in.json("lease", "list") == []


def test_a_host_without_its_hooks_or_the_sandbox_is_not_launched(stand_in):
    def refusal():
        return stand_in.cli("worker", "plan", "developer", "--prompt", "x", expect=1).stderr

    put(stand_in.workspace / ".claude/settings.json", '{"disableAllHooks": true}')
    assert "disableAllHooks" in refusal()
    put(stand_in.workspace / ".claude/settings.local.json", "{}")
    assert "cedargate init --host claude" in refusal()
    stand_in.cli("init", "--host", "claude", "--no-sandbox", expect=None)
    assert "need the sandbox" in refusal()
