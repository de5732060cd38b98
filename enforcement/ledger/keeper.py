"""Taking copies as the policy allows, and letting them go."""

import threading
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from functools import lru_cache

from authz.connection import Connection
from authz.screen import Screen
from authz.v1 import authz_pb2 as pb
from enforcement.ledger import pruning
from enforcement.ledger.calls import OpenCall, OpenCalls
from enforcement.ledger.roots import Roots
from enforcement.ledger.states import Copier
from enforcement.ledger.store import Store

PRUNE_EVERY_S = 600

_UNLIMITED = pb.LedgerLimits(days=36_500, bytes=1 << 62)


class Keeper:
    def __init__(self, store: Store, connection: Connection, frozen: Callable[[], bool]) -> None:
        self._store, self._connection, self._frozen = store, connection, frozen
        self._lock = threading.Lock()
        self._copying, self._floor, self._prune_at = 0, 0, 0.0
        self._token = lru_cache(maxsize=256)(self._open_session)

    @contextmanager
    def copier(self, call: OpenCall) -> Iterator[Copier]:
        """Nothing is pruned inside the block, which must store the names of the copies that it wants kept."""
        screen = Screen(self._connection, self._token(call.actor.host or "cli", call.project))

        def unreadable(paths: list[str]) -> Collection[str]:
            return screen.refused("read", [path for path in paths if path not in call.readable])

        with self._lock:
            self._copying += 1
        try:
            yield Copier(self._store, unreadable, call.file_bytes)
        finally:
            with self._lock:
                self._copying -= 1

    def prune(self, limits: pb.LedgerLimits, calls: OpenCalls, roots: Roots, *, soon: bool = False) -> None:
        """Only when it is due, or the store is over its size. Under a freeze, every record stays."""
        limits = _UNLIMITED if self._frozen() else limits
        with self._lock:
            self._prune_at *= not soon
            if not self._copying and (
                time.monotonic() >= self._prune_at or self._store.size() > max(limits.bytes, self._floor)
            ):
                self._prune_at = time.monotonic() + PRUNE_EVERY_S
                pruning.prune(self._store, limits, calls.listed(), roots)
                # What cannot be pruned now is not tried again at every call.
                self._floor = self._store.size() + limits.bytes // 16

    def _open_session(self, host: str, project: str) -> str:
        """What is copied depends on what the host's main agent may read, not on a narrower subagent or profile."""
        request = pb.OpenSessionRequest(session=pb.Session(host=host, workspace=project))
        return str(self._connection.call("OpenSession", request).token)
