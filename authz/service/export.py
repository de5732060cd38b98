"""Making an export. It selects by the columns that the chain covers, never by the search index."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, Protocol

from google.protobuf.json_format import MessageToDict
from sqlalchemy import Select, func, or_, select

from authz.clock import now_us
from authz.errors import InputError
from authz.service import approvals
from authz.service.gate import Gate
from authz.store import chain, sealed
from authz.store.database import Database
from authz.store.projects import stored_layers
from authz.store.tables import records
from authz.store.verify import PREFACE, verify
from authz.text import timestamp
from authz.v1.admin_pb2 import ExportLogRequest, ExportLogResponse
from authz.v1.ledger_pb2 import ChangeFilter, ListChangesRequest, ListChangesResponse

_BATCH = 250
# Inside a JSON string a quote is escaped, so an agent's text cannot pass for one of these.
REFERENCE = re.compile(r'"(policy_version|approval)":"([0-9a-f]+)"')
_c = records.c


class Ledger(Protocol):
    def ListChanges(self, request: ListChangesRequest) -> Iterator[ListChangesResponse]: ...  # noqa: N802 - an RPC


def export(gate: Gate, ledger: Ledger, wanted: ExportLogRequest) -> Iterator[ExportLogResponse]:
    """The chain is walked first, so that the seal never vouches for a record that was tampered with."""
    log, seal, problems = gate.log, sealed.Seal(), list[str]()
    if not wanted.unsigned:
        log.checkpoint()
        for report in verify(log):
            problems = report.problems
            yield ExportLogResponse(done=report.checked, total=report.total)
    header = {
        "version": sealed.VERSION,
        "machine": log.signer.machine,
        "public_key": log.signer.public_key,
        "created": timestamp(now_us()),
        "selection": MessageToDict(wanted, preserving_proto_field_name=True),
        "problems": problems,
    }
    seal.add((text := sealed.line("header", header)).encode())
    yield ExportLogResponse(text=text)
    total = 0
    for piece in pieces(log.database, wanted):
        seal.add(piece.text.encode())
        total = piece.total
        yield piece
    if wanted.session and not wanted.unsigned:
        changes = ChangeFilter(
            session=wanted.session, workspace=wanted.workspace, since_us=wanted.since_us, until_us=wanted.until_us
        )
        for change in ledger.ListChanges(ListChangesRequest(filter=changes, diffs=True)):
            seal.add((text := sealed.line("change", json.loads(change.record))).encode())
            yield ExportLogResponse(text=text, done=total, total=total)
    if not wanted.unsigned:
        yield ExportLogResponse(text=seal.line(log.signer))


def pieces(database: Database, wanted: ExportLogRequest) -> Iterator[ExportLogResponse]:
    """The selected records, with the policies and approvals that they name."""
    seen: set[tuple[str, str]] = set()
    with database.read() as connection:
        total = connection.scalar(select(func.max(_c.n))) or 0
    for batch in database.batches(_selected(wanted).where(_c.n <= total), _c.n, _BATCH):
        yield ExportLogResponse(text="".join(_lines(database, batch, seen)), done=batch[-1].n, total=total)


def _selected(wanted: ExportLogRequest) -> Select[*tuple[Any, ...]]:
    earlier, decision = records.alias(), records.alias()
    query = select(_c.n, _c.seq, func.coalesce(earlier.c.hash, ""), _c.hash, PREFACE, _c.body, _c.digest)
    query = query.outerjoin(earlier, (earlier.c.machine == _c.machine) & (earlier.c.seq == _c.seq - 1))
    for name in ("session", "workspace"):
        if value := getattr(wanted, name):
            its_decision = select(decision.c.n).where(decision.c.id == _c.call, decision.c[name] == value).exists()
            query = query.where(or_(_c[name] == value, (_c.kind == "outcome") & its_decision))
    if wanted.since_us:
        query = query.where(_c.time_us >= wanted.since_us)
    return query.where(_c.time_us < wanted.until_us) if wanted.until_us else query


def _lines(database: Database, rows: Sequence[Any], seen: set[tuple[str, str]]) -> Iterator[str]:
    """A policy or an approval comes once, ahead of the first record that names it."""
    for _, seq, previous, link, preface, body, digest in rows:
        if body is None:
            yield sealed.line("pruned", {"seq": seq, "previous": previous, "hash": link, "digest": digest})
        elif chain.digest(preface, body) != digest:
            yield sealed.line("damaged", {"seq": str(seq), "body": str(body)})
        else:
            for reference in [found for found in REFERENCE.findall(body) if found not in seen]:
                seen.add(reference)
                with suppress(InputError):
                    yield _referred(database, *reference)
            yield sealed.record_line(seq, previous, link, preface, body)


def _referred(database: Database, kind: str, name: str) -> str:
    if kind == "policy_version":
        return sealed.line("policy", {"version": name, "layers": stored_layers(database, name)})
    with database.read() as connection:
        return sealed.line("approval", approvals.announced(approvals.listed(connection, name)[0]))
