"""The door, from inside a sandbox."""

import _signal  # type: ignore[import-not-found]
import json
import os
import time

from enforcement.sandbox import channel
from enforcement.sandbox.launcher import given_environment
from enforcement.sandbox.order import DOOR, FORWARDED, INSIDE, WALLS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_PATIENCE_S = 6


class RefusedError(Exception):
    """The message is for whoever ran the program."""


def ask(kind: str, streams: tuple[int, ...] = (), **fields: object) -> "dict[str, Any]":
    try:
        with open(f"{INSIDE}/ticket", encoding="ascii") as file:
            request = {"kind": kind, "ticket": file.read(), **fields}
        broker = _connect()
        channel.send(broker, json.dumps(request).encode(), streams)
        for number in FORWARDED if streams else ():
            if _signal.getsignal(number) != _signal.SIG_IGN:
                _signal.signal(number, lambda received, _: broker.send(bytes([received])))
        answer: dict[str, Any] = json.loads(channel.receive(broker)[0])
    except OSError as error:
        remedy = "Call the tool again; under `cedargate run`, the user must start the run anew"
        raise RefusedError(f"Cedargate's service does not answer ({error.strerror}). {remedy}") from None
    if "refusal" in answer:
        raise RefusedError(answer["refusal"])
    return answer


def _connect() -> channel.Socket:
    """A new daemon may be starting."""
    for _ in range(_PATIENCE_S * 10):
        try:
            return channel.connect(DOOR)
        except ConnectionRefusedError:
            time.sleep(0.1)
    return channel.connect(DOOR)


def exists() -> bool:
    """Inside a host's own sandbox there is none. With the daemon stopped there is one, and it is closed."""
    try:
        channel.connect(DOOR).close()
    except OSError as error:
        return isinstance(error, ConnectionRefusedError)
    return True


def walls() -> list[tuple[str, int, bool]]:
    if exists():
        return [(path, kind, missing) for path, kind, missing in ask("survey")["walls"]]
    with open(WALLS, "rb") as file:
        fields = os.fsdecode(file.read()).split("\0")
    return [(fields[at], int(fields[at + 1]), bool(fields[at + 2])) for at in range(0, len(fields) - 1, 3)]


def run(program: str, arguments: list[str], **fields: object) -> int:
    """With this process's streams, directory and environment. A negative status is a signal."""
    os.umask(umask := os.umask(0))
    surroundings = {"cwd": os.getcwd(), "environment": given_environment(), "umask": umask}
    return int(ask("run", (0, 1, 2), program=program, arguments=arguments, **surroundings, **fields)["status"])
