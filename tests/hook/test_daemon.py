"""The real shim and daemon: starting, dying, hanging and being replaced."""

import json
import os
import signal
import stat
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from authz.autostart import take_lock
from authz.wire import MAX_CALL_BYTES
from hooks.registration import SHIM
from tests.sandbox.agent import eventually
from tests.scratch import put

READ = "Read", {"file_path": "README.md"}


def starts(machine):
    return (machine.state / "daemon.log").read_text().count('"started"')


def test_twenty_racing_hooks_start_one_daemon(guarded):
    guarded.stop()
    before = starts(guarded)
    with ThreadPoolExecutor(20) as pool:
        assert list(pool.map(lambda _: guarded.hook(*READ), range(20))) == [("allow", "")] * 20
    assert starts(guarded) == before + 1
    assert len(guarded.json("log")) == 20


def test_only_the_owner_can_open_the_state(guarded):
    for path in (guarded.state, *guarded.state.rglob("*")):
        assert path.name in {"installs.json", "sandbox.json"} or not stat.S_IMODE(path.stat().st_mode) & 0o077, path


def test_a_stopped_daemon_denies_within_ten_seconds_and_stop_ends_it(guarded):
    os.kill(guarded.pid, signal.SIGSTOP)
    start = time.monotonic()
    verdict, reason = guarded.hook(*READ)
    assert time.monotonic() - start < 10
    assert verdict == "deny"
    assert "cedargate stop" in reason
    guarded.cli("stop")
    assert guarded.hook(*READ)[0] == "allow"


def test_a_daemon_that_cannot_start_denies_with_the_cause(guarded):
    guarded.stop()
    put(guarded.state / "cedargate.db", "not a database" * 100)
    done = guarded.send(guarded.payload(*READ))
    assert done.returncode == 2
    assert json.loads(done.stdout)["decision"] == "block"
    assert b"file is not a database" in done.stderr


def test_an_outcome_waits_for_a_daemon_that_is_slow_to_start_and_claims_no_later_edit(guarded):
    call = "Bash", {"command": "python3 src/app.py"}
    assert guarded.hook(*call, tool_use_id="late") == ("allow", "")
    guarded.stop()
    with open(take_lock(str(guarded.state))):
        done = guarded.send(guarded.payload(*call, "PostToolUse", tool_use_id="late"), "PostToolUse")
    assert b"no answer in time" in done.stderr
    put(guarded.workspace / "notes.md", "a person's")
    eventually(lambda: guarded.json("log")[0].get("outcome") == "ran")
    guarded.cli("ledger", "rollback", "--last", "--yes", expect=None)
    assert (guarded.workspace / "notes.md").exists()


def test_a_missing_interpreter_denies(guarded):
    settings = guarded.workspace / ".claude/settings.local.json"
    settings.write_text(settings.read_text().replace(sys.executable, "/gone"))
    assert guarded.hook(*READ)[0] == "deny"


@pytest.mark.parametrize("kept", [[], ["carrier.py"]])
def test_a_damaged_install_denies(guarded, kept):
    for name in ("cedargate_shim.py", *kept):
        put(guarded.root / "damaged/hooks" / name, Path(SHIM).with_name(name).read_text())
    settings = guarded.workspace / ".claude/settings.local.json"
    settings.write_text(settings.read_text().replace(os.path.dirname(SHIM), f"{guarded.root}/damaged/hooks"))
    guarded.stop()
    verdict, reason = guarded.hook(*READ)
    assert verdict == "deny"
    assert "install is damaged" in reason


def test_kill_9_under_load_loses_no_answered_decision(guarded):
    answered, done = [], threading.Event()

    def load(worker):
        for n in range(10_000):
            name = f"w{worker}-{n}.py"
            if guarded.hook("Read", {"file_path": name})[0] == "allow":
                answered.append(name)
            if done.is_set():
                return

    with ThreadPoolExecutor(4) as pool:
        workers = [pool.submit(load, worker) for worker in range(4)]
        for _ in range(3):
            target = len(answered) + 30
            while len(answered) < target and not any(worker.done() for worker in workers):
                time.sleep(0.001)
            os.kill(guarded.pid, signal.SIGKILL)
        done.set()
    assert [worker.result() for worker in workers] == [None] * 4
    assert set(answered) <= {record["operations"][0]["target"] for record in guarded.json("log")}
    guarded.cli("log", "verify")


@pytest.mark.parametrize("name", ["cedargate.db", "run/hook.sock", "run/host.sock", "run"])
def test_the_daemon_recovers_when_its_files_are_removed(guarded, name):
    guarded.sh(f"rm -r {guarded.state / name}")
    assert guarded.hook(*READ) == ("allow", "")
    assert guarded.hook("Read", {"file_path": ".env"})[0] == "deny"


def test_a_deep_state_directory_with_odd_characters_works(machine):
    machine.state = machine.root / ("dëep dir's %41 $x/" * 8) / "cedargate"
    machine.places = type(machine.places)(str(machine.home), str(machine.state), machine.places.user_layer)
    machine.cli("init", "--host", "claude", env={"XDG_STATE_HOME": str(machine.state.parent)})
    machine.stop()
    assert machine.hook(*READ) == ("allow", "")


def test_malformed_payloads_are_denied_and_logged(guarded):
    payloads = [
        b"",
        b"not json",
        b"[]",
        b"{}",
        b"\xff\0\0\xfe",
        b"[" * 100_000,
        guarded.payload(*READ)[:-5],
        guarded.payload("Read", {}),
        guarded.payload("Read", "README.md"),
        guarded.payload("Bash", {"command": ["ls"]}),
        guarded.payload("Read", {"file_path": "\ud800"}),
        guarded.payload(*READ, cwd=7),
    ]
    for payload in payloads:
        done = guarded.send(payload)
        assert done.returncode == 2
        assert "malformed" in json.loads(done.stdout)["hookSpecificOutput"]["permissionDecisionReason"]
    assert len(guarded.json("log", "--verdict", "deny")) == len(payloads)


def test_payloads_up_to_the_limit_work_and_larger_ones_are_denied(guarded):
    def write(path, size):
        spare = size - len(guarded.payload("Write", {"file_path": path, "content": ""}))
        return guarded.hook("Write", {"file_path": path, "content": "x" * spare})

    assert write("big.txt", MAX_CALL_BYTES) == ("allow", "")
    assert "dotenv" in write(".env", MAX_CALL_BYTES)[1]
    for size in (MAX_CALL_BYTES + 1, 3 * MAX_CALL_BYTES):
        assert "over 32 MiB" in write("big.txt", size)[1]


def test_a_hostile_environment_does_not_reach_the_shim(guarded):
    put(guarded.workspace / "_socket.py", "print('stray'); raise SystemExit")
    put(guarded.workspace / "json.py", "print('stray'); raise SystemExit")
    guarded.stop()
    env = {"PYTHONPATH": str(guarded.workspace), "PYTHONHOME": "/nowhere", "HOME": "/nowhere", "XDG_CONFIG_HOME": "/x"}
    assert "dotenv" in guarded.hook("Read", {"file_path": ".env"}, env=env)[1]
    assert "credential-stores" in guarded.hook("Read", {"file_path": f"{guarded.home}/.aws/credentials"}, env=env)[1]
