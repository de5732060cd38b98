"""The RPCs with which owners and auditors read the record and act on it."""

import json
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache

from authz.clock import now_us
from authz.errors import CedargateError, InputError
from authz.loading import past_policy
from authz.policy.compile import Policy
from authz.service import approvals, record, upkeep
from authz.service.explain import deciding_rules, explain
from authz.service.export import Ledger, export
from authz.service.gate import Gate
from authz.service.judge import Case, Sitting
from authz.service.wording import safe
from authz.store import search
from authz.store.chain import Body
from authz.store.database import Database
from authz.store.projects import stored_layers
from authz.store.retention import prune
from authz.store.verify import verify
from authz.text import label, one_line, timestamp
from authz.v1 import admin_pb2 as admin
from authz.v1.authz_pb2 import Call


class Reading:
    """The RPCs that need only a store, a machine's or the hub's. One method for each, under the RPC's name."""

    # ruff: noqa: N802

    _database: Database
    _home: str

    def ListRecords(self, request: admin.ListRecordsRequest) -> admin.ListRecordsResponse:
        found = search.page(self._database, request.filter, request.page_size, request.page, request.after)
        return admin.ListRecordsResponse(
            records=map(json.dumps, map(self._shown, found.records)), next_page=found.next_page, head=found.head
        )

    def CountRecords(self, request: admin.CountRecordsRequest) -> admin.CountRecordsResponse:
        counts, total = search.count(self._database, request.filter, request.by)
        return admin.CountRecordsResponse(counts=dict(counts.most_common(request.limit or None)), total=total)

    def GetRecord(self, request: admin.GetRecordRequest) -> admin.GetRecordResponse:
        found = self._shown(self._record(request.id))
        with self._database.read() as connection:
            joined: Body = {"rules": deciding_rules(found, self._policy_of(found)), "approval": None}
            with suppress(InputError):
                joined["approval"] = approvals.announced(approvals.listed(connection, found.get("approval", "?"))[0])
        return admin.GetRecordResponse(record=json.dumps(found), joined=json.dumps(joined))

    def Explain(self, request: admin.ExplainRequest) -> admin.ExplainResponse:
        if request.id:
            body = self._shown(self._record(request.id))
            if "accesses" not in body:
                raise InputError(f"record `{request.id}` is not a decision, or is damaged")
            policy = self._policy_of(body)
        else:
            body, policy = self._supposed(request)
        return admin.ExplainResponse(explanation=json.dumps(explain(body, policy, self._home)))

    def _record(self, prefix: str) -> Body:
        with self._database.read() as connection:
            return search.by_id(connection, prefix)

    def _shown(self, body: Body) -> Body:
        return body

    def _supposed(self, _request: admin.ExplainRequest) -> tuple[Body, Policy | None]:
        raise InputError("only a machine can try a call, as paths resolve there")

    def _policy_of(self, body: Body) -> Policy | None:
        with suppress(CedargateError, KeyError):
            return _past(self._database, self._home, body["policy_version"], body["workspace"], body.get("profile", ""))
        return None


class Auditing(Reading):
    _gate: Gate
    _ledger: Ledger

    def FlushLog(self, _request: admin.FlushLogRequest) -> admin.FlushLogResponse:
        if self._gate.hub is None:
            raise InputError("this machine is not enrolled with a hub: see `cedargate hub join`")
        return admin.FlushLogResponse(records=self._gate.hub.flush())

    def VerifyLog(self, _request: admin.VerifyLogRequest) -> Iterator[admin.VerifyLogResponse]:
        self._gate.log.checkpoint()
        last = admin.VerifyLogResponse()
        for report in verify(self._gate.log):
            last = admin.VerifyLogResponse(
                checked=report.checked,
                total=report.total,
                signed_through=report.signed_through,
                problems=report.problems,
            )
            yield last
        last.done = True
        yield last

    def ExportLog(self, request: admin.ExportLogRequest) -> Iterator[admin.ExportLogResponse]:
        return export(self._gate, self._ledger, request)

    def PruneLog(self, request: admin.PruneLogRequest) -> Iterator[admin.PruneLogResponse]:
        if self._gate.freezes.fleet:
            raise InputError("a freeze holds the log: nothing is pruned until `cedargate hub unfreeze`")
        kept = upkeep.retention(self._gate.places)
        yield admin.PruneLogResponse(days=kept.days, refusal_days=kept.refusal_days)
        for count in prune(self._gate.log, kept, now_us(), dry_run=request.dry_run):
            yield admin.PruneLogResponse(records=count, days=kept.days, refusal_days=kept.refusal_days)

    def Freeze(self, request: admin.FreezeRequest) -> admin.FreezeResponse:
        freezes = self._gate.freezes
        freezes.set(label(request.session), safe(request.reason), lift=request.lift)
        return admin.FreezeResponse(frozen=sorted(freezes.sessions | freezes.fleet))

    def RecordDraft(self, request: admin.RecordDraftRequest) -> admin.RecordDraftResponse:
        fields = {key: one_line(getattr(request, key)) for key in ("workspace", "path", "origin", "sha256")}
        with self._gate.log.entry() as entry:
            entry.append("draft-accepted", fields | {"user": self._gate.user, "summary": fields["path"]})
        return admin.RecordDraftResponse()

    def _supposed(self, request: admin.ExplainRequest) -> tuple[Body, Policy | None]:
        gate = self._gate
        case = gate.hear(
            Case(Call(token=gate.tokens.issue(request.session), operations=[request.operation])), Sitting()
        )
        return {"time": timestamp(now_us())} | record.body(case, gate.user), case.policy


@lru_cache(maxsize=8)
def _past(database: Database, home: str, version: str, project: str, profile: str) -> Policy:
    return past_policy(stored_layers(database, version), project, home, profile)
