"""Which paths have changed, from inotify. Where that is missing or falls behind, the answer is "any"."""

import ctypes
import fcntl
import os
import struct
import termios
from contextlib import suppress

_MODIFY, _ATTRIB, _CLOSE_WRITE, _MOVE, _CREATE, _DELETE = 0x2, 0x4, 0x8, 0xC0, 0x100, 0x200
_OVERFLOW, _GONE, _ONLY_DIRECTORY, _NO_FOLLOW = 0x4000, 0x8000, 0x1000000, 0x2000000
_WANTED = _MODIFY | _ATTRIB | _CLOSE_WRITE | _MOVE | _CREATE | _DELETE | _ONLY_DIRECTORY | _NO_FOLLOW
_HEADER = struct.Struct("iIII")

_libc = ctypes.CDLL(None)


class Events:
    def __init__(self) -> None:
        self._descriptor = _libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC) if hasattr(_libc, "inotify_init1") else -1
        self._directories: dict[int, str] = {}

    def watch(self, directory: str) -> None:
        """Call this before listing the directory."""
        if self._descriptor < 0:
            return
        number = _libc.inotify_add_watch(self._descriptor, os.fsencode(directory), _WANTED)
        if number >= 0:
            self._directories[number] = directory
        elif os.path.isdir(directory) and os.access(directory, os.R_OK):
            self.close()  # the user's watches have run out

    def quiet(self) -> bool:
        """Whether it is known that nothing has changed."""
        return self._descriptor >= 0 and not any(fcntl.ioctl(self._descriptor, termios.FIONREAD, bytes(4)))

    def drain(self) -> set[str] | None:
        """The paths that changed since the last time. None when that is not known."""
        if self._descriptor < 0:
            return None
        changed, whole = set(), True
        with suppress(BlockingIOError):
            while data := os.read(self._descriptor, 1 << 18):
                offset = 0
                while offset < len(data):
                    number, mask, _, length = _HEADER.unpack_from(data, offset)
                    offset += _HEADER.size + length
                    whole &= not mask & _OVERFLOW
                    if mask & _GONE:
                        self._directories.pop(number, None)
                    elif length and number in self._directories:
                        name = os.fsdecode(data[offset - length : offset].rstrip(b"\0"))
                        changed.add(f"{self._directories[number]}/{name}")
        return changed if whole else None

    def close(self) -> None:
        if self._descriptor >= 0:
            os.close(self._descriptor)
        self._descriptor = -1
