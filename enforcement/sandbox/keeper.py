"""The first process of an enclosure: the user and process namespaces that one session's commands share.

No command can signal it, and it sees them all, so it knows when the placeholders are no longer needed.
A launcher sends the placeholders that it needs and gets the namespaces; it sends again once its command has ended.
"""

import marshal
import os
import select
import signal
import socket
import time
from contextlib import suppress

from enforcement.sandbox import channel
from enforcement.sandbox.order import PROXY_PORT
from enforcement.sandbox.placeholders import Placeholders

IDLE_S = 300
_TICK_S = 0.25


class _Keeper:
    def __init__(self, listener: channel.Socket, workspace: str, *, own_network: bool) -> None:
        self._listener, self._placeholders = listener, Placeholders(workspace)
        self._launchers: list[channel.Socket] = []
        names = ["user", "pid", "mnt", *(["net"] if own_network else [])]
        self._handed = [os.open(f"/proc/self/ns/{name}", os.O_RDONLY) for name in names]
        self.proxy = socket.create_server(("127.0.0.1", PROXY_PORT), backlog=256) if own_network else None
        self._handed += [self.proxy.fileno()] if self.proxy else []

    def serve(self, warden: str) -> None:
        used = time.monotonic()
        while True:
            for ready in select.select([self._listener, *self._launchers], [], [], _TICK_S)[0]:
                if ready is self._listener:
                    self._launchers.append(channel.accept(ready))
                else:
                    self._answer(ready)
            if self._tidy() or self._placeholders.held:
                used = time.monotonic()
            elif time.monotonic() - used > IDLE_S or not _running(warden):
                return

    def _answer(self, launcher: channel.Socket) -> None:
        with suppress(OSError):
            if request := channel.receive(launcher)[0]:
                channel.send(launcher, self._hold(*marshal.loads(request)), self._handed)  # noqa: S302 - a launcher's
                return
        self._launchers.remove(launcher)
        self._tidy()
        launcher.close()

    def _hold(self, wanted: list[str], unwanted: list[str]) -> bytes:
        """Returns what went wrong."""
        try:
            self._placeholders.hold(wanted, unwanted)
        except OSError as error:
            return os.fsencode(f"a placeholder cannot be made: {error}")
        return b""

    def _tidy(self) -> bool:
        """Returns whether anything still runs."""
        if self._launchers or sum(map(str.isdigit, os.listdir("/proc"))) > 1:
            return True
        self._placeholders.release()
        return False


def _running(warden: str) -> bool:
    try:
        channel.connect(warden).close()
    except OSError:
        return False
    return True


def main(_role: str, listener: str, workspace: str, warden: str, network: str) -> None:
    os.umask(0o022)
    # The kernel then reaps the orphans that come to this process, and delivers it no signal from inside.
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    keeper = _Keeper(channel.Socket(fileno=int(listener)), workspace, own_network=network == "own")
    keeper.serve(warden)
    if keeper.proxy:
        keeper.proxy.shutdown(socket.SHUT_RDWR)
