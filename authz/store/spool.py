"""Lines that wait for the log to have room. Their file has its size beforehand, so a full disk still takes them."""

import os
import threading
from collections.abc import Callable
from contextlib import suppress

ROOM_BYTES = 256 << 10
MAX_LINES = 10_000


class Spool:
    """They are in memory too, for a file system that needs room even to overwrite."""

    def __init__(self, path: str) -> None:
        self._path, self._lock = path, threading.Lock()
        self._lines: list[bytes] = []
        with suppress(OSError), open(os.open(path, os.O_RDWR | os.O_CREAT, 0o600), "r+b") as file:
            held = file.read()
            self._lines = held.partition(b"\0")[0].split(b"\n")[:-1]
            file.write(bytes(max(0, ROOM_BYTES - len(held))))

    def add(self, line: bytes) -> None:
        """It holds no newline and no NUL."""
        with self._lock:
            if len(self._lines) < MAX_LINES:
                self._lines.append(line)
                self._save()

    def drain(self, take: Callable[[bytes], None]) -> None:
        """From one thread only. A line stays until `take` has returned for it."""
        while self._lines:
            take(self._lines[0])
            with self._lock:
                del self._lines[0]
                self._save()

    def _save(self) -> None:
        with suppress(OSError), open(self._path, "r+b") as file:
            file.write(b"\n".join([*self._lines, b"\0"]))
