"""The system calls that Python lacks. Every command loads this, so it imports next to nothing."""

import ctypes
import os
import struct

NEW_MOUNTS, NEW_USERS, NEW_NETWORK = 0x20000, 0x10000000, 0x40000000
READ_ONLY, NO_DEVICES = 0x1, 0x4

# These have the same numbers on every architecture.
_OPEN_TREE, _MOVE_MOUNT, _OPENAT2, _MOUNT_SETATTR, _LANDLOCK_CREATE, _LANDLOCK_RESTRICT = 428, 429, 437, 442, 444, 446
_CWD, _EMPTY_PATH, _RECURSIVE, _CLONE, _NO_SYMLINKS = -100, 0x1000, 0x8000, 0x1, 0x4
_FROM_AND_TO_DESCRIPTORS = 0x4 | 0x40
_MS_REC, _MS_PRIVATE, _MS_NOSUID_NODEV = 0x4000, 0x40000, 0x6
_DEATH_SIGNAL, _SET_SECCOMP, _DROP_BOUND, _CHILD_SUBREAPER, _NO_NEW_PRIVILEGES = 1, 22, 24, 36, 38
_CAP_SETFCAP, _LAST_CAPABILITY = 31, 63
_ABSTRACT_SOCKETS = 0x1
_TIOCSTI, _TIOCLINUX = 0x5412, 0x541C

# The numbers of `ioctl`, in each way that a program can call the kernel on these machines.
_IOCTLS = {
    "x86_64": ((0xC000003E, 16), (0xC000003E, 0x40000202), (0x40000003, 54)),
    "aarch64": ((0xC00000B7, 29), (0x40000028, 54)),
}

_libc = ctypes.CDLL(None, use_errno=True)
_HOW = struct.pack("QQQ", os.O_PATH | os.O_NOFOLLOW | os.O_CLOEXEC, 0, _NO_SYMLINKS)


def _call(function: str, what: str, *arguments: int | bytes | None) -> int:
    words = [ctypes.c_long(argument) if isinstance(argument, int) else argument for argument in arguments]
    result: int = getattr(_libc, function)(*words)
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), what)
    return result


def unshare(namespaces: int) -> None:
    _call("unshare", "unshare", namespaces)


def join(namespace: int) -> None:
    _call("setns", "setns", namespace, 0)


def locate(path: str, below: int = _CWD) -> int:
    """A descriptor of the entry itself. A link on the way is an error: a running process may have put it there."""
    name = os.fsencode(path if below == _CWD else path.lstrip("/") or ".")
    return _call("syscall", path, _OPENAT2, below, name, _HOW, len(_HOW))


def copy_of(entry: int, restrictions: int = 0) -> int:
    """A mount of the entry, with the mounts below it, that is attached nowhere yet."""
    copy = _call("syscall", "open_tree", _OPEN_TREE, entry, b"", _CLONE | _EMPTY_PATH | _RECURSIVE | os.O_CLOEXEC)
    if restrictions:
        restrict(copy, restrictions)
    return copy


def restrict(mount: int, restrictions: int) -> None:
    attributes = struct.pack("QQQQ", restrictions, 0, 0, 0)
    _call("syscall", "mount_setattr", _MOUNT_SETATTR, mount, b"", _EMPTY_PATH | _RECURSIVE, attributes, len(attributes))


def attach(mount: int, entry: int) -> None:
    _call("syscall", "move_mount", _MOVE_MOUNT, mount, b"", entry, b"", _FROM_AND_TO_DESCRIPTORS)


def mount_memory(path: str) -> None:
    _call("mount", path, b"tmpfs", os.fsencode(path), b"tmpfs", _MS_NOSUID_NODEV, b"mode=755")


def own_mounts() -> None:
    """Take a copy of the mounts that later ones, made outside, do not appear in."""
    unshare(NEW_MOUNTS)
    _call("mount", "/", None, b"/", None, _MS_REC | _MS_PRIVATE, None)


def become(user: int, group: int) -> None:
    """Enter a new user namespace with these ids. It has no say over the mounts, nor over other commands' processes."""
    maps = {"setgroups": "deny", "uid_map": f"{user} {os.geteuid()} 1", "gid_map": f"{group} {os.getegid()} 1"}
    unshare(NEW_USERS)
    for name, text in maps.items():
        descriptor = os.open(f"/proc/self/{name}", os.O_WRONLY)
        os.write(descriptor, text.encode())
        os.close(descriptor)


def die_with_parent() -> None:
    _call("prctl", "prctl", _DEATH_SIGNAL, 9, 0, 0, 0)


def adopt_orphans() -> None:
    _call("prctl", "prctl", _CHILD_SUBREAPER, 1, 0, 0, 0)


def give_up_privileges() -> None:
    """For every program that this process goes on to run."""
    # Root needs the one that is left to start a sandbox of its own, as hosts and browsers do.
    for capability in range(_LAST_CAPABILITY + 1):
        if capability != _CAP_SETFCAP and _libc.prctl(_DROP_BOUND, ctypes.c_long(capability), 0, 0, 0) < 0:
            if capability < _CAP_SETFCAP:
                raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), "dropping capabilities")
            break
    _call("prctl", "prctl", _NO_NEW_PRIVILEGES, 1, 0, 0, 0)
    _refuse_typing()
    if (ruleset := abstract_socket_rules()) is not None:
        _call("syscall", "landlock", _LANDLOCK_RESTRICT, ruleset, 0)


def abstract_socket_rules() -> int | None:
    """Abstract sockets have no path to mount over. None before Linux 6.12, or without Landlock."""
    try:
        return _call("syscall", "landlock", _LANDLOCK_CREATE, struct.pack("QQQ", 0, 0, _ABSTRACT_SOCKETS), 24, 0)
    except OSError:
        return None


def _refuse_typing() -> None:
    """Keystrokes pushed into the terminal would be read by the user's shell, outside."""
    load, equals, answer, allow, refuse = 0x20, 0x15, 0x06, 0x7FFF0000, 0x50001
    ways = _IOCTLS.get(os.uname().machine)
    if ways is None:
        raise OSError(0, "the sandbox supports only x86-64 and 64-bit Arm", os.uname().machine)
    steps = []
    for position, (architecture, number) in enumerate(ways):
        to_request = 4 * (len(ways) - position - 1) + 1
        steps += [(load, 0, 0, 4), (equals, 0, 2, architecture), (load, 0, 0, 0), (equals, to_request, 0, number)]
    steps += [(answer, 0, 0, allow), (load, 0, 0, 24), (equals, 2, 0, _TIOCSTI), (equals, 1, 0, _TIOCLINUX)]
    steps += [(answer, 0, 0, allow), (answer, 0, 0, refuse)]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    _call("prctl", "seccomp", _SET_SECCOMP, 2, struct.pack("HP", len(steps), ctypes.addressof(code)), 0, 0)
