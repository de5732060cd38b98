"""What the shim does when no relay answers. Standard library only."""

import json
import os
import signal
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import NoReturn

from authz.autostart import ensure_running, run_directory, socket_path
from enforcement.sandbox.order import is_inside

ATTEMPTS = 3
LATE_S = 300
LATE = "late"
"""In place of the phase `after`, for a report that its host no longer waits for."""

NOTED = ("prompt", "rest")
"""Phases that decide nothing. A failure there must not keep the user from speaking, or the agent from stopping."""

_owed: list[Callable[[], NoReturn]] = []
"""Delivers the report of a call that has run. Refusing cannot undo that call, so the report must still arrive."""


def refusal(message: str) -> str:
    """With the message on stderr and exit status 2, this is the one deny that every host honours."""
    return json.dumps({"decision": "block", "reason": message})


def refuse(cause: object) -> NoReturn:
    signal.alarm(0)
    if sys.argv[-1] in NOTED:
        os._exit(0)
    message = f"Cedargate denied this call: {cause}. A human can run `cedargate doctor` to see what is wrong."
    for descriptor, text in ((1, refusal(message)), (2, message)):
        with suppress(OSError):
            os.write(descriptor, text.encode(errors="replace"))
    with suppress(OSError):
        if _owed and not os.fork():
            _owed[0]()
    os._exit(2)


def _report_late(directory: str, request: bytes, exchange: Callable[[str, bytes], None]) -> NoReturn:
    """From memory, as the payload may hold secrets. It starts no daemon, for a human may have stopped it."""
    try:
        os.setsid()
        for descriptor in range(3):
            os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
        # The starter's lock may be among these.
        os.closerange(3, os.sysconf("SC_OPEN_MAX"))
        os.chdir(directory)
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(LATE_S)
        request = request.replace(b"\0after\0", f"\0{LATE}\0".encode(), 1)
        while True:
            exchange("hook.sock", request)
            time.sleep(0.5)
    finally:
        os._exit(0)


def timed_out() -> NoReturn:
    refuse(
        "the service gave no answer in time. If it stays so, `cedargate stop` ends it and the next call starts another"
    )


def _through_the_door(request: bytes) -> NoReturn:
    """For a host under `cedargate run`, which cannot reach the hook socket."""
    from enforcement.sandbox import door

    status, out, err, _ = os.fsencode(door.ask("hook", payload=os.fsdecode(request))["payload"]).split(b"\0")
    for descriptor, data in ((1, out), (2, err)):
        with open(descriptor, "wb") as stream:
            stream.write(data)
    os._exit(int(status))


def start_and_retry(state: str, request: bytes, exchange: Callable[[str, bytes], None]) -> NoReturn:
    """A daemon that is being replaced drops the call, so there are several tries. The shim's alarm ends them."""
    if is_inside():
        _through_the_door(request)
    if sys.argv[-1] == "after":
        _owed.append(partial(_report_late, run_directory(state), request, exchange))
    for _ in range(ATTEMPTS):
        ensure_running(state, 60)
        exchange(socket_path(state, "hook"), request)
    refuse("the service ended without answering")
