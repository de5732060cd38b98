"""Every name that a path goes by."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from itertools import groupby

from authz.access import UNKNOWN
from authz.facts.links import plainly_directory
from authz.files import Watch, watched
from authz.policy.globs import Base, Pattern

MAX_LINKS = 40

# These lead to the daemon's own files, not to the agent's.
_OWN_PROCESS = {"/proc/self", "/proc/thread-self"}
_OWN_FILES = {"/dev/fd", "/dev/stdin", "/dev/stdout", "/dev/stderr", *_OWN_PROCESS}
_LITERAL_PREFIX = re.compile(r"(/[^/*?\[\\]+(?=/|$))*")


def spellings(path: str, cwd: str, *, follow: bool = True) -> list[str]:
    """An absolute path as written, then after each link. The last is where it really leads."""
    if path.startswith("/") and plainly_directory(path) is not None:
        return [_normal(path)]
    return _followed(path, cwd, follow=follow)


def look(path: str, cwd: str, *, follow: bool) -> tuple[list[str], bool]:
    """Its `spellings`, and whether it leads to a directory."""
    if path.startswith("/") and (directory := plainly_directory(path)) is not None:
        return [_normal(path)], directory
    names = _followed(path, cwd, follow=follow)
    return names, UNKNOWN not in names[-1] and os.path.isdir(names[-1]) and not os.path.islink(names[-1])


def _followed(path: str, cwd: str, *, follow: bool) -> list[str]:
    found = [_normal(path)]
    pending, reached, links = path.split("/")[::-1], "", 0
    while pending:
        name = pending.pop()
        if name == "..":
            reached = reached.rpartition("/")[0]
        elif name and name != ".":
            here = f"{reached}/{name}"
            target = _link(here, cwd) if (pending or follow) and links < MAX_LINKS else None
            if target is None:
                reached = here
                continue
            links += 1
            reached = "" if target.startswith("/") else reached
            pending += target.split("/")[::-1]
            found.append(_normal("/".join([reached, *pending[::-1]])))
    real = reached or "/"
    return [*(name for name in dict.fromkeys(found) if name != real), real]


def _normal(path: str) -> str:
    return os.path.normpath("/" + path.lstrip("/"))


def _link(path: str, cwd: str) -> str | None:
    if path.startswith(("/proc/", "/dev/")):
        parent, _, name = path.rpartition("/")
        if parent in _OWN_PROCESS:
            return {"cwd": cwd, "root": "/"}.get(name)
        if path in _OWN_FILES or parent.removesuffix("/fd") in _OWN_PROCESS or parent == "/dev/fd":
            return None
    try:
        return None if UNKNOWN in path else os.readlink(path)
    except (OSError, UnicodeEncodeError):
        return None


def named_places(patterns: Iterable[Pattern], home: str) -> frozenset[str]:
    """The fixed paths that patterns from home or the root start with, and the directories on the way to them.

    One that ends in `/` stands for the files at the top of a directory that a pattern from home names.
    """
    places = set()
    for pattern in patterns:
        if pattern.base in {Base.HOME, Base.ROOT} and (literal := _LITERAL_PREFIX.match(pattern.text)):
            path = home.rstrip("/") if pattern.base is Base.HOME else ""
            for name in literal[0].split("/")[1:]:
                path += f"/{name}"
                places.add(path)
            if pattern.base is Base.HOME and literal[0]:
                places.add(f"{path}/")
    return frozenset(place for place in places if not f"{place}/".startswith(("/dev/", "/proc/")))


def aliases(places: frozenset[str], project: str) -> tuple[tuple[str, str], ...]:
    """Where links among `places`, and at the top of the project, lead: pairs of target and link.

    With `~/.ssh` linked to `~/dotfiles/ssh`, or a key in it to a file there, the rules hold at both ends.
    """
    return _among(places) + _at_top(project)


@watched
def _among(watch: Watch, places: frozenset[str]) -> tuple[tuple[str, str], ...]:
    links = []
    for directory, paths in _by_directory(places):
        if os.access(f"{directory}/", os.R_OK):
            watch.see(directory)
            links += _links_in(directory, paths)
    # A directory that is linked into a protected one, such as a plugin under development, stays its owner's project.
    return tuple(pair for pair in _targets(watch, links) if pair[1] in places or not os.path.isdir(pair[0]))


@lru_cache(maxsize=32)
def _by_directory(places: frozenset[str]) -> list[tuple[str, tuple[str, ...]]]:
    grouped = groupby(sorted(places, key=os.path.split), os.path.dirname)
    return [(directory, tuple(paths)) for directory, paths in grouped]


@watched
def _links_in(watch: Watch, directory: str, paths: tuple[str, ...]) -> list[str]:
    """Kept for each directory, as /tmp changes all the time."""
    watch.see(directory)
    return _every_link(directory) if f"{directory}/" in paths else list(filter(os.path.islink, paths))


@watched
def _at_top(watch: Watch, project: str) -> tuple[tuple[str, str], ...]:
    watch.see(project)
    return tuple(_targets(watch, _every_link(project)))


def _every_link(directory: str) -> list[str]:
    with suppress(FileNotFoundError, NotADirectoryError, PermissionError), os.scandir(directory) as entries:
        return sorted(entry.path for entry in entries if entry.is_symlink())
    return []


def _targets(watch: Watch, links: list[str]) -> list[tuple[str, str]]:
    for link in links:
        # It may lead through other links. One that loops, or cannot be followed, leads nowhere.
        with suppress(OSError):
            watch.see(link)
    return [(os.path.realpath(link), link) for link in links]
