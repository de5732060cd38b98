"""Dropping the bodies of old records. Their links stay, so the chain still verifies."""

import json
from collections.abc import Iterator

from sqlalchemy import Connection, delete, select, update

from authz import clock
from authz.errors import InputError
from authz.policy.config import Retention
from authz.store import index
from authz.store.log import Log
from authz.store.tables import approvals, freezes, records
from authz.verdict import Verdict

_DAY_US = 86_400_000_000
_BATCH = 1000
_EMPTIED = {"salt": None, "body": None, **dict.fromkeys(["kind", "verdict", "session", "workspace", "call"], "")}
_PRUNING = "pruning"
"""The `call` of each record of a pruning, by which the latest is found without a scan."""

_c = records.c


def prune(log: Log, retention: Retention, now_us: int, *, dry_run: bool = False) -> Iterator[int]:
    """How many records are pruned so far, after each small transaction.

    Raises:
        InputError: a freeze holds the log.

    """
    ordinary_us, refusal_us = (now_us - days * _DAY_US for days in (retention.days, retention.refusal_days))
    routine = (_c.kind == "decision") & _c.verdict.in_([Verdict.ALLOW, Verdict.MODIFY])
    # A call that took an approval is kept as long as its ask.
    routine &= ~_c.body.contains('"approver":"')
    # An outcome goes with its decision. Verification needs the other two kinds.
    others = ~routine & _c.kind.not_in(["", "outcome", "pruned", "anchor-lost"])
    due = (routine & (_c.time_us < ordinary_us)) | (others & (_c.time_us < min(refusal_us, ordinary_us)))
    if log.delivered is not None:
        due &= _c.seq <= log.delivered
    head, done = index.catch_up(log.database), 0
    with log.database.read() as connection:
        _refuse_if_frozen(connection)
        through = min(head, index.last_before(connection, ordinary_us))
        # What follows a recent record is recent too, whatever a wrong clock wrote in it.
        recent = select(_c.n).where(_c.n <= through, _c.time_us.between(ordinary_us, max(now_us, clock.now_us())))
        through = connection.scalar(recent.order_by(_c.n).limit(1)) or through
    for rows in log.database.batches(select(_c.n, _c.id).where(_c.n <= through, due), _c.n, _BATCH):
        with log.database.read() as connection:
            outcomes = select(_c.n).where(_c.kind == "outcome", _c.call.in_([row.id for row in rows]))
            if log.delivered is not None:
                outcomes = outcomes.where(_c.seq <= log.delivered)
            batch = [*(row.n for row in rows), *connection.scalars(outcomes)]
        if not dry_run:
            with log.entry() as entry:
                _refuse_if_frozen(entry.connection)
                # Whatever another pruning took meanwhile is not counted twice.
                emptied = update(records).where(_c.n.in_(batch), _c.kind != "").values(_EMPTIED).returning(_c.n)
                gone = entry.connection.scalars(emptied).all()
                index.forget(entry.connection, gone)
                total = _total(entry.connection) + len(gone)
                summary = f"{len(gone)} records, kept {retention.days} or {retention.refusal_days} days"
                entry.append("pruned", {"total": total, "summary": summary, "call": _PRUNING})
        yield (done := done + len(batch))
    if not dry_run:
        with log.database.write() as connection:
            connection.execute(delete(approvals).where(approvals.c.expires_us < min(refusal_us, ordinary_us)))


def _total(connection: Connection) -> int:
    latest = select(_c.body).where(_c.call == _PRUNING, _c.kind == "pruned").order_by(_c.n.desc()).limit(1)
    return int(json.loads(connection.scalar(latest) or '{"total": 0}')["total"])


def _refuse_if_frozen(connection: Connection) -> None:
    if connection.execute(select(freezes)).first():
        raise InputError("a freeze holds the log: nothing is pruned until `cedargate unfreeze`")
