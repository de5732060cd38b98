"""Withholding a search's hits in files that may not be read."""

import os
import re
from collections.abc import Callable, Iterable
from functools import cache

Unreadable = Callable[[Iterable[str]], set[str]]
"""Gives those of the paths that the agent may not read."""

_AFTER_NAME = re.compile(r"[:-]|$")
_LONGEST_PATH = 4096


def notice(count: int) -> str:
    return f"Cedargate withheld {count} {'hit' if count == 1 else 'hits'} in files that you may not read."


def readable_names(names: list[str], unreadable: Unreadable) -> list[str]:
    hidden = unreadable(names)
    return [name for name in names if name not in hidden]


def readable_lines(text: str, cwd: str, unreadable: Unreadable) -> tuple[str, int]:
    """Filter lines as grep prints them for several files, `path:...` or `path-...`, and count those withheld.

    A name may hold `:` and `-` itself, so a line belongs to every file that it starts with. One that belongs to
    none is withheld: it may be the rest of a name that holds a line break.
    """
    is_file = cache(lambda name: os.path.isfile(os.path.join(cwd, name)))
    lines = text.split("\n")
    owners = [
        {line[: end.start()] for end in _AFTER_NAME.finditer(line, 1, _LONGEST_PATH) if is_file(line[: end.start()])}
        for line in lines
    ]
    hidden = unreadable(set[str]().union(*owners))
    kept = [
        line for line, files in zip(lines, owners, strict=True) if line in {"", "--"} or (files and not files & hidden)
    ]
    return "\n".join(kept), len(lines) - len(kept)


def under_headings(text: str, heading: str, root: str = "") -> list[tuple[str, str]]:
    """Each line with the file that it is listed under, or "". The group of `heading` is a path from `root`."""
    owner, lines = "", []
    for line in text.split("\n"):
        if found := re.fullmatch(heading, line):
            owner = os.path.join(root, found[1])
        lines.append((owner, line))
    return lines


def withheld(lines: list[tuple[str, str]], unreadable: Unreadable, *, hit: str) -> str | None:
    """The text without the unreadable files, whose lines that start as `hit` are counted. None if all may stay."""
    hidden = unreadable(owner for owner, _ in lines if owner)
    if not hidden:
        return None
    count = sum(bool(re.match(hit, line)) for owner, line in lines if owner in hidden)
    return "\n".join([*(line for owner, line in lines if owner not in hidden), notice(count or len(hidden))])
