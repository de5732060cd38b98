"""A result that was worked out from the disk, with every question that it put, so that it can be checked cheaply."""

import glob
import os
import stat
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from authz.facts import trees
from authz.placeholder import is_placeholder

T = TypeVar("T")


def _type(path: str) -> int:
    try:
        status = os.lstat(path)
    except (OSError, ValueError):
        return 0
    return 0 if is_placeholder(path, status) else stat.S_IFMT(status.st_mode)


def _target(link: str) -> str:
    return os.path.realpath(link)


def _names(directory: str) -> set[str]:
    return {name for name, _ in trees.entries(directory)}


def _matches(pattern: str) -> set[str]:
    return set(glob.glob(pattern, include_hidden=True))


def _runs(path: str) -> bool:
    return os.access(path, os.X_OK) and os.path.isfile(path)


class Glance:
    """One look at the disk: no question is put twice, and none about what lies below something missing."""

    def __init__(self) -> None:
        self._answers: dict[tuple[Callable[[Any], object], Hashable], Any] = {}

    def holds(self) -> bool:
        """Whether every question would still get the same answer."""
        return all(ask(subject) == answer for (ask, subject), answer in self._answers.items())

    def type(self, path: str) -> int:
        """As in `stat`, of the entry itself. Zero where there is nothing, or only a placeholder."""
        parent = path.rpartition("/")[0]
        if (_type, path) not in self._answers and parent and not self.type(parent):
            return 0
        return self._ask(_type, path)

    def is_directory(self, path: str) -> bool:
        return stat.S_ISDIR(self.type(path))

    def is_link(self, path: str) -> bool:
        return stat.S_ISLNK(self.type(path))

    def real(self, path: str) -> str:
        """Of an absolute path."""
        parent, _, name = os.path.normpath(path).rpartition("/")
        here = f"{self.real(parent).rstrip('/') if parent else ''}/{name}"
        return self._ask(_target, here) if self.is_link(here) else here

    def names(self, directory: str) -> set[str]:
        return self._ask(_names, directory)

    def matches(self, pattern: str) -> set[str]:
        """Of an absolute pattern."""
        fixed = pattern[: min(pattern.index(sign) for sign in "*?[" if sign in pattern)].rpartition("/")[0]
        return self._ask(_matches, pattern) if not fixed or self.type(fixed) else set()

    def runs(self, path: str) -> bool:
        return self._ask(_runs, path)

    def _ask(self, ask: Callable[[Any], T], subject: Hashable) -> T:
        if (ask, subject) not in self._answers:
            self._answers[ask, subject] = ask(subject)
        answer: T = self._answers[ask, subject]
        return answer
