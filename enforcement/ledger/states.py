"""What lies at a path, and taking a copy of it."""

import os
import stat
from collections.abc import Callable, Iterable, Mapping
from itertools import islice
from typing import NamedTuple

from authz.files import settled
from enforcement.ledger.store import Store

IGNORED = "it is ignored, or lies in a directory that is"
SECRET = "the policy denies reading it"  # noqa: S105 - a reason
WAS_SECRET = "it was moved from a place that the policy denies reading"  # noqa: S105 - likewise
HUGE = "it is over the size limit for one file"
NO_ROOM = "the workspace is over the ledger's size limit"
SPECIAL = "it is not a plain file, or cannot be read"
UNWATCHED = "what the directory held was not watched"

_BATCH = 64


class State(NamedTuple):
    kind: str
    """"file", "link", "directory" or "other"."""

    mode: int
    hash: str = ""
    """Of a file's bytes or a link's target, which are then in the store."""

    uncopied: str = ""
    """Why what it holds is not in the store."""

    mark: str = ""
    """Tells two versions apart where there is no hash."""

    size: int = 0
    ctime: int = 0
    """With `mark`, vouches for the hash. 0 when the file was too fresh for that."""


def state_of(status: os.stat_result, uncopied: str = "") -> State:
    mode = stat.S_IMODE(status.st_mode)
    if stat.S_ISDIR(status.st_mode):
        return State("directory", mode, uncopied=uncopied)
    kind = "file" if stat.S_ISREG(status.st_mode) else "link" if stat.S_ISLNK(status.st_mode) else "other"
    mark = f"{status.st_ino}:{status.st_size}:{status.st_mtime_ns}"
    return State(kind, mode, "", SPECIAL if kind == "other" else uncopied, mark, status.st_size, status.st_ctime_ns)


def look(path: str) -> State | None:
    """With no copy taken yet. None when nothing is there, or the way there now leads through a link."""
    try:
        status = os.lstat(path)
    except OSError:
        return None
    parent = os.path.dirname(path)
    return state_of(status) if os.path.realpath(parent) == parent else None


def same(one: State | None, other: State | None) -> bool:
    if one is None or other is None:
        return one is other
    return one[:2] == other[:2] and (one.hash == other.hash if one.hash and other.hash else one.mark == other.mark)


def restorable(state: State | None) -> bool:
    return state is None or not state.uncopied


class Copier(NamedTuple):
    store: Store
    unreadable: Callable[[list[str]], Iterable[str]]
    file_bytes: int

    def copied(self, found: Mapping[str, State | None]) -> dict[str, State | None]:
        """The same states, each with its hash or with the reason that it has none."""
        done = dict(found)
        wanted = {path: s for path, s in found.items() if s and s.kind != "directory" and not (s.hash or s.uncopied)}
        for path in self.unreadable([path for path, state in wanted.items() if state.kind == "file"]):
            done[path] = wanted.pop(path)._replace(uncopied=SECRET)
        pending = iter(wanted.items())
        while batch := list(islice(pending, _BATCH)):
            with self.store.transaction():
                done |= {path: self._copy(path, state) for path, state in batch}
        return done

    def _copy(self, path: str, state: State) -> State:
        try:
            if state.kind == "link":
                data = os.readlink(os.fsencode(path))
            elif state.size > self.file_bytes:
                return state._replace(uncopied=HUGE)
            else:
                with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
                    data = file.read(state.size + 1) or b""
                    data += file.read(self.file_bytes) if len(data) > state.size else b""
        except OSError:
            return state._replace(uncopied=SPECIAL, ctime=0)
        if len(data) > self.file_bytes:
            return state._replace(uncopied=HUGE)
        return state._replace(hash=self.store.keep(data), ctime=state.ctime * settled((0, 0, 0, state.ctime)))
