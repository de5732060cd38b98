"""Taking one change out of a text that has since been edited elsewhere."""

from difflib import SequenceMatcher
from typing import NamedTuple


class Hunk(NamedTuple):
    start: int
    end: int
    lines: tuple[bytes, ...]

    def collides(self, other: "Hunk") -> bool:
        """Neighbouring lines do not. Two insertions at one place do, for their order is not known."""
        return (self.start < other.end and other.start < self.end) or self[:2] == other[:2]


def _common(one: list[bytes], other: list[bytes]) -> int:
    return next((n for n, (a, b) in enumerate(zip(one, other, strict=False)) if a != b), min(len(one), len(other)))


def _hunks(base: list[bytes], other: list[bytes]) -> set[Hunk]:
    head = _common(base, other)
    tail = _common(base[head:][::-1], other[head:][::-1])
    old, new = base[head : len(base) - tail], other[head : len(other) - tail]
    return {
        Hunk(head + start, head + end, tuple(new[first:last]))
        for kind, start, end, first, last in SequenceMatcher(None, old, new).get_opcodes()
        if kind != "equal"
    }


def undone(before: bytes, after: bytes, current: bytes) -> bytes | None:
    """`current` without the change from `before` to `after`. None when a later edit overlaps it."""
    if current in {before, after}:
        return before
    if any(b"\0" in text for text in (before, after, current)):
        return None
    base = after.splitlines(keepends=True)
    ours, theirs = (_hunks(base, text.splitlines(keepends=True)) for text in (before, current))
    merged, position, reach = [], 0, None
    for hunk in sorted(ours | theirs):
        if reach and reach.collides(hunk):
            return None
        merged += [*base[position : hunk.start], *hunk.lines]
        position, reach = hunk.end, hunk
    merged += base[position:]
    # A last line without its line break cannot have another put after it.
    return None if any(not line.endswith((b"\n", b"\r")) for line in merged[:-1]) else b"".join(merged)
