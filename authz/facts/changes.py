"""Which directories have gained or lost an entry. The kernel tells; where it will not, their stamps are compared."""

import ctypes
import os
import struct
import weakref
from collections.abc import Iterator

from authz.files import Stamp, settled, stamp

_MOVED_FROM, _MOVED_TO, _CREATE, _DELETE, _ATTRIB = 0x40, 0x80, 0x100, 0x200, 0x4
_DELETE_SELF, _MOVE_SELF, _OVERFLOW, _IGNORED, _IS_DIRECTORY = 0x400, 0x800, 0x4000, 0x8000, 0x4000_0000
_ONLY_DIRECTORY = 0x100_0000
_WANTED = _MOVED_FROM | _MOVED_TO | _CREATE | _DELETE | _ATTRIB | _DELETE_SELF | _MOVE_SELF | _ONLY_DIRECTORY
_EVENT = struct.Struct("iIII")

# Changes that another machine or a server makes to these raise no event: NFS, SMB, CIFS, 9p, FUSE and Ceph.
_SILENT_FILE_SYSTEMS = {0x6969, 0xFE534D42, 0xFF534D42, 0x01021997, 0x65735546, 0x00C36400}
_UNSETTLED: Stamp = (0, 0, 0, 0)


class Changes:
    def __init__(self) -> None:
        self._libc = ctypes.CDLL(None)
        self._events = self._libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        if self._events >= 0:
            weakref.finalize(self, os.close, self._events)
        self._watched: dict[int, set[str]] = {}
        self._stamps: dict[str, Stamp] = {}

    def watch(self, directory: str) -> None:
        """Call this before listing the directory."""
        name, status = os.fsencode(directory), (ctypes.c_ulong * 32)()
        heard = self._libc.statfs(name, status) == 0 and status[0] not in _SILENT_FILE_SYSTEMS
        if heard and (number := self._libc.inotify_add_watch(self._events, name, _WANTED)) >= 0:
            self._watched.setdefault(number, set()).add(directory)
            self._stamps.pop(directory, None)
        else:
            taken = _stamp(directory)
            self._stamps[directory] = taken if settled(taken) else _UNSETTLED

    def since(self) -> set[str] | None:
        """The directories to list again. None when events were lost, so that any may have changed."""
        changed = {directory for directory, taken in self._stamps.items() if _stamp(directory) != taken}
        for directory in changed:
            del self._stamps[directory]
        lost = False
        for number, mask, name in self._read():
            lost |= bool(mask & _OVERFLOW)
            if mask & _ATTRIB and name and not mask & _IS_DIRECTORY:
                continue
            directories = self._watched.pop(number, set()) if mask & _IGNORED else self._watched.get(number, set())
            changed |= directories
            if mask & _IS_DIRECTORY and name:
                # Another directory may have taken the name of one that is known.
                changed |= {os.path.join(directory, name) for directory in directories}
        return None if lost else changed

    def _read(self) -> Iterator[tuple[int, int, str]]:
        while self._events >= 0:
            try:
                data, offset = os.read(self._events, 1 << 16), 0
            except BlockingIOError:
                return
            while offset < len(data):
                number, mask, _, length = _EVENT.unpack_from(data, offset)
                offset += _EVENT.size + length
                yield number, mask, os.fsdecode(data[offset - length : offset].rstrip(b"\0"))


def _stamp(directory: str) -> Stamp:
    try:
        return stamp(directory)
    except OSError:
        return None
