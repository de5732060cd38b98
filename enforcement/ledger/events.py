"""Which paths have changed. Where inotify is missing or falls behind, the answer is "any"."""

import os

from authz import inotify

_WANTED = inotify.MODIFY | inotify.ATTRIB | inotify.CLOSE_WRITE | inotify.MOVE | inotify.CREATE | inotify.DELETE


class Events(inotify.Inotify):
    def __init__(self) -> None:
        super().__init__()
        self._directories: dict[int, str] = {}

    def follow(self, directory: str) -> None:
        """Call this before listing the directory."""
        if (number := self.watch(directory, _WANTED | inotify.NO_FOLLOW)) is not None:
            self._directories[number] = directory
        elif self.working and os.path.isdir(directory) and os.access(directory, os.R_OK):
            self.close()

    def drain(self) -> set[str] | None:
        """The paths that changed since the last time. None when that is not known."""
        changed, whole = set(), self.working
        for number, mask, name in self.events():
            whole &= not mask & inotify.OVERFLOW
            if mask & inotify.GONE:
                self._directories.pop(number, None)
            elif name and number in self._directories:
                changed.add(f"{self._directories[number]}/{name}")
        return changed if whole else None
