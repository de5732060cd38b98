"""What a machine has for its hub. The log is the outbox, and the hub's own last link is the cursor."""

from collections.abc import Callable

from sqlalchemy import Connection, select

from authz.service.export import REFERENCE
from authz.store.chain import Body
from authz.store.log import Log, last_link
from authz.store.tables import approvals, checkpoints, policies, records
from authz.v1.hub_pb2 import SignedLink, StoredApproval, StoredRecord, SyncRequest

MAX_RECORDS = 1000
MAX_APPROVALS = 100

Changes = Callable[[int], list[tuple[int, Body]]]
"""The ledger's next few records after a position, each with its own."""

_BATCH_BYTES = 2 << 20
_c, _s, _a = records.c, checkpoints.c, approvals.c
_RECORDS = select(*(_c[field.name] for field in StoredRecord.DESCRIPTOR.fields)).order_by(_c.seq).limit(MAX_RECORDS)
_APPROVALS = select(*(_a[field.name] for field in StoredApproval.DESCRIPTOR.fields))


class Outbox:
    def __init__(self, log: Log, changes: Changes) -> None:
        self._log, self._changes = log, changes
        log.delivered = 0
        # A guess, which the hub's first answer corrects.
        self._after, self._copied = log.head.seq, 0
        self._policies: set[str] = set()
        self._states: dict[str, str] = {}

    def copy_changes(self) -> None:
        """Put the ledger's new records into the chain, so that they travel and are checked as any other does."""
        while found := self._changes(self._copied):
            with self._log.entry() as entry:
                known = set(entry.connection.scalars(select(_c.id).where(_c.id.in_([one["id"] for _, one in found]))))
                for change in (one for _, one in found if one["id"] not in known):
                    about = {key: change[key] for key in ("time", "session", "workspace", "decision") if key in change}
                    entry.append("change", about | {"change": change}, change["id"])
            self._copied = found[-1][0]

    def request(self) -> SyncRequest:
        """Only what is signed, and so on disk: a power cut must not take back a record that the hub has."""
        self._log.checkpoint()
        machine = self._log.signer.machine
        with self._log.database.read() as connection:
            head = last_link(connection, machine, checkpoints).seq
            request, length = SyncRequest(after=self._after, head=head), 0
            unsent = _RECORDS.where(_c.machine == machine, _c.seq > self._after, _c.seq <= head)
            with connection.execute(unsent) as rows:
                for row in rows:
                    request.records.add(**row._asdict())
                    if (length := length + len(row.body or "")) > _BATCH_BYTES:
                        break
            reach = request.records[-1].seq if request.records else self._after
            signed = select(_s.seq, _s.hash, _s.signature).where(_s.machine == machine, _s.seq <= reach)
            for row in connection.execute(signed.order_by(_s.seq.desc()).limit(1)):
                request.checkpoint.CopyFrom(SignedLink(**row._asdict()))
            self._add_policies(connection, request)
            self._add_approvals(connection, request)
        return request

    def acknowledge(self, request: SyncRequest, stored: int, *, intact: bool) -> bool:
        """Whether there is more to send. Once the hub has a doubt, the machine's own copy is evidence, and stays."""
        if stored < request.after:
            # The guess was wrong, or the hub was restored from a backup.
            self._policies, self._states = set(), {}
        else:
            self._policies.update(request.policies)
            self._states |= {approval.id: approval.state for approval in request.approvals}
        self._after, self._log.delivered = stored, stored if intact and stored <= request.head else 0
        # What was logged meanwhile waits for the next round, or a busy machine would never pause.
        caught_up = stored == request.after or request.after < stored == request.head
        return not caught_up or bool(request.approvals)

    def _add_policies(self, connection: Connection, request: SyncRequest) -> None:
        named = {name for record in request.records for _, name in REFERENCE.findall(record.body)}
        for version, files in connection.execute(
            select(policies).where(policies.c.version.in_(named - self._policies))
        ):
            request.policies[version] = files

    def _add_approvals(self, connection: Connection, request: SyncRequest) -> None:
        states = connection.execute(select(_a.id, _a.state).order_by(_a.created_us.desc()))
        changed = [name for name, state in states if self._states.get(name) != state][:MAX_APPROVALS]
        for row in connection.execute(_APPROVALS.where(_a.id.in_(changed))).all():
            request.approvals.add(**row._asdict())
            if request.ByteSize() > 2 * _BATCH_BYTES:
                break
