"""Small file operations that must be done the same way everywhere."""

import os
import secrets
import tempfile
import time
from collections.abc import Callable, Hashable
from contextlib import suppress
from typing import TypeVar

from authz.autostart import private_directory

T = TypeVar("T")
Stamp = tuple[int, int, int, int] | None

_CLOCK_TICK_NS = 100_000_000
_KEPT_RESULTS = 256


def stamp(path: str) -> Stamp:
    """Changes whenever the file does. None when there is no such file."""
    try:
        status = os.stat(path)
    except (FileNotFoundError, NotADirectoryError):
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def settled(taken: Stamp) -> bool:
    """Whether a further change would alter this stamp. One in the same tick of the file system's clock may not."""
    if taken is None:
        return True
    changed_ns = taken[3]
    tick_ns = _CLOCK_TICK_NS if changed_ns % 1_000_000_000 else 2_000_000_000
    return abs(time.time_ns() - changed_ns) > tick_ns


def without_waiting(path: str, flags: int) -> int:
    """An opener for a path that an agent may have made a named pipe."""
    return os.open(path, flags | os.O_NONBLOCK)


def replace_file(path: str, text: str, mode: int = 0o600) -> None:
    """Write `path` so that a reader sees the old text or the new. An existing file keeps its mode and its links."""
    path = os.path.realpath(path)
    with suppress(FileNotFoundError):
        mode = os.stat(path).st_mode & 0o7777
    descriptor, staged = tempfile.mkstemp(dir=os.path.dirname(path), prefix=".cedargate-")
    try:
        with open(descriptor, "w", encoding="utf-8", errors="surrogateescape", newline="") as file:
            file.write(text)
            file.flush()
            os.fchmod(descriptor, mode)
            os.fsync(descriptor)
        os.replace(staged, path)
    except BaseException:
        os.unlink(staged)
        raise


class Watch:
    """The files that a result was worked out from, so that it can be kept until one of them changes."""

    def __init__(self) -> None:
        self.stamps: dict[str, Stamp] = {}
        self._settled = True

    def see(self, path: str) -> Stamp:
        """Call this before reading the file."""
        taken = self.stamps[path] = stamp(path)
        self._settled &= settled(taken)
        return taken

    def unchanged(self) -> bool:
        try:
            return list(map(stamp, self.stamps)) == list(self.stamps.values())
        except OSError:
            return False

    def current(self) -> bool:
        return self._settled and self.unchanged()


def watched(compute: Callable[..., T]) -> Callable[..., T]:
    """Keep the results of `compute(watch, *arguments)`, each until a file that it saw changes."""
    kept: dict[tuple[Hashable, ...], tuple[Watch, T]] = {}

    def recall(*arguments: Hashable) -> T:
        found = kept.get(arguments)
        if found is None or not found[0].current():
            if len(kept) > _KEPT_RESULTS:
                kept.clear()
            watch = Watch()
            found = kept[arguments] = watch, compute(watch, *arguments)
        return found[1]

    return recall


def secret(path: str) -> str:
    """The random hex text in `path`, which is made on first use."""
    if not os.path.exists(path):
        private_directory(os.path.dirname(path))
        replace_file(path, secrets.token_hex(32))
    with open(path, encoding="ascii") as file:
        return file.read().strip()
