"""Raising the walls, in a mount namespace that is the command's own.

Bubblewrap rereads the mount table for each mount, so a hundred cost it several interpreter starts. These are direct.

1. Keep a copy of the whole tree aside, covered, and make the visible one read-only.
2. Mount each wall, outer ones first.
3. In the copy, mount over each directory above a wall. The kernel then refuses to rename it in any tree,
   while the visible tree stays one mount, so that files can be moved about in it.
4. Put a stand-in over each program that has to go through the door.
"""

import os
import stat
import sys

from enforcement.sandbox import kernel
from enforcement.sandbox.order import ENTRY, INSIDE, READ_ONLY, WALLS, WRITABLE, Order, Wall, kind_at, quoted

_CLOSED = f"{INSIDE}/closed"
_SETTINGS = f"{INSIDE}/settings"

# These neither read the working tree nor change anything that is protected, so they need no stand-in.
_PLAIN_GIT = "rev-parse|rev-list|log|show|cat-file|ls-tree|for-each-ref|show-ref|merge-base|hash-object|tag|version"


def raise_walls(order: Order, terminal: int | None) -> None:
    """Raises OSError if a wall cannot be raised."""
    kernel.own_mounts()
    root = kernel.locate("/")
    aside = kernel.copy_of(root)
    # A host's sandbox has a /dev of its own, and may leave this process no id to own files by in a new file system.
    own = _scratch_in_dev() if order.nested else None
    if order.walls[0] != ("/", WRITABLE):
        kernel.restrict(root, kernel.READ_ONLY)
    kernel.attach(aside, kernel.locate(INSIDE))
    if own is None:
        kernel.mount_memory(INSIDE)
    else:
        kernel.attach(own, kernel.locate(INSIDE))
    _furnish(order, aside)
    if terminal is not None:
        kernel.attach(terminal, kernel.locate("/dev/console"))
    _mount([("/proc", WRITABLE), *order.walls[1:]], aside)
    if order.settings:
        # Git replaces the file that a link leads to, and leaves the link alone.
        _bind(f"{_SETTINGS}.link", order.settings[0])
    _pin(order.walls, aside)
    _stand_in(order)


def raise_again(walls: list[Wall]) -> None:
    """In a running sandbox, and none writable. The kernel drops a mount when another namespace replaces its file."""
    _mount(walls, -1)


def _scratch_in_dev() -> int:
    os.mkdir(path := f"/dev/.cedargate-{os.getpid()}")
    return kernel.copy_of(kernel.locate(path), 0)


def _bind(source: str, target: str, restrictions: int = 0, below: int | None = None) -> None:
    entry = kernel.locate(source) if below is None else kernel.locate(source, below)
    _cover(entry, kernel.locate(target), restrictions)
    os.close(entry)


def _cover(source: int, target: int, restrictions: int) -> None:
    """Closes `target`."""
    copy = kernel.copy_of(source, restrictions)
    kernel.attach(copy, target)
    os.close(copy)
    os.close(target)


def _write(path: str, text: str, mode: int) -> None:
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT, mode)
    os.write(descriptor, os.fsencode(text))
    os.close(descriptor)


def _furnish(order: Order, aside: int) -> None:
    _write(f"{INSIDE}/ticket", order.ticket, 0o400)
    missing = set(order.placeholders)
    _write(WALLS, "".join(f"{path}\0{kind}\0{'-' * (path in missing)}\0" for path, kind in order.walls), 0o400)
    os.mkdir(_CLOSED, 0)
    for name in ("door", "settings", *(f"tree{number}" for number in range(len(order.programs)))):
        os.mkdir(f"{INSIDE}/{name}", 0o700)
    os.symlink(f"{_SETTINGS}/config", f"{_SETTINGS}.link")
    for number, (path, name) in enumerate(order.programs.items()):
        real = "" if order.holds_login or name != "git" else f"{INSIDE}/tree{number}{path[len(_prefix(path)) :]}"
        plain = f'case $1 in {_PLAIN_GIT}) exec {quoted(real)} "$@" ;; esac\n' if real else ""
        words = " ".join(map(quoted, [sys.executable, "-IS", ENTRY, "stand-in", path, real]))
        _write(f"{INSIDE}/program{number}", f'#!/bin/sh\n{plain}exec {words} "$@"\n', 0o500)
    kernel.restrict(kernel.locate(INSIDE), kernel.READ_ONLY)
    if order.door:
        _bind(order.door, f"{INSIDE}/door", kernel.READ_ONLY, aside)
    if order.settings:
        _bind(order.settings[1], _SETTINGS, 0, aside)


def _prefix(program: str) -> str:
    """A program may look for its libraries from where it lies, as far up as this."""
    return os.path.dirname(os.path.dirname(program)).rstrip("/")


def _mount(walls: list[Wall], aside: int) -> None:
    # A device that cannot be opened: reading it fails, where an empty file would be taken for the real one.
    device, closed = kernel.locate("/dev/null"), kernel.locate(_CLOSED)
    for path, kind in walls:
        try:
            target = kernel.locate(path)
        except FileNotFoundError:
            continue
        if kind == WRITABLE:
            os.close(target)
            _bind(path, path, 0, aside)
        elif kind == READ_ONLY:
            _cover(target, target, kernel.READ_ONLY)
        else:
            mask = closed if stat.S_ISDIR(os.fstat(target).st_mode) else device
            _cover(mask, target, kernel.READ_ONLY | kernel.NO_DEVICES)


def _pin(walls: list[Wall], aside: int) -> None:
    kinds, above = dict(walls), set[str]()
    for path, _ in walls:
        parent = path
        while (parent := parent.rpartition("/")[0]) and parent not in above:
            above.add(parent)
    closed = kernel.locate(_CLOSED)
    # Inner ones first, for each hides what it holds.
    for path in sorted(above - kinds.keys(), reverse=True):
        if kind_at(kinds, path) == WRITABLE:
            try:
                _cover(closed, kernel.locate(path, aside), 0)
            except FileNotFoundError:
                continue


def _stand_in(order: Order) -> None:
    for number, (path, name) in enumerate(order.programs.items()):
        if name == "git" and not order.holds_login:
            _bind(_prefix(path) or "/", f"{INSIDE}/tree{number}", kernel.READ_ONLY)
    for number, path in enumerate(order.programs):
        _bind(f"{INSIDE}/program{number}", path)
