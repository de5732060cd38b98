"""Reading the decision log."""

import json
from collections.abc import Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, Select, select

from authz.errors import InputError
from authz.store.chain import Body, as_list
from authz.store.tables import records
from authz.v1.admin_pb2 import RecordFilter

MAX_PAGE = 1000
MAX_PAGE_BYTES = 8 << 20

_c = records.c
_SHOWN = select(_c.n, _c.id, _c.kind, _c.machine, _c.seq, _c.hash, _c.body)


def page(connection: Connection, wanted: RecordFilter, size: int, before: int) -> tuple[list[Body], int]:
    """The newest records ahead of position `before`, and the position to go on from. 0 is the end, both ways."""
    size = size if 0 < size < MAX_PAGE else MAX_PAGE
    query = _SHOWN.where(*_conditions(wanted)).order_by(_c.n.desc()).limit(size)
    rows, length = [], 0
    with connection.execute(query.where(_c.n < before) if before else query) as found:
        for row in found:
            rows.append(row)
            length += len(row.body or "")
            if length > MAX_PAGE_BYTES:
                break
    return _bodies(connection, rows), rows[-1].n if len(rows) == size or length > MAX_PAGE_BYTES else 0


def by_id(connection: Connection, prefix: str) -> Body:
    """Raises InputError unless exactly one record's id starts with `prefix`."""
    rows = connection.execute(_SHOWN.where(_c.id >= prefix, _c.id <= prefix.ljust(16, "f")).limit(2)).all()
    rows = [row for row in rows if row.id.startswith(prefix)]
    if len(rows) != 1:
        raise InputError(f"several ids start with `{prefix}`" if rows else f"there is no record `{prefix}`")
    return _bodies(connection, rows)[0]


def decision_for(session: str, call: str) -> Select[Any]:
    found = select(_c.id, _c.verdict, _c.body).where(_c.call == call, _c.session == session, _c.kind == "decision")
    return found.order_by(_c.n.desc()).limit(1)


def _conditions(wanted: RecordFilter) -> list[ColumnElement[bool]]:
    optional: list[tuple[object, ColumnElement[bool]]] = [
        (wanted.verdicts, _c.verdict.in_(list(wanted.verdicts))),
        (wanted.since_us, _c.time_us >= wanted.since_us),
        (wanted.until_us, _c.time_us < wanted.until_us),
        (wanted.host, _c.host == wanted.host),
        (wanted.session, _c.session == wanted.session),
        (wanted.workspace, _c.workspace == wanted.workspace),
        (wanted.action, _c.actions.contains(as_list([wanted.action]), autoescape=True)),
        (wanted.rule, _c.rules.contains(as_list([wanted.rule]), autoescape=True)),
        (wanted.observed, _c.observed != ""),
    ]
    kind = _c.kind.not_in(["decision", "outcome"]) if wanted.governance else _c.kind == "decision"
    return [kind, *(condition for given, condition in optional if given)]


def _bodies(connection: Connection, rows: Sequence[Any]) -> list[Body]:
    """Each decision with what became of its call."""
    later = select(_c.call, _c.body).where(_c.kind == "outcome", _c.call.in_([row.id for row in rows]))
    outcomes = {
        row.call: {key: value for key, value in _parsed(row.body).items() if key in {"outcome", "approver"}}
        for row in connection.execute(later)
    }
    return [
        {"id": row.id, "kind": row.kind}
        | _parsed(row.body)
        | outcomes.get(row.id, {})
        | {"machine": row.machine, "seq": row.seq, "hash": row.hash}
        for row in rows
    ]


def _parsed(body: str | None) -> Body:
    try:
        return dict(json.loads(body or ""))
    except (ValueError, TypeError):
        return {"damaged": True}
