"""The hub's RPCs, for one caller that Cedar has let in. Those about the log are the ones that a machine serves."""

import json
from collections.abc import Iterator
from datetime import datetime
from functools import cache
from importlib.metadata import version
from itertools import islice

from pydantic import BaseModel
from sqlalchemy import func, select

from authz.errors import InputError, ServiceError
from authz.hub import changes, inbox, intake, publishing, revoking, roster
from authz.hub.access import Access
from authz.hub.certificates import HUB
from authz.hub.commons import CommonDesk, shared_facts
from authz.hub.core import Hub
from authz.hub.metrics import Metrics
from authz.hub.roster import Caller
from authz.service import approvals
from authz.service.auditing import Reading
from authz.service.export import pieces
from authz.service.wording import safe
from authz.store import search
from authz.store.chain import Body, Link, Verifier
from authz.store.freezes import Freezes
from authz.store.hub_tables import members
from authz.store.log import last_link
from authz.store.tables import records
from authz.store.verify import MAX_PROBLEMS, verify_among
from authz.text import label, one_line
from authz.v1 import admin_pb2 as admin
from authz.v1 import hub_pb2 as pb
from authz.v1 import ledger_pb2 as ledger
from authz.work.commands import carry_out
from authz.work.desk import RefusedError

_m = members.c


class _Rule(BaseModel):
    id: str


class _Operation(BaseModel):
    kind: str
    target: str


class _Listable(BaseModel):
    """What a listing relies on. One machine's malformed record must not break it for the whole fleet."""

    id: str
    kind: str
    time: str
    verdict: str = ""
    host: str = ""
    user: str = ""
    session: str = ""
    workspace: str = ""
    failure: str = ""
    summary: str = ""
    approval: str = ""
    approver: str = ""
    policy_version: str = ""
    rules: list[_Rule] = []
    observed_rules: list[_Rule] = []
    operations: list[_Operation] = []


class Desk(Reading):
    # ruff: noqa: N802

    def __init__(self, hub: Hub, access: Access, metrics: Metrics, caller: Caller) -> None:
        self._hub, self._access, self._metrics, self._caller = hub, access, metrics, caller
        self._database, self._home = hub.database, hub.places.home
        self._name = cache(self._look_up)

    def Enrol(self, request: pb.EnrolRequest) -> pb.EnrolResponse:
        invitation, given = self._caller.row, None
        if invitation.role == "machine":
            with self._database.read() as connection:
                given = intake.orders(connection, invitation.group)
        answer = roster.enrol(self._hub, invitation.credential, request)
        answer.MergeFrom(pb.EnrolResponse(orders=given))
        return answer

    def Sync(self, request: pb.SyncRequest) -> pb.SyncResponse:
        answer, fresh = intake.sync(self._hub, self._caller.row, request)
        self._metrics.took(fresh)
        if request.wants_shared:
            with self._database.read() as connection:
                answer.shared.CopyFrom(shared_facts(connection))
        return answer

    def Spend(self, request: pb.SpendRequest) -> pb.SpendResponse:
        answer, desk = (
            pb.SpendResponse(),
            CommonDesk(self._hub, self._access, self._caller, one_line(request.holder[:300])),
        )
        try:
            answer.result = carry_out(desk, request.command)
        except RefusedError as refusal:
            answer.refusal = safe(str(refusal), 1000)
        with self._database.read() as connection:
            answer.shared.CopyFrom(shared_facts(connection))
        return answer

    def Direct(self, request: admin.DirectRequest) -> admin.DirectResponse:
        return admin.DirectResponse(
            result=carry_out(CommonDesk(self._hub, self._access, self._caller), request.command)
        )

    def Invite(self, request: pb.InviteRequest) -> pb.InviteResponse:
        return roster.invite(self._hub, self._caller.user, request)

    def Revoke(self, request: pb.RevokeRequest) -> pb.RevokeResponse:
        revoking.revoke(self._hub, self._caller.user, label(request.name))
        return pb.RevokeResponse()

    def SetGroup(self, request: pb.SetGroupRequest) -> pb.SetGroupResponse:
        publishing.set_group(self._hub, self._caller.user, label(request.name), request.group)
        return pb.SetGroupResponse()

    def Publish(self, request: pb.PublishRequest) -> pb.PublishResponse:
        return pb.PublishResponse(version=publishing.publish(self._hub, self._caller.user, request))

    def ListMembers(self, request: pb.ListMembersRequest) -> pb.ListMembersResponse:
        with self._database.read() as connection:
            found = publishing.survey(connection, request.silent_seconds, everything=request.all)
            return pb.ListMembersResponse(members=map(json.dumps, found))

    def GetStatus(self, _request: admin.GetStatusRequest) -> admin.GetStatusResponse:
        with self._database.read() as connection:
            head = connection.scalar(select(func.max(records.c.n)))
        frozen = sorted(Freezes(self._hub, "").sessions)
        return admin.GetStatusResponse(version=version("cedargate"), records=head, frozen=frozen)

    def ListRecords(self, request: admin.ListRecordsRequest) -> admin.ListRecordsResponse:
        request.filter.machine = self._chain(request.filter.machine)
        return super().ListRecords(request)

    def CountRecords(self, request: admin.CountRecordsRequest) -> admin.CountRecordsResponse:
        request.filter.machine = self._chain(request.filter.machine)
        answer = super().CountRecords(request)
        if request.by == "machine":
            counts = dict(answer.counts)
            answer.counts.clear()
            for chain, count in counts.items():
                answer.counts[self._name(chain)] += count
        return answer

    def ExportLog(self, request: admin.ExportLogRequest) -> Iterator[admin.ExportLogResponse]:
        if not request.unsigned:
            raise InputError("a signed export is of one chain, and is made on its machine")
        return pieces(self._database, request)

    def VerifyLog(self, _request: admin.VerifyLogRequest) -> Iterator[admin.VerifyLogResponse]:
        """Every machine's chain, and the hub's own. `signed_through` is the sum of theirs."""
        with self._database.read() as connection:
            chains: list[tuple[Verifier, Link, str]] = [(self._hub.authority.log_key, last_link(connection, HUB), "")]
            machines = connection.execute(select(members).where(_m.role == "machine").order_by(_m.name))
            chains += [(Verifier(row.id, row.checkpoint_key), Link(row.seq, row.hash), row.alarm) for row in machines]
        found = admin.VerifyLogResponse(total=sum(head.seq for _, head, _ in chains))
        for verifier, head, alarm in chains:
            for report in verify_among(self._database, verifier, head):
                yield admin.VerifyLogResponse(checked=found.checked + report.checked, total=found.total)
            found.checked += report.checked
            found.signed_through += report.signed_through
            name = self._name(verifier.machine)
            found.problems.extend(f"{name}: {problem}" for problem in report.problems or filter(None, [alarm]))
            del found.problems[MAX_PROBLEMS:]
        found.done = True
        yield found

    def ListChanges(self, request: ledger.ListChangesRequest) -> Iterator[ledger.ListChangesResponse]:
        for change in islice(
            changes.find(self._database, request.filter, self._name, self._record), request.limit or None
        ):
            yield ledger.ListChangesResponse(record=json.dumps(change))

    def Freeze(self, request: admin.FreezeRequest) -> admin.FreezeResponse:
        if request.lift and not self._access.allows(self._caller.name, self._caller.role, "Unfreeze"):
            raise ServiceError(self._caller.denial("Unfreeze"))
        freezes = Freezes(self._hub, self._caller.user)
        freezes.set(label(request.session), safe(request.reason), lift=request.lift)
        return admin.FreezeResponse(frozen=sorted(freezes.sessions))

    def ListApprovals(self, request: admin.ListApprovalsRequest) -> Iterator[admin.ListApprovalsResponse]:
        with self._database.read() as connection:
            key = request.id and inbox.resolved(connection, label(request.id))
            found = approvals.listed(connection, key, everything=request.all)
        trusted = self._access.allows(self._caller.name, self._caller.role, "ReadApprovalText")
        for approval in found:
            shown = approval if trusted else approvals.announced(approval) | {"command": "", "detail": ""}
            yield admin.ListApprovalsResponse(approval=json.dumps(shown))

    def AnswerApproval(self, request: admin.AnswerApprovalRequest) -> admin.AnswerApprovalResponse:
        """Roles are those of the machine's bundle. The machine then asks its whole policy again."""
        with self._database.read() as connection:
            key = inbox.resolved(connection, label(request.id))
            group = connection.scalar(select(_m.group).where(_m.id == key.rpartition("@")[2]))
            approver = approvals.human(publishing.policy_for(connection, group or ""), self._caller.user)
        with self._hub.entry() as entry:
            answered = approvals.answer(entry, key, approver, request.seconds, approve=request.approve)
        return admin.AnswerApprovalResponse(approval=json.dumps(answered))

    def _look_up(self, chain: str) -> str:
        with self._database.read() as connection:
            return str(connection.scalar(select(_m.name).where(_m.id == chain)) or chain)

    def _chain(self, machine: str) -> str:
        """From a name or an id. Of two machines that have had one name, the one that was heard from last."""
        if machine in {"", HUB}:
            return machine
        named = select(_m.id).where(_m.role == "machine", (_m.name == label(machine)) | (_m.id == label(machine)))
        with self._database.read() as connection:
            if chain := connection.scalar(named.order_by(_m.seen_us.desc())):
                return str(chain)
        raise InputError(f"no machine is named `{machine}`: `cedargate hub members --all` lists them")

    def _record(self, prefix: str) -> Body:
        """Machines choose their records' ids, so two may have the same. `ID@MACHINE` then picks one."""
        start, _, machine = label(prefix).partition("@")
        among = [records.c.machine == self._chain(machine)] if machine else []
        with self._database.read() as connection:
            found = list(changes.distinct(search.where(connection, search.starting(start), *among)))
        if len({record["id"] for record in found}) > 1:
            raise InputError(f"several ids start with `{start}`")
        if len(chains := {record["machine"] for record in found}) > 1:
            choices = ", ".join(sorted(f"{start}@{self._name(chain)}" for chain in chains))
            raise InputError(f"several machines have a record `{start}`: give one of {choices}")
        if not found:
            raise InputError(f"there is no record `{label(prefix)}`")
        return found[-1]

    def _shown(self, body: Body) -> Body:
        if body["machine"] == HUB:
            return body | {"machine_name": HUB}
        try:
            datetime.fromisoformat(_Listable.model_validate(body).time).astimezone()
        except (ValueError, OverflowError):
            body = {key: label(str(body[key])) for key in ("id", "kind", "machine", "seq", "hash")} | {"damaged": True}
        if body.get("approval"):
            body["approval"] = inbox.fleet_id(body["approval"], body["machine"])
        return body | {"machine_name": self._name(body["machine"])}
