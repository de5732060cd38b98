"""Which directories have gained or lost an entry. The kernel tells; where it will not, their stamps are compared."""

import os

from authz import inotify
from authz.files import Stamp, settled, stamp

_WANTED = inotify.MOVE | inotify.CREATE | inotify.DELETE | inotify.ATTRIB | inotify.SELF
_UNSETTLED: Stamp = (0, 0, 0, 0)


class Changes:
    def __init__(self) -> None:
        self._kernel = inotify.Inotify()
        self._watched: dict[int, set[str]] = {}
        self._stamps: dict[str, Stamp] = {}

    def watch(self, directory: str) -> None:
        """Call this before listing the directory."""
        if (number := self._kernel.watch(directory, _WANTED)) is not None:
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
        for number, mask, name in self._kernel.events():
            lost |= bool(mask & inotify.OVERFLOW)
            if mask & inotify.ATTRIB and name and not mask & inotify.IS_DIRECTORY:
                continue
            directories = self._watched.pop(number, set()) if mask & inotify.GONE else self._watched.get(number, set())
            changed |= directories
            if mask & inotify.IS_DIRECTORY and name:
                # Another directory may have taken the name of one that is known.
                changed |= {os.path.join(directory, name) for directory in directories}
        return None if lost else changed


def _stamp(directory: str) -> Stamp:
    try:
        return stamp(directory)
    except OSError:
        return None
