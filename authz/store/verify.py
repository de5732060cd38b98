"""Checking that the log is as it was written."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import func, select

from authz.store import chain
from authz.store.chain import Checkpoint, Link
from authz.store.log import Log
from authz.store.tables import checkpoints, records

MAX_PROBLEMS = 100
_BATCH = 2000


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
    """The same report again and again, as it fills. Records that are written meanwhile may be left out."""
    signer, head, anchor = log.signer, log.head, log.signer.anchor()
    with log.database.read() as connection:
        signed = [Checkpoint(*row) for row in connection.execute(select(checkpoints))]
        total, last = connection.execute(select(func.count(), func.max(records.c.n))).one()
        report, hashes = Report(total), {head.seq: {head.hash}}
        if signed and not anchor:
            report.note(f"`{signer.anchor_path}` is missing or not signed by this machine")
        valid = set()
        for checkpoint in [*signed, *([anchor] if anchor else [])]:
            if signer.signed(checkpoint):
                valid.add(checkpoint.seq)
                hashes.setdefault(checkpoint.seq, set()).add(checkpoint.hash)
            else:
                report.note(f"the checkpoint at record {checkpoint.seq} is not signed by this machine")
        before = Link()
        rows = select(records).where(records.c.n <= (last or 0)).order_by(records.c.n)
        for batch in connection.execute(rows.execution_options(yield_per=_BATCH)).mappings().partitions():
            for row in batch:
                if problem := _fault(dict(row), before, signer.machine, hashes):
                    report.note(problem)
                elif row["seq"] in valid and not report.problems:
                    report.signed_through = row["seq"]
                before = Link(row["seq"] if isinstance(row["seq"], int) else before.seq + 1, row["hash"])
            report.checked += len(batch)
            yield report
    if before.seq < max(hashes):
        report.note(f"the log is cut short: it ends at record {before.seq}, and once reached {max(hashes)}")
    yield report


def _fault(row: Mapping[str, Any], before: Link, machine: str, hashes: dict[int, set[str]]) -> str:  # noqa: PLR0911
    seq, expected = row["seq"], before.seq + 1
    name = f"record {seq} ({row['id']})"
    if isinstance(seq, int) and seq > expected:
        missing = f"record {expected} is" if seq == expected + 1 else f"records {expected} to {seq - 1} are"
        return f"{missing} missing or out of order"
    if seq != expected:
        return f"{name} is out of order"
    if row["machine"] != machine or not _matches_body(row):
        return f"{name} was edited"
    if chain.link_hash(machine, seq, before.hash, row["digest"]) != row["hash"]:
        return f"{name} does not follow from the one before: one of them was edited or moved"
    if hashes.get(seq, {row["hash"]}) != {row["hash"]}:
        return f"{name} is not the one that was signed: the log was rewritten up to here"
    if row["kind"] == "anchor-lost":
        return f"the latest checkpoint was lost before {name}, so the log may have been cut there"
    return ""


def _matches_body(row: Mapping[str, Any]) -> bool:
    if chain.digest(row["salt"], row["body"]) != row["digest"]:
        return False
    try:
        return chain.columns(json.loads(row["body"])).items() <= row.items()
    except (ValueError, KeyError, TypeError, AttributeError):
        return False
