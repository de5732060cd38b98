"""The entries that a policy can tell apart from the directory that holds them, kept current as files come and go."""

import os
import threading
from collections import defaultdict
from functools import lru_cache, partial
from typing import NamedTuple

from authz.access import UNKNOWN
from authz.facts import trees
from authz.facts.changes import Changes
from authz.facts.ground import Ground
from authz.nesting import within
from authz.policy.rules import Uid

Groups = frozenset[Uid]


class Border(NamedTuple):
    outer: Groups
    inner: Groups


CLOSED = Border(frozenset(), frozenset())
"""A directory that cannot be listed, and that its owner could open again. What it holds is not known."""


class _Listing(NamedTuple):
    identity: tuple[int, int]
    borders: dict[str, Border]
    directories: set[str]


def holding(ground: Ground, path: str, *, directory: bool) -> Groups:
    """The groups of a file, or for a directory those of a file in it whose name no rule singles out."""
    return ground.groups(f"{path.rstrip('/')}/{UNKNOWN}" if directory else path, directory=False)


class Borders:
    """Covers the workspace in full, and of the rest only the top of home and of each project beside this one."""

    def __init__(self, ground: Ground) -> None:
        self._ground, self._lock = ground, threading.Lock()
        beside = os.path.dirname(ground.site.project)
        self._beside = beside if within(beside, ground.home) else ""
        self._tops = {*ground.site.roots, ground.home, *filter(None, [self._beside])}
        self._changes = Changes()
        # Placeholders come and go with each command, so the same few directories are listed again and again.
        self._holding = lru_cache(maxsize=4096)(partial(holding, ground))
        self._listings: dict[str, _Listing] = {}
        self._found: defaultdict[Border, set[str]] = defaultdict(set)

    def current(self) -> dict[Border, set[str]]:
        with self._lock:
            changed = self._changes.since()
            stale = set(self._listings) if changed is None else changed
            for directory in sorted(stale | self._tops.difference(self._listings)):
                if directory in self._listings or directory in self._tops:
                    self._walk(directory)
            return {border: set(paths) for border, paths in self._found.items() if paths}

    def _walk(self, start: str) -> None:
        pending = [start]
        while pending:
            directory = pending.pop()
            listing, before = self._list(directory), self._listings.get(directory)
            if before:
                same = listing and listing.identity == before.identity
                self._forget(directory, keep=listing.directories if listing and same else set())
            if listing:
                self._listings[directory] = listing
                for path, border in listing.borders.items():
                    self._found[border].add(path)
                pending += listing.directories.difference(self._listings)

    def _forget(self, start: str, keep: set[str]) -> None:
        pending = [start]
        while pending:
            if listing := self._listings.pop(pending.pop(), None):
                for path, border in listing.borders.items():
                    self._found[border].discard(path)
                pending += listing.directories - keep - self._tops

    def _list(self, directory: str) -> _Listing | None:
        ground = self._ground
        self._changes.watch(directory)
        try:
            status = os.stat(directory)
        except OSError:
            return None
        listing = _Listing((status.st_dev, status.st_ino), {}, set())
        if status.st_uid == os.geteuid() and not os.access(directory, os.R_OK | os.X_OK):
            listing.borders[directory] = CLOSED
            return listing
        outer = self._holding(directory, directory=True)
        deep = any(within(directory, root) for root in ground.site.roots)
        for name, is_directory in trees.entries(directory):
            path = os.path.join(directory, name)
            if (inner := self._holding(path, directory=is_directory)) != outer:
                listing.borders[path] = Border(outer, inner)
            if is_directory and (deep or (directory == self._beside and name[0] != ".")):
                listing.directories.add(path)
        return listing
