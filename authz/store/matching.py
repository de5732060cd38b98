"""Which records a filter selects, worked out from the index."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache

from sqlalchemy import ColumnElement, Connection, select

from authz.errors import InputError, PolicyError
from authz.policy import globs
from authz.store import index
from authz.store.index import BLOCK
from authz.store.tables import postings, records
from authz.text import QUARTER_US
from authz.v1.admin_pb2 import RecordFilter

Masks = dict[int, int]
"""For each block, a bit for each of its records that is selected."""

LACKING = {"outcome": "none", "rule": "no-rule"}
"""The value by which records that have none for a field are selected and counted."""

_MAX_SPAN = 256
_MAX_GRAMS, _FEW_BLOCKS = 4, 4
_EXACT = ("session", "agent", "user", "host", "repository", "workspace", "action", "task", "machine", *LACKING)
_c, _p = records.c, postings.c


def matches(connection: Connection, wanted: RecordFilter, after: int, through: int) -> Iterator[Masks]:
    """From the newest blocks back, a few at first so that a page is soon full."""
    paths = _Glob(wanted.path) if wanted.path else None
    top, span = through // BLOCK, 1
    while top >= after // BLOCK:
        blocks = range(top, max(top - span, after // BLOCK - 1), -1)
        masks = {block: _below(through + 1, block) & ~_below(after + 1, block) for block in blocks}
        yield _narrowed(connection, masks, wanted, paths)
        top, span = top - span, min(4 * span, _MAX_SPAN)


def values(
    connection: Connection, masks: Masks, field: str, *tests: ColumnElement[bool]
) -> Iterator[tuple[int, str, int]]:
    """Each value that a selected record has, with the block and the bits of those that have it."""
    found = select(_p.block, _p.value, _p.bits).where(_p.field == field, _p.block.in_(list(masks)), *tests)
    for block, value, data in connection.execute(found) if masks else ():
        if bits := index.unpacked(data) & masks[block]:
            yield block, value, bits


def positions(masks: Masks) -> Iterator[int]:
    """The newest first."""
    for block in sorted(masks, reverse=True):
        bits = masks[block]
        while bits:
            yield block * BLOCK + (offset := bits.bit_length() - 1)
            bits ^= 1 << offset


def _below(position: int, block: int) -> int:
    return (1 << min(max(position - block * BLOCK, 0), BLOCK)) - 1


def _union(found: Iterator[tuple[int, str, int]]) -> Masks:
    masks: Masks = defaultdict(int)
    for block, _, bits in found:
        masks[block] |= bits
    return masks


def _narrowed(connection: Connection, masks: Masks, wanted: RecordFilter, paths: "_Glob | None") -> Masks:
    view = "governance" if wanted.governance else "observed" if wanted.observed else "decision"
    view = "change" if wanted.changes else view
    given = {field: value for field in _EXACT if (value := getattr(wanted, field))}
    lacking = [field for field, value in LACKING.items() if given.get(field) == value]
    tests = [(field, [index.term(value)]) for field, value in given.items() if field not in lacking]
    tests += [("verdict", list(wanted.verdicts))] * bool(wanted.verdicts) + [("view", [view])]
    if wanted.since_us or wanted.until_us:
        masks = _during(connection, masks, wanted.since_us, wanted.until_us or QUARTER_US * (10**9 - 1))
    for field, names in tests:
        masks = _union(values(connection, masks, field, _p.value.in_(names)))
    for field in lacking:
        having = _union(values(connection, masks, field))
        masks = {block: bits & ~having[block] for block, bits in masks.items()}
    return paths.narrowed(connection, masks) if paths else masks


def _during(connection: Connection, masks: Masks, since_us: int, until_us: int) -> Masks:
    """Only the records of the first and the last quarter are looked at."""
    edges = index.quarter(since_us), index.quarter(until_us)
    within: Masks = defaultdict(int)
    for block, value, bits in list(values(connection, masks, "time", _p.value.between(*edges))):
        exact = -1
        if value in edges:
            start, end = block * BLOCK + (bits & -bits).bit_length() - 1, block * BLOCK + bits.bit_length()
            rows = select(_c.n).where(_c.n >= start, _c.n < end, _c.time_us >= since_us, _c.time_us < until_us)
            exact = sum(1 << position % BLOCK for position in connection.scalars(rows))
        within[block] |= bits & exact
    return within


class _Glob:
    """Matched against paths as the log shows them. The index and the database rule out what they can beforehand."""

    def __init__(self, glob: str) -> None:
        try:
            self._patterns = globs.parse(glob)
        except PolicyError as error:
            raise InputError(error.cause) from None
        self._accepts = lru_cache(maxsize=4096)(self._matches)

    def narrowed(self, connection: Connection, masks: Masks) -> Masks:
        found: Masks = defaultdict(int)
        for pattern in self._patterns:
            hopeful = masks
            for field, value in _edges(pattern):
                hopeful = _union(values(connection, hopeful, field, _p.value == value))
            longest = max(re.split(r"\[.*\]|\\.|[*?/]|[^ -~]", pattern.text), key=len)
            hopeful = _may_hold(connection, hopeful, longest)
            holds = _p.value.icontains if pattern.ignore_case else _p.value.contains
            for block, path, bits in values(connection, hopeful, "path", holds(longest, autoescape=True)):
                found[block] |= bits * self._accepts(path)
        return found

    def _matches(self, path: str) -> bool:
        base = globs.Base.HOME if path.startswith("~/") else globs.Base.ROOT if path[0] == "/" else globs.Base.WORKSPACE
        below = path.removeprefix("~/").lstrip("/")
        return any(p.base in {base, globs.Base.ANYWHERE} and p.matches(below, directory=False) for p in self._patterns)


def _may_hold(connection: Connection, masks: Masks, text: str) -> Masks:
    """Less the blocks in which no path can hold this text."""
    for value, bit in sorted(index.grams([text]))[:_MAX_GRAMS]:
        if len(masks) <= _FEW_BLOCKS:
            break
        found = values(connection, dict.fromkeys(masks, bit), "grams", _p.value == value)
        masks = {block: masks[block] for block, _, _ in found}
    return masks


def _edges(pattern: globs.Pattern) -> Iterator[tuple[str, str]]:
    for kind, text in pattern.literals():
        fields = ("starts", "ends") if kind == "equals" else (kind,) if len(text) >= index.EDGE_LENGTH else ()
        yield from ((field, index.edge(field, text)) for field in fields)
