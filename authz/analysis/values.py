"""Values: strings in which marks stand for what cannot be known.

Every mark begins with `UNKNOWN`, so code that does not look for a particular one still sees that it knows nothing.
"""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from authz.access import UNKNOWN

DOWNLOADED = UNKNOWN + "\x01"
"""Unknown text that came from the network."""

SELECTED = re.compile(UNKNOWN + "\x02(.)", re.DOTALL)
"""Any one of the paths in a `Selection`."""

UNREAD = re.compile(UNKNOWN + "\x03((?:[\\da-f]{2})*)\x04")
"""What a file holds. Only a program that needs to, such as `patch`, looks it up."""

_FIRST_SELECTION = 0x10000
_MARKS = re.compile(f"(?:{UNKNOWN}(?:\x01|\x02.|\x03[\\da-f]*\x04)?)+", re.DOTALL)

Select = Callable[[str], bool]


@dataclass(frozen=True, slots=True)
class Selection:
    """The paths that `find` would print. They are left for the service to enumerate."""

    root: str
    sample: str
    """Stands in for matches that do not exist yet."""

    select: Select
    named: bool
    """Whether a test of names picked them, as opposed to taking whatever is there."""

    whole: bool
    """Whether nothing at all narrows it."""


class Matched(str):
    """One of the paths that `directory/*` gave."""

    __slots__ = ("directory",)
    directory: str


def selection_mark(index: int) -> str:
    return f"{UNKNOWN}\x02{chr(_FIRST_SELECTION + index)}"


def selection_index(mark: re.Match[str]) -> int:
    return ord(mark[1]) - _FIRST_SELECTION


def unread(path: str) -> str:
    return f"{UNKNOWN}\x03{path.encode(errors='replace').hex()}\x04"


def unread_path(value: str) -> str | None:
    found = UNREAD.fullmatch(value)
    return bytes.fromhex(found[1]).decode(errors="replace") if found else None


def plain(value: str) -> str:
    """The value with each run of marks reduced to one `UNKNOWN`."""
    return _MARKS.sub(UNKNOWN, value) if UNKNOWN in value else str(value)


def derived(sources: Iterable[str | None]) -> str:
    """An unknown value, which counts as downloaded when any of its sources does."""
    return DOWNLOADED if any(source and DOWNLOADED in source for source in sources) else UNKNOWN


def agreed(values: Iterable[str]) -> str:
    """The one value that all are, or else an unknown one."""
    distinct = set(values)
    return distinct.pop() if len(distinct) == 1 else derived(distinct)
