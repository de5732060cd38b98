"""Stays with one worker from its start to its end: `python -m enforcement.launcher.supervisor STATE`."""

import hashlib
import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from authz import processes
from authz.autostart import lock_path, private_directory
from authz.connection import Connection
from authz.directing import direct
from authz.errors import CedargateError, ServiceError
from authz.files import secret
from authz.places import Places
from enforcement.sandbox import kernel

BEAT_S = 3
GRACE_S = 5
REPORT_S = 60

_HELD = os.path.join(os.path.dirname(os.path.abspath(__file__)), "held.py")

_Tell = Callable[..., Any]


def supervise(places: Places, order: dict[str, Any]) -> None:
    plan, stopping = order["plan"], threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: stopping.set())
    kernel.adopt_orphans()
    connection = Connection(places.state, "admin", key=secret(places.key("admin")))
    tell = partial(direct, connection, plan["workspace"], worker=plan["worker"])
    host, word = _spawn(places, order)
    tell("worker.claim", supervisor=_identity(os.getpid()), host=_identity(host.pid))
    threading.Thread(target=_beat, args=(tell, stopping), daemon=True).start()
    os.write(word, b".")
    _say("")
    while host.poll() is None and not stopping.wait(0.05):
        continue
    if host.returncode is None:
        host.terminate()
        with suppress(subprocess.TimeoutExpired):
            host.wait(GRACE_S)
    _end_descendants(places.state)
    status, deadline = host.wait(), time.monotonic() + REPORT_S
    while time.monotonic() < deadline:
        with suppress(CedargateError):
            tell("worker.end", status=status)
            return
        time.sleep(1)


def _spawn(places: Places, order: dict[str, Any]) -> tuple["subprocess.Popen[bytes]", int]:
    """The host's process, and the descriptor on which it waits for the word to go."""
    plan = order["plan"]
    with open(plan["argv"][0], "rb") as file:
        if hashlib.file_digest(file, "sha256").hexdigest() != plan["executable_digest"]:
            raise ServiceError(f"`{plan['argv'][0]}` has changed since the plan was spent")
    for directory in (places.worker_temps, plan["temp"], files := places.worker_files(plan["worker"])):
        private_directory(directory)
    waiting, word = os.pipe()
    with tempfile.TemporaryFile(dir=files) as prompt, open(f"{files}/output.txt", "ab") as output:
        prompt.write(order["prompt"].encode())
        prompt.seek(0)
        host = subprocess.Popen(
            [sys.executable, "-IS", _HELD, str(waiting), str(os.getpid()), *plan["argv"]],
            cwd=plan["worktree"],
            env=order["environment"],
            stdin=prompt,
            stdout=output,
            stderr=output,
            pass_fds=[waiting],
            start_new_session=True,
        )
    os.close(waiting)
    return host, word


def _identity(pid: int) -> dict[str, object]:
    if (found := processes.status(pid)) is None:
        raise ServiceError(f"process {pid} ended before it could start")
    return {"pid": pid, "start": found.start}


def _beat(tell: _Tell, stopping: threading.Event) -> None:
    while True:
        time.sleep(BEAT_S)
        with suppress(CedargateError):
            if tell("worker.beat")["stop"]:
                stopping.set()


def _end_descendants(state: str) -> None:
    """Its background jobs have come to this process as orphans. So has the daemon, if one of its hooks started it."""
    while True:
        with open(lock_path(state), encoding="ascii") as file:
            daemon = int(file.read() or 0)
        left = processes.below([os.getpid()], processes.everyone(), daemon)
        del left[os.getpid()]
        if not left:
            return
        for pid, found in left.items():
            processes.send(pid, found.start, signal.SIGKILL)
        time.sleep(0.02)


def _say(text: str) -> None:
    """Whoever launched it may have gone."""
    with suppress(OSError):
        os.write(1, f"{text}\n".encode(errors="replace"))


if __name__ == "__main__":
    try:
        supervise(Places.remembered(sys.argv[1]), json.load(sys.stdin))
    except (CedargateError, OSError) as error:
        _say(str(error))
    os._exit(0)
