"""The kernel's reports of changes in directories."""

import ctypes
import fcntl
import os
import struct
import termios
import weakref
from collections.abc import Iterator

MODIFY, ATTRIB, CLOSE_WRITE, MOVE, CREATE, DELETE, SELF = 0x2, 0x4, 0x8, 0xC0, 0x100, 0x200, 0xC00
OVERFLOW, GONE, NO_FOLLOW, IS_DIRECTORY = 0x4000, 0x8000, 0x200_0000, 0x4000_0000

_ONLY_DIRECTORY = 0x100_0000
_EVENT = struct.Struct("iIII")

# Changes that another machine or a server makes to these raise no event: NFS, SMB, CIFS, 9p, FUSE and Ceph.
_SILENT_FILE_SYSTEMS = {0x6969, 0xFE534D42, 0xFF534D42, 0x01021997, 0x65735546, 0x00C36400}

_libc = ctypes.CDLL(None)


class Inotify:
    """Where there is no inotify, one that can watch nothing."""

    def __init__(self) -> None:
        self._descriptor = _libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC) if hasattr(_libc, "inotify_init1") else -1
        self._closer = weakref.finalize(self, os.close, self._descriptor) if self.working else None

    @property
    def working(self) -> bool:
        return bool(self._descriptor >= 0)

    def watch(self, directory: str, wanted: int) -> int | None:
        """The number that its events will carry. None when they cannot be had, or would not tell all."""
        name, status = os.fsencode(directory), (ctypes.c_ulong * 32)()
        if not self.working or _libc.statfs(name, status) != 0 or status[0] in _SILENT_FILE_SYSTEMS:
            return None
        number: int = _libc.inotify_add_watch(self._descriptor, name, wanted | _ONLY_DIRECTORY)
        return number if number >= 0 else None

    def quiet(self) -> bool:
        """Whether it is known that no event waits."""
        return self.working and not any(fcntl.ioctl(self._descriptor, termios.FIONREAD, bytes(4)))

    def events(self) -> Iterator[tuple[int, int, str]]:
        """Those that wait, each as its watch's number, its kinds and the entry's name."""
        while self.working and not self.quiet():
            data, offset = os.read(self._descriptor, 1 << 16), 0
            while offset < len(data):
                number, mask, _, length = _EVENT.unpack_from(data, offset)
                offset += _EVENT.size + length
                yield number, mask, os.fsdecode(data[offset - length : offset].rstrip(b"\0"))

    def close(self) -> None:
        self._descriptor = -1
        if self._closer:
            self._closer()
