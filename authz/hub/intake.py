"""Taking in what a machine sends. Each record is kept once, and the hub's copy is never changed.

Records that do not fit the chain are kept too, as evidence, and the machine is flagged for good.
"""

from collections.abc import Iterator, Sequence
from operator import attrgetter
from typing import Any

from sqlalchemy import Connection, bindparam, insert, select, update

from authz.clock import now_us
from authz.errors import InputError
from authz.hub import inbox, publishing
from authz.hub.certificates import HUB
from authz.hub.core import Hub
from authz.hub.outbox import MAX_APPROVALS, MAX_RECORDS
from authz.hub.roster import Member
from authz.store import chain
from authz.store.chain import Checkpoint, Link, Verifier
from authz.store.hub_tables import members
from authz.store.log import Entry, last_link
from authz.store.projects import parsed_layers
from authz.store.tables import checkpoints, freezes, policies, records
from authz.v1 import hub_pb2 as pb

Row = dict[str, Any]

MAX_REPORT_BYTES = 1 << 20
_HEARTBEAT_US = 30_000_000
_FIELDS = [field.name for field in pb.StoredRecord.DESCRIPTOR.fields]
_VALUES = attrgetter(*_FIELDS)
_MEMBER = select(members).where(members.c.id == bindparam("machine"))
_ADVANCE = update(members).where(members.c.id == bindparam("machine"))
_FROZEN, _SIGN = select(freezes.c.session), insert(checkpoints)


def sync(hub: Hub, member: Member, request: pb.SyncRequest) -> tuple[pb.SyncResponse, list[Row]]:
    """The answer, and the records that were new. The answer leaves only once they are committed."""
    report = request.report.SerializeToString(deterministic=True) if request.HasField("report") else member.report
    if len(request.records) > MAX_RECORDS or len(request.approvals) > MAX_APPROVALS or len(report) > MAX_REPORT_BYTES:
        raise InputError(f"one exchange holds at most {MAX_RECORDS} records, {MAX_APPROVALS} approvals and a report")
    signed = Checkpoint(member.id, request.checkpoint.seq, request.checkpoint.hash, request.checkpoint.signature)
    settled = request.after == request.head == member.seq and (signed.hash == member.hash or member.alarm)
    news = request.records or request.approvals or report != member.report or member.unsent
    stored, alarm, fresh = member.seq, member.alarm, list[Row]()
    if news or not settled or now_us() - member.seen_us > _HEARTBEAT_US:
        stored, alarm, fresh = _take(hub, member, request, signed, report)
    with hub.database.read() as connection:
        given = orders(connection, member.group, member, request.seen_bundle)
    return pb.SyncResponse(stored=stored, alarm=alarm, orders=given), fresh


def _take(
    hub: Hub, member: Member, request: pb.SyncRequest, signed: Checkpoint, report: bytes
) -> tuple[int, str, list[Row]]:
    rows = [_row(member.id, record) for record in request.records]
    doubts = list(_own_faults(rows, signed, Verifier(member.id, member.checkpoint_key)))
    with hub.database.write() as connection:
        member = connection.execute(_MEMBER, {"machine": member.id}).one()
        head, fresh = Link(member.seq, member.hash), []
        # A machine that is further on than the hub is only told where to start.
        if request.after <= head.seq:
            fresh = [row for row in rows if row["seq"] > head.seq]
            doubts += _misfits(connection, request, head, rows, signed)
        if fresh:
            hub.insert_records(fresh)
            if head.seq < signed.seq <= fresh[-1]["seq"]:
                connection.execute(_SIGN, signed._asdict())
            head = Link(fresh[-1]["seq"], fresh[-1]["hash"])
        _keep_policies(connection, dict(request.policies))
        waiting = request.approvals if member.expires_us else ()
        events = [("rejection-overridden", one) for one in inbox.mirror(connection, member.id, member.name, waiting)]
        if doubts and not member.alarm:
            events.append(("history-alarm", {"member": member.id, "summary": f"{member.name}: {doubts[0]}"}))
        if events:
            entry = Entry(connection, HUB, last_link(connection, HUB))
            for kind, fields in events:
                entry.append(kind, fields)
            hub.commit(entry)
        alarm = member.alarm or next(iter(doubts), "")
        seen = {"seen_us": now_us(), "unsent": max(request.head - head.seq, 0), "report": report, "alarm": alarm}
        connection.execute(_ADVANCE, {"machine": member.id} | head._asdict() | seen)
    return head.seq, alarm, fresh


def orders(connection: Connection, group: str, member: Member = None, seen_bundle: str = "") -> pb.Orders:
    return pb.Orders(
        bundle=publishing.offer(connection, group, member, seen_bundle),
        frozen=connection.scalars(_FROZEN),
        answers=inbox.answers(connection, member.id) if member else (),
    )


def _row(machine: str, record: pb.StoredRecord) -> Row:
    row = dict(zip(_FIELDS, _VALUES(record), strict=True), machine=machine)
    return row if record.kind else row | {"salt": None, "body": None}


def _own_faults(rows: Sequence[Row], signed: Checkpoint, verifier: Verifier) -> Iterator[str]:
    """What can be checked before the lock is taken."""
    last = 0
    for row in rows:
        if row["seq"] <= last:
            raise InputError("the records are not in order")
        last = row["seq"]
        if row["kind"] and chain.digest(chain.preface(row["salt"], row), row["body"]) != row["digest"]:
            yield f"record {last} was edited"
        elif row["kind"] == "anchor-lost":
            yield f"the machine lost its latest checkpoint before record {last}, so its log may have been cut there"
    if signed.seq and not verifier.signed(signed):
        yield f"the checkpoint at record {signed.seq} is not signed by this machine"


def _misfits(
    connection: Connection, request: pb.SyncRequest, head: Link, rows: Sequence[Row], signed: Checkpoint
) -> Iterator[str]:
    """Where the machine's history is not the hub's. A request that comes late, or twice, is none."""
    if request.head < request.after:
        yield f"the log was cut short: it ends at record {request.head}, and the hub has {request.after}"
    if not rows and request.head > head.seq:
        yield f"records {head.seq + 1} to {request.head} are missing"
    known = {head.seq: head.hash}
    claims = [Link(row["seq"], row["hash"]) for row in rows if row["seq"] <= head.seq][-1:]
    for row in (row for row in rows if row["seq"] > head.seq):
        if row["seq"] != head.seq + 1:
            yield f"records {head.seq + 1} to {row['seq'] - 1} are missing"
        elif chain.link_hash(signed.machine, row["seq"], head.hash, row["digest"]) != row["hash"]:
            yield f"the log was rewritten: record {row['seq']} does not follow the one that the hub has"
        head = Link(row["seq"], row["hash"])
        known[head.seq] = head.hash
    for seq, link in [*claims, Link(signed.seq, signed.hash)] if signed.seq else claims:
        stored = select(records.c.hash).where(records.c.machine == signed.machine, records.c.seq == seq)
        if (known.get(seq) or connection.scalar(stored)) != link:
            yield f"the log was rewritten: record {seq} is not the one that the hub has"


def _keep_policies(connection: Connection, offered: dict[str, str]) -> None:
    if offered:
        known = set(connection.scalars(select(policies.c.version).where(policies.c.version.in_(offered))))
        for version in offered.keys() - known:
            # One that cannot be read must not keep out another machine's copy.
            if parsed_layers(offered[version]):
                connection.execute(insert(policies), {"version": version, "files": offered[version]})
