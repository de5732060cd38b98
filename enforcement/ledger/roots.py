"""The roots in use. Each has a thread of its own, so that a large one holds up no other."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

from authz.clock import now_us
from authz.nesting import within
from enforcement.ledger.mirror import MAX_ENTRIES, Change, Mirror, TooManyFilesError
from enforcement.ledger.states import Copier
from enforcement.ledger.store import Store

T = TypeVar("T")

MAX_IDLE = 8

_RECORDED = """
    SELECT DISTINCT path FROM touched JOIN records ON record = n
    WHERE workspace = ? AND NOT forgotten AND (before > '' OR after > '')
"""


class Root:
    def __init__(self, store: Store, path: str, home: str) -> None:
        self.path, self._store = path, store
        self.worker = ThreadPoolExecutor(1, "ledger")
        self.jobs, self.announced, self.turn = 0, False, threading.Lock()
        self.mirror: Mirror | None = None
        self.policy_version: str | None = None

        self.unfollowed = "holds the home directory" if within(home, path) else ""
        """Why it has no mirror."""

    @contextmanager
    def catch_up(self, copier: Copier, budget: int, also: Iterable[str] = ()) -> Iterator[list[Change]]:
        """As the mirror's own. A root that cannot be followed has no changes."""
        if not self.unfollowed:
            try:
                with self._mirror().catch_up(copier, budget, also) as changes:
                    yield changes
            except TooManyFilesError:
                self.unfollowed = f"holds over {MAX_ENTRIES:,} files that are not ignored"
                self.release()
            except FileNotFoundError:
                pass  # the root itself is gone
            else:
                return
        yield []

    def current(self, policy_version: str) -> bool:
        return policy_version == self.policy_version and self.mirror is not None and self.mirror.current()

    def apply_policy(self, version: str, project: str, copier: Copier) -> bool:
        """After a change of policy, let go of what may no longer be read. True if there was any such copy."""
        if self.policy_version is None:
            found = self._store.rows("SELECT policy_version FROM roots WHERE root = ?", [self.path])
            self.policy_version = found[0][0] if found else ""
        if version == self.policy_version:
            return False
        kept = [os.fsdecode(path) for (path,) in self._store.rows(_RECORDED, [project])]
        recorded = [(os.fsencode(path),) for path in copier.unreadable(kept)]
        with self._store.transaction() as connection:
            connection.executemany("UPDATE touched SET forgotten = 1 WHERE path = ?", recorded)
        mirrored = bool(self.policy_version) and self._mirror().rescreen(copier)
        self._store.rows("REPLACE INTO roots VALUES (?, ?, ?)", [self.path, now_us(), version])
        self.policy_version = version
        return bool(recorded or mirrored)

    def _mirror(self) -> Mirror:
        if self.mirror is None:
            self._store.rows("INSERT OR IGNORE INTO roots VALUES (?, 0, '')", [self.path])
            self._store.rows("UPDATE roots SET used_us = ? WHERE root = ?", [now_us(), self.path])
            self.mirror = Mirror(self._store, self.path)
        return self.mirror

    def release(self) -> None:
        if self.mirror:
            self.mirror.close()
        self.mirror = None


class Roots:
    def __init__(self, store: Store, home: str) -> None:
        self._store, self._home = store, home
        self._lock = threading.RLock()
        self.live: dict[str, Root] = {}

    def submit(self, path: str, job: Callable[[Root], T]) -> "Future[T]":
        """Jobs for one root run in order. A root that was let go starts again from what is stored."""
        with self._lock:
            root = self.live.pop(path) if path in self.live else Root(self._store, path, self._home)
            self.live[path] = root
            root.jobs += 1
            for idle in list(self.live)[:-MAX_IDLE]:
                self.release(idle)

        def run() -> T:
            try:
                with root.turn:
                    return job(root)
            finally:
                with self._lock:
                    root.jobs -= 1

        return root.worker.submit(run)

    def release(self, path: str) -> bool:
        """Let go of a root, unless it is at work."""
        with self._lock:
            root = self.live.get(path)
            if root and not root.jobs and not root.turn.locked():
                self.live.pop(path).release()
                root.worker.shutdown(wait=False)
            return path not in self.live

    @contextmanager
    def at_rest(self, path: str, policy_version: str) -> Iterator[Root | None]:
        """The root, if it has no job and nothing to catch up on. A short job can then spare the change of thread."""
        root = self.live.get(path)
        if root is None or root.jobs or not root.turn.acquire(blocking=False):
            yield None
            return
        try:
            yield root if root.current(policy_version) else None
        finally:
            root.turn.release()

    def close(self) -> None:
        """Waits for the jobs under way."""
        for root in list(self.live.values()):
            root.worker.shutdown()
            root.release()
        self.live.clear()
