"""Checking that the log is as it was written, in one pass and in constant memory."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import reduce
from typing import Any

from sqlalchemy import Column, ColumnElement, Text, cast, func, select

from authz.store import chain
from authz.store.chain import Checkpoint, Link, Verifier
from authz.store.database import Database
from authz.store.log import Log
from authz.store.tables import checkpoints, records

MAX_PROBLEMS = 100
_BATCH = 2000

_c, _s = records.c, checkpoints.c
_parts: list[ColumnElement[str]] = [cast(_c[name], Text) for name in ("salt", *chain.COLUMNS)]
PREFACE = reduce(lambda text, part: text + "\n" + part, _parts)
_CHECKED = _c.seq, _c.kind, _c.machine, PREFACE, _c.body, _c.digest, _c.hash, _s.hash
_VOUCHED = records.outerjoin(checkpoints, (_s.machine == _c.machine) & (_s.seq == _c.seq))


@dataclass
class Report:
    total: int
    checked: int = 0
    signed_through: int = 0
    problems: list[str] = field(default_factory=list)

    def note(self, problem: str) -> None:
        if len(self.problems) < MAX_PROBLEMS:
            self.problems.append(problem)


def verify(log: Log) -> Iterator[Report]:
    """The same report again and again, as it fills.

    The last signature covers all before it, so an earlier one is checked only where its hash disagrees.
    """
    signer, head, anchor = log.signer, log.head, log.signer.anchor()
    with log.database.read() as connection:
        latest = [Checkpoint(*row) for row in connection.execute(select(checkpoints).order_by(_s.seq.desc()).limit(1))]
        walk = _Walk(Report(connection.scalar(select(func.max(_c.n))) or 0), signer, head)
    if latest and not anchor:
        walk.report.note(f"`{signer.anchor_path}` is missing or not signed by this machine")
    for checkpoint in [*latest, *([anchor] if anchor else [])]:
        walk.trust(checkpoint)
    yield from _walked(log.database, walk, _c.n)


def verify_among(database: Database, verifier: Verifier, head: Link) -> Iterator[Report]:
    """As `verify`, for one chain in a store that holds many. `head` is how far it is known to have got."""
    walk = _Walk(Report(head.seq), verifier, head)
    latest = select(checkpoints).where(_s.machine == verifier.machine).order_by(_s.seq.desc()).limit(1)
    with database.read() as connection:
        for row in connection.execute(latest):
            walk.trust(Checkpoint(*row))
    yield from _walked(database, walk, _c.seq, _c.machine == verifier.machine)


def _walked(database: Database, walk: "_Walk", position: Column[int], *scope: ColumnElement[bool]) -> Iterator[Report]:
    rows = select(position.label("position"), *_CHECKED).select_from(_VOUCHED).where(*scope)
    for batch in database.batches(rows, position, _BATCH):
        if (disputed := walk.through(batch)) and len(walk.report.problems) < MAX_PROBLEMS:
            signed = select(checkpoints).where(_s.machine == batch[0].machine, _s.seq.in_(disputed))
            with database.read() as connection:
                for found in connection.execute(signed.order_by(_s.seq)):
                    walk.dispute(Checkpoint(*found))
        yield walk.report
    walk.finish()
    yield walk.report


class _Walk:
    def __init__(self, report: Report, signer: Verifier, head: Link) -> None:
        self.report, self._signer = report, signer
        self._hashes, self._signed = {head.seq: {head.hash}}, set[int]()
        self._before = Link()
        self._bodiless = self._last_bodiless = self._pruned = 0

    def trust(self, checkpoint: Checkpoint) -> None:
        if self._signer.signed(checkpoint):
            self._signed.add(checkpoint.seq)
            self._hashes.setdefault(checkpoint.seq, set()).add(checkpoint.hash)
        else:
            self.report.note(f"the checkpoint at record {checkpoint.seq} is not signed by this machine")

    def dispute(self, checkpoint: Checkpoint) -> None:
        signed = self._signer.signed(checkpoint)
        forged = f"the checkpoint at record {checkpoint.seq} is not signed by this machine"
        self.report.note(_rewritten(checkpoint.seq) if signed else forged)

    def through(self, rows: Sequence[Any]) -> list[int]:
        """Returns the records whose checkpoint has another hash."""
        ours, (last, previous), disputed = self._signer.machine, self._before, []
        for _, seq, kind, machine, preface, body, digest, link, vouched in rows:
            if seq != last + 1:
                self.report.note(_misplaced(seq, last + 1))
            elif machine != ours or (chain.digest(preface, body) != digest if kind else body is not None):
                self.report.note(f"{_named(seq, preface)} was edited")
            elif chain.link_hash(ours, seq, previous, digest) != link:
                self.report.note(f"{_named(seq, preface)} does not follow the one before: one was edited or moved")
            elif seq in self._hashes:
                self._reach(seq, link)
            elif vouched is not None and vouched != link:
                disputed.append(seq)
            if kind != "decision":
                self._account(seq, kind, body)
            last, previous = seq if isinstance(seq, int) else last + 1, link
        self._before = Link(last, previous)
        self.report.checked += len(rows)
        return disputed

    def finish(self) -> None:
        self.report.total = self.report.checked
        if (extra := self._bodiless - self._pruned) > 0:
            self.report.note(
                f"the log was edited: {extra} records up to {self._last_bodiless} lost their body, and not by pruning"
            )
        if self._before.seq < (furthest := max(self._hashes)):
            self.report.note(f"the log is cut short: it ends at record {self._before.seq}, and once reached {furthest}")

    def _reach(self, seq: int, link: str) -> None:
        if self._hashes[seq] != {link}:
            self.report.note(_rewritten(seq))
        elif seq in self._signed and not self.report.problems:
            self.report.signed_through = seq

    def _account(self, seq: int, kind: str, body: str) -> None:
        """Each pruning records how many bodies are gone in all, so that no other can go unnoticed."""
        if not kind:
            self._bodiless, self._last_bodiless = self._bodiless + 1, seq
        elif kind == "pruned":
            with suppress(ValueError, TypeError, KeyError):
                self._pruned = int(json.loads(body)["total"])
        elif kind == "anchor-lost":
            self.report.note(f"the latest checkpoint was lost before record {seq}, so the log may have been cut there")


def _named(seq: int, preface: str | None) -> str:
    return f"record {seq} ({preface.splitlines()[1]})" if preface else f"record {seq}"


def _rewritten(seq: int) -> str:
    return f"record {seq} is not the one that was signed: the log was rewritten up to here"


def _misplaced(seq: object, expected: int) -> str:
    if not isinstance(seq, int) or seq < expected:
        return f"record {seq} is out of order"
    missing = f"record {expected} is" if seq == expected + 1 else f"records {expected} to {seq - 1} are"
    return f"{missing} missing or out of order"
