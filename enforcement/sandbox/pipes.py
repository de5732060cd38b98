"""The way to the daemon from inside a host's own sandbox, which forbids sockets but not named pipes."""

import errno
import fcntl
import os
import select
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

_READER_S = 5


def ask(directory: str, request: bytes, timeout_s: float) -> bytes:
    """One caller at a time. Raises OSError."""
    lock = os.open(directory, os.O_RDONLY)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX)
        with open(os.open(f"{directory}/answer", os.O_RDONLY | os.O_NONBLOCK), "rb") as answer:
            _write(f"{directory}/request", request, _READER_S)
            if not select.select([answer], [], [], timeout_s)[0]:
                raise TimeoutError("the service gave no answer in time")
            os.set_blocking(answer.fileno(), True)
            return answer.read()
    finally:
        os.close(lock)


def make(directory: str) -> None:
    """Anew, so that a daemon which is on its way out gets no more requests."""
    for path in (f"{directory}/request", f"{directory}/answer"):
        if os.path.lexists(path):
            os.unlink(path)
        os.mkfifo(path, 0o600)


def answer_one(directory: str, answer: "Callable[[bytes], bytes]") -> None:
    with open(f"{directory}/request", "rb") as pipe:
        request = pipe.read()
    _write(f"{directory}/answer", answer(request), 0)


def _write(path: str, data: bytes, patience_s: float) -> None:
    deadline = time.monotonic() + patience_s
    while True:
        try:
            descriptor = os.open(path, os.O_WRONLY | os.O_NONBLOCK)
            break
        except OSError as error:
            if error.errno != errno.ENXIO or time.monotonic() > deadline:
                raise
            time.sleep(0.002)
    os.set_blocking(descriptor, True)
    with open(descriptor, "wb") as pipe:
        pipe.write(data)
