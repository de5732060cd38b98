"""The last known state of every path under one root, kept current at the cost of what has changed."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

from authz.placeholder import is_placeholder
from enforcement.ledger import states
from enforcement.ledger.events import Events
from enforcement.ledger.ignores import Ignores
from enforcement.ledger.states import Copier, State
from enforcement.ledger.store import Store

MAX_ENTRIES = 300_000


class Change(NamedTuple):
    path: str
    before: State | None
    after: State | None


class TooManyFilesError(Exception):
    """The root holds more than can be followed."""


class Mirror:
    """Not for several threads at once."""

    def __init__(self, store: Store, root: str) -> None:
        self.root, self._store = root, store
        self.entries: dict[str, State] = {}
        self.ignored_directories: set[str] = set()
        self._children: dict[str, set[str]] = {}
        self._bytes = 0
        self._events, self._ignores = Events(), Ignores(root)
        self._identity: tuple[int, int] | None = None
        self._found: dict[str, State | None] = {}
        self._adopted: set[str] = set()
        self._walked: set[str] = set()
        for path, state in store.rows("SELECT path, state FROM files WHERE root = ?", [root]):
            self._remember(os.fsdecode(path), State(*json.loads(state)))

    def close(self) -> None:
        self._events.close()

    def current(self) -> bool:
        """Whether catching up would find nothing."""
        return self._identity is not None and self._events.quiet()

    def covers(self, path: str) -> bool:
        """Whether a change to the path would be seen: it lies under the root, and in no ignored directory."""
        while (path := path.rpartition("/")[0]).startswith(self.root + "/"):
            if path in self.ignored_directories:
                return False
        return path == self.root

    def rescreen(self, copier: Copier) -> bool:
        """After a change of policy: drop the copies that may no longer be read. True if there were any."""
        files = {p: s for p, s in self.entries.items() if s.kind == "file" and (s.hash or s.uncopied == states.SECRET)}
        secret = set(copier.unreadable(list(files)))
        dropped = {path: files[path]._replace(hash="", uncopied=states.SECRET) for path in secret if files[path].hash}
        # With no `ctime`, a file that may now be read is looked at again, and copied.
        freed = {
            path: state._replace(ctime=0) for path, state in files.items() if not state.hash and path not in secret
        }
        with self._storing({**dropped, **freed}):
            self._identity = None if freed else self._identity
        return bool(dropped)

    @contextmanager
    def catch_up(self, copier: Copier, budget: int, also: Iterable[str] = ()) -> Iterator[list[Change]]:
        """What has changed since the last time. The block runs in the transaction that stores it.

        Raises:
            TooManyFilesError: see the class.
            StoreError: the changes will be found again next time.

        """
        known, self._identity = self._identity, None
        self._found, self._adopted, self._walked = {}, set(), set()
        status = os.stat(self.root)
        identity, dirty = (status.st_dev, status.st_ino), self._events.drain()
        first = self.root not in self.entries
        if dirty is None or identity != known or any(path.endswith("/.gitignore") for path in dirty):
            if dirty is not None or self._ignores.stale():
                self._ignores.forget()
            self._found[self.root] = State("directory", 0)
            self._walk(self.root, adopting=first)
        else:
            for path in sorted({*dirty, *also}):
                self._revisit(path)
        self._mark_moved_secrets(copier)
        # A path that has a copy may be read, until `rescreen` says otherwise.
        screen, entries = copier.unreadable, self.entries
        copier = copier._replace(
            unreadable=lambda paths: screen([p for p in paths if not (p in entries and entries[p].hash)])
        )
        found = copier.copied(self._within(budget))
        changes = [
            Change(path, self.entries.get(path), state)
            for path, state in found.items()
            if path not in self._adopted and path != self.root and not states.same(self.entries.get(path), state)
        ]
        with self._storing(found):
            yield changes
        self._identity, self._found, self._adopted = identity, {}, set()

    @contextmanager
    def _storing(self, found: Mapping[str, State | None]) -> Iterator[None]:
        with self._store.transaction() as connection:
            gone = [(self.root, os.fsencode(path)) for path, state in found.items() if state is None]
            kept = [(self.root, os.fsencode(p), state.hash, json.dumps(state)) for p, state in found.items() if state]
            connection.executemany("DELETE FROM files WHERE root = ? AND path = ?", gone)
            connection.executemany("REPLACE INTO files VALUES (?, ?, ?, ?)", kept)
            yield
        for path, state in found.items():
            self._remember(path, state)

    def _mark_moved_secrets(self, copier: Copier) -> None:
        left = {old.mark: path for path in self._found if (old := self.entries.get(path)) and old.mark and not old.hash}
        moved = {
            left[new.mark]: (path, new) for path, new in self._found.items() if new and left.get(new.mark, path) != path
        }
        again = [source for source in moved if self.entries[source].uncopied == states.WAS_SECRET]
        for source in (*again, *copier.unreadable(list(moved))):
            path, new = moved[source]
            self._found[path] = new._replace(uncopied=states.WAS_SECRET)

    def _within(self, budget: int) -> dict[str, State | None]:
        """The smallest files come first when there is not room for all."""
        found = self._found
        room = budget - self._bytes + sum(old.size for path in found if (old := self.entries.get(path)) and old.hash)
        wanted = [(state.size, path, state) for path, state in found.items() if state and not state.uncopied]
        for size, path, state in sorted(wanted) if sum(size for size, _, _ in wanted) > room else ():
            room -= size
            if size and room < 0:
                found[path] = state._replace(uncopied=states.NO_ROOM)
        return found

    def _remember(self, path: str, state: State | None) -> None:
        old = self.entries.pop(path, None)
        self._bytes += (state.size if state and state.hash else 0) - (old.size if old and old.hash else 0)
        siblings = self._children.setdefault(path.rpartition("/")[0], set())
        self.ignored_directories.discard(path)
        if state is None:
            siblings.discard(path)
            return
        self.entries[path] = state
        siblings.add(path)
        if state.kind == "directory" and state.uncopied:
            self.ignored_directories.add(path)

    def _revisit(self, path: str) -> None:
        parent = path.rpartition("/")[0]
        holder = self._found.get(parent, self.entries.get(parent))
        if holder and holder.kind == "directory" and not holder.uncopied and parent not in self._walked:
            try:
                status = _status(path)
            except OSError:
                status = None
            if status:
                self._walk(*self._visit(path, status, adopting=False))
            else:
                self._drop(path)

    def _walk(self, directory: str | None, adopting: bool) -> None:  # noqa: FBT001 - takes what `_visit` gives
        pending = [(directory, adopting)] if directory else []
        while pending:
            directory, adopting = pending.pop()
            self._walked.add(directory)
            self._events.follow(directory)
            try:
                with os.scandir(directory) as entries:
                    listed = {entry.path: status for entry in entries if (status := _status(entry.path))}
            except OSError:
                continue  # what it held is not known to be gone
            for path in self._children.get(directory, set()) - listed.keys():
                self._drop(path)
            below = (self._visit(path, status, adopting=adopting) for path, status in listed.items())
            pending += [(path, adopts) for path, adopts in below if path]
            if max(len(self._found), len(self.entries)) > MAX_ENTRIES:
                raise TooManyFilesError

    def _visit(self, path: str, status: os.stat_result, *, adopting: bool) -> tuple[str | None, bool]:
        """Note one entry. Returns it if it is a directory to walk, and whether what that holds was there all along."""
        old, new = self.entries.get(path), states.state_of(status)
        directory = new.kind == "directory"
        if old and not directory and old[:2] == new[:2] and old[4:] == new[4:]:
            return None, False
        # What is followed stays so, or a call could hide a change by ignoring the file first.
        followed = old is not None and old.uncopied != states.IGNORED and (old.kind == "directory") == directory
        if not followed and self._ignores.ignored(path, directory=directory):
            new = new._replace(uncopied=states.IGNORED)
        if new != old:
            self._found[path] = new
        if adopting:
            self._adopted.add(path)
        if directory and not new.uncopied:
            return path, adopting or path in self.ignored_directories
        for child in self._children.get(path, ()):
            self._drop(child)
        return None, False

    def _drop(self, path: str) -> None:
        pending = [path] if path in self.entries else []
        while pending:
            path = pending.pop()
            self._found[path] = None
            pending += self._children.get(path, ())


def _status(path: str) -> os.stat_result | None:
    """None where there is nothing, or only a placeholder of the sandbox."""
    try:
        status = os.lstat(path)
    except FileNotFoundError:
        return None
    return None if is_placeholder(path, status) else status
