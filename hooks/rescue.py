"""What the shim does when no relay answers. Standard library only."""

import json
import os
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn

from authz.autostart import ensure_running, socket_path
from enforcement.sandbox.order import is_inside

ATTEMPTS = 3

NOTED = ("prompt", "rest")
"""Phases that decide nothing. A failure there must not keep the user from speaking, or the agent from stopping."""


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
    os._exit(2)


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
    for _ in range(ATTEMPTS):
        ensure_running(state, 60)
        exchange(socket_path(state, "hook"), request)
    refuse("the service ended without answering")
