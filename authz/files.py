"""Small file operations that must be done the same way everywhere."""

import os
import tempfile
import time
from contextlib import suppress

Stamp = tuple[int, int, int, int] | None

_CLOCK_TICK_NS = 100_000_000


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
