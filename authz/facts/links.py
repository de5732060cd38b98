"""Asking the kernel, in one call, whether a path leads through any link."""

import ctypes
import errno
import os
import struct
import sys

_OPENAT2 = ctypes.c_long(437)
_HERE = ctypes.c_long(-100)
_RESOLVE_NO_SYMLINKS = 4
_HOW = struct.pack("QQQ", getattr(os, "O_PATH", 0) | os.O_DIRECTORY | os.O_CLOEXEC, 0, _RESOLVE_NO_SYMLINKS)
_HOW_BYTES = ctypes.c_size_t(len(_HOW))
_NO_DIRECTORY = {errno.ENOENT, errno.ENOTDIR}

_syscall = ctypes.CDLL(None, use_errno=True).syscall if sys.platform == "linux" else None


def plainly_directory(path: str) -> bool | None:
    """Whether an absolute path that leads through no link is a directory.

    None whenever in doubt: with a link, with a kernel before 5.6, or with `..` that could step back from a gap.
    """
    if _syscall is None or "/.." in path or "/proc/" in path or "\0" in path or not path.isascii():
        return None
    descriptor = _syscall(_OPENAT2, _HERE, path.encode(), _HOW, _HOW_BYTES)
    if descriptor < 0:
        return False if ctypes.get_errno() in _NO_DIRECTORY else None
    os.close(descriptor)
    return True
