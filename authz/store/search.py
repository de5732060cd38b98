"""Reading the decision log."""

from collections import Counter
from collections.abc import Sequence
from itertools import islice
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, bindparam, func, select

from authz.errors import InputError
from authz.store import bodies, index, matching
from authz.store.chain import Body
from authz.store.database import Database
from authz.store.tables import records
from authz.v1.admin_pb2 import RecordFilter

MAX_PAGE = 1000
MAX_PAGE_BYTES = 8 << 20

_c = records.c
_SHOWN = select(_c.n, _c.id, _c.kind, _c.machine, _c.seq, _c.hash, _c.body)
DECISION_OF_CALL = (
    select(_c.id, _c.verdict, _c.body)
    .where(_c.call == bindparam("call"), _c.session == bindparam("session"), _c.kind == "decision")
    .order_by(_c.n.desc())
    .limit(1)
)


class Page(NamedTuple):
    records: list[Body]
    next_page: int
    """The `before` of the next page. 0 on the last."""

    head: int


def page(database: Database, wanted: RecordFilter, size: int = 0, before: int = 0, after: int = 0) -> Page:
    """The newest records between two positions. 0 sets no bound."""
    size, head = size if 0 < size < MAX_PAGE else MAX_PAGE, index.catch_up(database)
    rows, length = [], 0
    with database.read() as connection:
        spans = matching.matches(connection, wanted, max(after, 0), min(before - 1, head) if before else head)
        chosen = list(islice((position for masks in spans for position in matching.positions(masks)), size))
        with connection.execute(_SHOWN.where(_c.n.in_(chosen)).order_by(_c.n.desc())) as found:
            for row in found:
                rows.append(row)
                if (length := length + len(row.body or "")) > MAX_PAGE_BYTES:
                    return Page(_bodies(connection, rows), row.n, head)
        return Page(_bodies(connection, rows), chosen[-1] if len(chosen) == size else 0, head)


def count(database: Database, wanted: RecordFilter, field: str) -> tuple[Counter[str], int]:
    """How many of the selected records have each value of a field, and how many are selected."""
    if field not in index.FIELDS:
        raise InputError(f"records cannot be counted by `{field}`: choose from {', '.join(index.FIELDS)}")
    counts, total, head = Counter[str](), 0, index.catch_up(database)
    with database.read() as connection:
        for masks in matching.matches(connection, wanted, 0, head):
            total += sum(bits.bit_count() for bits in masks.values())
            left = dict(masks)
            for block, value, bits in matching.values(connection, masks, field):
                counts[value] += bits.bit_count()
                left[block] &= ~bits
            if field in matching.LACKING and any(left.values()):
                counts[matching.LACKING[field]] += sum(bits.bit_count() for bits in left.values())
    return counts, total


def by_id(connection: Connection, prefix: str) -> Body:
    """Raises InputError unless exactly one record's id starts with `prefix`."""
    rows = connection.execute(_SHOWN.where(starting(prefix)).limit(2)).all()
    if len(rows) != 1:
        raise InputError(f"several ids start with `{prefix}`" if rows else f"there is no record `{prefix}`")
    if not rows[0].kind:
        raise InputError(f"record `{prefix}` was past its retention, and is pruned")
    return _bodies(connection, rows)[0]


def starting(prefix: str) -> ColumnElement[bool]:
    return _c.id.between(prefix, prefix.ljust(16, "f")) & (func.substr(_c.id, 1, len(prefix)) == prefix)


def where(connection: Connection, *conditions: ColumnElement[bool]) -> list[Body]:
    """The newest page of the records that meet them and are not pruned."""
    query = _SHOWN.where(_c.kind != "", *conditions).order_by(_c.n.desc()).limit(MAX_PAGE)
    return _bodies(connection, connection.execute(query).all())


def _bodies(connection: Connection, rows: Sequence[Any]) -> list[Body]:
    """Each decision with what became of its call."""
    later = select(_c.machine, _c.call, _c.body).where(_c.kind == "outcome", _c.call.in_([row.id for row in rows]))
    outcomes = {
        (row.machine, row.call): {
            key: value for key, value in _parsed(row.body).items() if key in {"outcome", "approver"}
        }
        for row in connection.execute(later)
    }
    return [
        {"id": row.id, "kind": row.kind}
        | _parsed(row.body)
        | outcomes.get((row.machine, row.id), {})
        | {"machine": row.machine, "seq": row.seq, "hash": row.hash}
        for row in rows
    ]


def _parsed(body: str | None) -> Body:
    try:
        return dict(bodies.decoded(body or ""))
    except (ValueError, TypeError, RecursionError):
        return {"damaged": True}
