"""Taking one change out of a text that has since been edited elsewhere."""

from enforcement.ledger.lines import Hunk, hunks


def undone(before: bytes, after: bytes, current: bytes) -> bytes | None:
    """`current` without the change from `before` to `after`. None when a later edit overlaps it, or may."""
    if current in {before, after}:
        return before
    if any(b"\0" in text for text in (before, after, current)):
        return None
    base, *others = (text.splitlines(keepends=True) for text in (after, before, current))
    forwards = [hunks(base, other) for other in others]
    # Repeated lines can be matched in more than one way. The result counts only if both ends give the same.
    backwards = [
        [Hunk(len(base) - end, len(base) - start, lines[::-1]) for start, end, lines in hunks(base[::-1], other[::-1])]
        for other in others
    ]
    results = {
        _merged(base, {*ours, *theirs}) for ours, _ in (forwards, backwards) for _, theirs in (forwards, backwards)
    }
    return results.pop() if len(results) == 1 else None


def _collide(first: Hunk, second: Hunk) -> bool:
    """Neighbouring lines do not, unless their order is not known or the second continues a block that goes."""
    continues = not first.lines and first.end == second.start == second.end and second.lines[0][:1] in b" \t"
    return (first.start < second.end and second.start < first.end) or first[:2] == second[:2] or continues


def _merged(base: list[bytes], changes: set[Hunk]) -> bytes | None:
    merged, position, previous = [], 0, None
    for hunk in sorted(changes):
        if previous and _collide(previous, hunk):
            return None
        merged += [*base[position : hunk.start], *hunk.lines]
        position, previous = hunk.end, hunk
    merged += base[position:]
    # A last line without its line break cannot have another put after it.
    return None if any(not line.endswith((b"\n", b"\r")) for line in merged[:-1]) else b"".join(merged)
