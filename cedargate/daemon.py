"""The one resident process: `python -m cedargate.daemon STATE LOCK`, where LOCK is the locked descriptor."""

import ctypes
import gc
import itertools
import os
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial

if __name__ == "__main__":
    # Or structlog loads it and Pygments, 5 MiB, for a console that the daemon does not have.
    sys.modules["rich"] = None  # type: ignore[assignment]

import structlog

from authz import analysis, clock
from authz.autostart import lock_path, socket_path
from authz.connection import Connection
from authz.errors import CedargateError
from authz.files import Watch, secret
from authz.places import INSTALLED_AT, Places
from authz.service.gate import Gate
from authz.service.server import SOCKETS, Server
from authz.service.upkeep import keep_up
from authz.store.database import Database
from enforcement.ledger import records
from enforcement.ledger.service import LedgerService
from enforcement.ledger.store import Store
from enforcement.ledger.writer import Writer
from enforcement.sandbox import gates
from enforcement.sandbox.orders import Orders
from enforcement.sandbox.warden import Warden
from hooks.listener import Listener, answered
from hooks.relay import Relay

HOUSEKEEPING_S = 5
GRACE_S = 5

_M_ARENA_MAX = -8


class _Messages:
    """The daemon's own log. With no room for a message, the work goes on without it."""

    def info(self, line: str) -> None:
        with suppress(OSError):
            os.write(2, f"{line}\n".encode())

    warning = error = exception = info


def resident() -> threading.Event:
    """Set this process up as a service. The event is set when it is told to end."""
    os.umask(0o077)
    structlog.configure(
        processors=[
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper("iso"),
            structlog.processors.format_exc_info,
            structlog.processors.JSONRenderer(),
        ],
        logger_factory=lambda *_: _Messages(),
    )
    stopping = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: threading.Thread(target=stopping.set).start())
    return stopping


def serve(places: Places, lock: int) -> None:
    """Run until stopped, upgraded or cut off from the state directory."""
    stopping, log = resident(), structlog.get_logger()
    os.pwrite(lock, str(os.getpid()).encode(), 0)
    # An installer writes every file of a package anew.
    footing = Watch()
    for package in ("authz", "cedargate"):
        footing.see(os.path.join(INSTALLED_AT, package, "__init__.py"))
    _stay_small(places)
    database = Database.local(places.state)
    gate = Gate(places, database)
    _attempt(lambda: clock.anchor(places.state, gate.log.known_us))
    connection = Connection(places.state, "host", start=False)
    writer = Writer(Store(places.state), connection, places.home, gate.freezes.any)
    ledger = LedgerService(
        writer, connection, Connection(places.state, "admin", key=secret(places.key("admin")), start=False)
    )
    if places.enrolled:
        from authz.hub.uplink import Uplink
        from hooks.installs import installed

        gate.hub = Uplink(gate, partial(records.after, writer.store), partial(installed, places.state))
        gate.hub.start(stopping)
    server = Server(gate, stopping, ledger, partial(gates.run, Orders(places.state, connection)))
    _attempt(ledger.recover)
    analysis.Catalog.shipped()
    gc.freeze()
    gc.set_threshold(20_000)
    # Without its sockets a daemon is of no use, and without its lock file a second one can start.
    for path in (lock_path(places.state), *(socket_path(places.state, name) for name in SOCKETS)):
        footing.see(path)

    def stale() -> bool:
        if not footing.unchanged() or database.replaced() or writer.store.replaced():
            stopping.set()
        return stopping.is_set()

    relay = Relay(connection, writer, places.state)
    warden = Warden(places.state, connection, relay.resolve, partial(answered, relay.answer))
    listener = Listener(places.state, relay.answer, stale)
    threading.Thread(target=keep_up, args=(gate, stopping), daemon=True).start()
    log.info("started", pid=os.getpid())
    for second in itertools.count(1):
        if stopping.wait(1) or stale() or not listener.reachable():
            break
        _attempt(gate.log_waiting_outcomes)
        if second % HOUSEKEEPING_S == 0:
            _attempt(gate.keep_house)
            _attempt(writer.keep_house)
    listener.stop(GRACE_S)
    warden.stop()
    writer.close()
    relay.close()
    server.stop(GRACE_S)
    connection.close()
    _attempt(gate.keep_house)
    database.close()
    log.info("stopped", pid=os.getpid())


def _stay_small(places: Places) -> None:
    """Call this before any thread starts."""
    # Threads take turns at the interpreter, so a heap for each would only hold on to memory.
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_ARENA_MAX, 1)
    # A child migrates, and takes Alembic along when it ends. If it fails, this process will meet the cause itself.
    if child := os.fork():
        os.waitpid(child, 0)
        return
    try:
        Database.local(places.state).close()
    finally:
        os._exit(0)


def _attempt(chore: Callable[[], None]) -> None:
    try:
        chore()
    except (CedargateError, OSError) as error:
        structlog.get_logger().error("chore failed", chore=chore.__qualname__, error=str(error))


if __name__ == "__main__":
    try:
        serve(Places.remembered(sys.argv[1]), int(sys.argv[2]))
    except CedargateError as failure:
        sys.exit(str(failure))
    # Tearing down the interpreter would hold the lock, and the next daemon, for no gain.
    os._exit(0)
