"""The socket that shims connect to.

A request is NUL-separated: host, scope, phase, working directory, each `NAME=value` of the environment, an
empty field, then the payload. An answer is the exit status, stdout and stderr, each ended by a NUL.
"""

import os
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import cast

from authz.autostart import socket_path
from hooks.adapter import Invocation, Reply
from hooks.registration import Phase, Scope
from hooks.rescue import LATE

THREADS = 32
IDLE_S = 10


class Listener:
    def __init__(self, state: str, answer: Callable[[Invocation], Reply], stale: Callable[[], bool]) -> None:
        """Once `stale`, calls are dropped unanswered. Their shims try again, and reach the next daemon."""
        self._answer, self._stale = answer, stale
        self._path = socket_path(state, "hook")
        with suppress(FileNotFoundError):
            os.unlink(self._path)
        self._socket = socket.socket(socket.AF_UNIX)
        self._socket.bind(self._path)
        self._socket.listen(1024)
        self._threads = [threading.Thread(target=self._accept, daemon=True) for _ in range(THREADS)]
        for thread in self._threads:
            thread.start()

    def reachable(self) -> bool:
        return os.path.exists(self._path)

    def refuse_more(self) -> None:
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)

    def stop(self, grace_s: float) -> None:
        self.refuse_more()
        deadline = time.monotonic() + grace_s
        for thread in self._threads:
            thread.join(max(0, deadline - time.monotonic()))
        self._socket.close()

    def _accept(self) -> None:
        while True:
            try:
                shim, _ = self._socket.accept()
            except (ConnectionAbortedError, InterruptedError):
                continue
            except OSError:
                return
            with shim, suppress(OSError, ValueError):
                self._serve(shim)

    def _serve(self, shim: socket.socket) -> None:
        shim.settimeout(IDLE_S)
        request = b"".join(iter(lambda: shim.recv(1 << 18), b""))
        if not request:
            return
        if self._stale():
            self.refuse_more()
            return
        shim.sendall(answered(self._answer, request))


def answered(answer: Callable[[Invocation], Reply], request: bytes, confined: str = "") -> bytes:
    head, _, payload = request.partition(b"\0\0")
    host, scope, phase, cwd, *variables = head.decode(errors="replace").split("\0")
    environment = dict(variable.partition("=")[::2] for variable in variables)
    late = phase == LATE
    when = "after" if late else cast("Phase", phase)
    reply = answer(Invocation(host, cast("Scope", scope), when, cwd, environment, payload, confined, late))
    parts = (str(reply.status), reply.stdout, reply.stderr)
    return "".join(part.replace("\0", "") + "\0" for part in parts).encode(errors="replace")
