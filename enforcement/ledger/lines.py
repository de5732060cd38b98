"""Where two texts differ. difflib alone is quadratic on what a formatter does, so unique lines are matched first."""

from bisect import bisect_left
from collections import Counter
from difflib import SequenceMatcher
from typing import NamedTuple

_MAX_COMPARISONS = 250_000


class Hunk(NamedTuple):
    """The lines from `start` to `end` of the old text become `lines`."""

    start: int
    end: int
    lines: tuple[bytes, ...]


def hunks(old: list[bytes], new: list[bytes]) -> list[Hunk]:
    found, start, first = [], 0, 0
    for end, last in [*_anchors(old, new), (len(old), len(new))]:
        gone, come = old[start:end], new[first:last]
        if gone != come:
            whole = [("replace", 0, len(gone), 0, len(come))]
            small = 0 < len(gone) * len(come) <= _MAX_COMPARISONS
            codes = SequenceMatcher(None, gone, come, autojunk=False).get_opcodes() if small else whole
            found += [Hunk(start + a, start + b, tuple(come[c:d])) for kind, a, b, c, d in codes if kind != "equal"]
        start, first = end + 1, last + 1
    return found


def _anchors(old: list[bytes], new: list[bytes]) -> list[tuple[int, int]]:
    """The longest run, in order, of lines that occur once in each text."""
    in_old, in_new = Counter(old), Counter(new)
    places = {line: position for position, line in enumerate(new) if in_new[line] == 1 == in_old[line]}
    ends: list[int] = []
    levels = []
    for position, line in enumerate(old):
        if line in places:
            level = bisect_left(ends, places[line])
            ends[level : level + 1] = [places[line]]
            levels.append((level, position, places[line]))
    run: list[tuple[int, int]] = []
    for level, position, place in reversed(levels):
        if level == len(ends) - 1 - len(run):
            run.append((position, place))
    return run[::-1]
