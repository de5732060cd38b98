"""The log's search index. It is brought up to date apart from the path of a call.

Records are taken in blocks by position. For each value of each field that occurs in a block, a posting has one bit for
each of the block's records. A filter is then an AND of a few integers, and a count is a count of bits.

The field `grams` is different: its bits are a Bloom filter of the runs of characters in a block's paths.
"""

import threading
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any

from sqlalchemy import Connection, bindparam, delete, func, insert, select

from authz.store import bodies
from authz.store.chain import Body
from authz.store.database import Database
from authz.store.tables import postings, records
from authz.text import QUARTER_US, one_line

BLOCK = 4096
EDGE_LENGTH = 3
GRAM_LENGTH = 4
FIELDS = tuple(
    "verdict outcome user agent host session workspace repository action path rule kind time task machine".split()  # noqa: SIM905
)

MARK = "indexed-2"
"""The field of one more posting, which has the position and the id of the last record that is indexed.

Under a new name, every index is made anew."""

_DIGITS = "0123456789abcdef"
_EDGES = ("starts", "ends")
_MAX_VALUE_LENGTH = 600
_BATCH = 512
_c, _p = records.c, postings.c
_ROWS = select(_c.n, _c.id, _c.kind, _c.time_us, _c.call, _c.machine, _c.body).order_by(_c.n)
_working = threading.Lock()
# Built once: a statement is a cycle of objects, which would keep its values until the collector next ran.
_TAKE = (
    delete(postings)
    .where(_p.field == bindparam("field"), _p.block == bindparam("block"), _p.value.in_(bindparam("names")))
    .returning(_p.value, _p.bits)
)

_Postings = defaultdict[tuple[str, int], defaultdict[str, int]]


def quarter(time_us: int) -> str:
    return f"{time_us // QUARTER_US:09d}"


def term(value: str) -> str:
    """PostgreSQL cannot index a longer one, nor hold every character."""
    return one_line(value)[:_MAX_VALUE_LENGTH]


def edge(field: str, name: str) -> str:
    return name[:EDGE_LENGTH] if field == "starts" else name[-EDGE_LENGTH:]


def grams(names: Iterable[str]) -> Iterator[tuple[str, int]]:
    """The values and bits of `grams` that a block has if its paths hold these texts, in any letter case."""
    texts = [name.casefold().encode() for name in names]
    runs = {text[end - GRAM_LENGTH : end] for text in texts for end in range(GRAM_LENGTH, len(text) + 1)}
    return ((_DIGITS[number >> 28], 1 << number % BLOCK) for number in map(zlib.crc32, runs))


def _bloom(paths: Iterable[str]) -> defaultdict[str, int]:
    bits: defaultdict[str, int] = defaultdict(int)
    for value, bit in grams({name for path in paths for name in path.split("/")}):
        bits[value] |= bit
    return bits


def packed(bits: int) -> bytes:
    """Without the zeros at either end, as most values belong to a few neighbouring records."""
    skipped = (bits & -bits).bit_length() - 1
    return skipped.to_bytes(2) + (bits >> skipped).to_bytes((bits.bit_length() - skipped + 7) // 8)


def unpacked(data: bytes) -> int:
    return int.from_bytes(data[2:]) << int.from_bytes(data[:2])


def catch_up(database: Database, batch: int = _BATCH) -> int:
    """Index what was logged since the last time. Returns the position reached.

    A larger batch costs less for each record, and holds up other writers for longer.
    """
    with _working:
        while True:
            with database.read() as connection:
                reached = _reached(connection)
                rows = connection.execute(_ROWS.where(_c.n > reached).limit(batch)).all()
                if not rows:
                    return reached
                fresh = _postings(connection, rows)
            with database.write() as connection:
                if _reached(connection) != reached:
                    continue  # another replica of the hub got there first
                connection.execute(delete(postings).where(_p.field == MARK) if reached else delete(postings))
                database.inserter(postings)(_merged(connection, fresh))
                connection.execute(
                    insert(postings), {"field": MARK, "block": rows[-1].n, "value": rows[-1].id, "bits": b""}
                )
            if len(rows) < batch:
                return int(rows[-1].n)


def forget(connection: Connection, positions: Iterable[int]) -> None:
    """Take pruned records out, and with them the paths and names that only they had."""
    gone: defaultdict[int, int] = defaultdict(int)
    for position in positions:
        gone[position // BLOCK] |= 1 << position % BLOCK
    for block, bits in gone.items():
        here = _p.field.in_([*FIELDS, *_EDGES, "view", "grams"]), _p.block == block
        found = connection.execute(select(postings).where(*here, _p.field != "grams")).all()
        connection.execute(delete(postings).where(*here))
        if left := [row._asdict() | {"bits": packed(rest)} for row in found if (rest := unpacked(row.bits) & ~bits)]:
            paths = (str(row["value"]) for row in left if row["field"] == "path")
            connection.execute(insert(postings), left + _rows("grams", block, _bloom(paths)))


def last_before(connection: Connection, time_us: int) -> int:
    """A position that no indexed record older than this comes after."""
    block = connection.scalar(select(func.max(_p.block)).where(_p.field == "time", _p.value <= quarter(time_us)))
    return 0 if block is None else (block + 1) * BLOCK


def _reached(connection: Connection) -> int:
    """0, so that all is indexed anew, if the last record that was indexed is no longer there."""
    mark = select(_p.block).join(records, (_c.n == _p.block) & (_c.id == _p.value)).where(_p.field == MARK)
    return connection.scalar(mark) or 0


def _postings(connection: Connection, rows: Sequence[Any]) -> _Postings:
    found: _Postings = defaultdict(lambda: defaultdict(int))
    about = _c.id.in_([row.call for row in rows if row.kind == "outcome"]), _c.kind != ""
    decisions = {(by, name): n for by, name, n in connection.execute(select(_c.machine, _c.id, _c.n).where(*about))}
    for row in rows:
        # An outcome is a fact about its decision.
        position = decisions.get((row.machine, row.call)) if row.kind == "outcome" else row.n
        if position is None or not row.kind:
            continue
        block, bit = position // BLOCK, 1 << position % BLOCK
        for field, value in _terms(row):
            found[field, block][value] |= bit
    for values in found.values():
        for value in [value for value in values if term(value) != value]:
            bits = values.pop(value)
            values[term(value)] |= bits
    found.update({("grams", block): _bloom(values) for (field, block), values in found.items() if field == "path"})
    return found


def _terms(row: Any) -> list[tuple[str, str]]:  # noqa: ANN401 - a row
    view = row.kind if row.kind in {"decision", "change"} else "governance"
    stored = [("view", view), ("kind", row.kind), ("time", quarter(row.time_us)), ("machine", row.machine)]
    known = [] if row.kind == "outcome" else stored
    try:
        return known + [(field, str(value)) for field, value in _described(bodies.decoded(row.body)) if value]
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
        return known


def _described(body: Body) -> Iterator[tuple[str, str]]:
    for field in ("verdict", "outcome", "user", "host", "session", "workspace", "repository", "task"):
        yield field, str(body.get(field, ""))
    yield "agent", "/".join(filter(None, [body.get("host"), body.get("subagent_kind")]))
    yield "view", "observed" * ("observed" in body)
    for key in ("rules", "observed_rules"):
        yield from (("rule", rule["id"]) for rule in body.get(key, ()))
    inside = f"{body.get('workspace')}/"
    for access in body.get("accesses", ()):
        yield "action", access["action"]
        if access["resource"][0] == "File":
            yield from _path_terms(access["target"].removeprefix(inside))


@lru_cache(maxsize=256)
def _path_terms(path: str) -> list[tuple[str, str]]:
    """How each segment starts and ends is indexed too, so that a glob need not be tried on every block's paths."""
    edges = {(field, edge(field, name)) for name in path.casefold().split("/") for field in _EDGES}
    return [("path", path), *edges]


def _merged(connection: Connection, fresh: _Postings) -> list[dict[str, object]]:
    """The rows to insert. Those that they take the place of are deleted."""
    rows: list[dict[str, object]] = []
    for (field, block), values in fresh.items():
        names = list(values)
        for start in range(0, len(names), _BATCH):
            held = {"field": field, "block": block, "names": names[start : start + _BATCH]}
            for value, bits in connection.execute(_TAKE, held):
                values[value] |= unpacked(bits)
        rows += _rows(field, block, values)
    return rows


def _rows(field: str, block: int, values: Mapping[str, int]) -> list[dict[str, object]]:
    return [{"field": field, "block": block, "value": value, "bits": packed(bits)} for value, bits in values.items()]
