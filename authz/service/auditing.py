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
from authz.store.retention import prune
from authz.store.verify import verify
from authz.text import label, one_line, timestamp
from authz.v1 import admin_pb2 as admin
from authz.v1.authz_pb2 import Call


class Auditing:
    """One method for each RPC, under the RPC's name."""

    # ruff: noqa: N802

    _gate: Gate
    _ledger: Ledger

    def ListRecords(self, request: admin.ListRecordsRequest) -> admin.ListRecordsResponse:
        found = search.page(self._gate.log.database, request.filter, request.page_size, request.page, request.after)
        return admin.ListRecordsResponse(
            records=map(json.dumps, found.records), next_page=found.next_page, head=found.head
        )

    def CountRecords(self, request: admin.CountRecordsRequest) -> admin.CountRecordsResponse:
        counts, total = search.count(self._gate.log.database, request.filter, request.by)
        return admin.CountRecordsResponse(counts=dict(counts.most_common(request.limit or None)), total=total)

    def GetRecord(self, request: admin.GetRecordRequest) -> admin.GetRecordResponse:
        with self._gate.log.database.read() as connection:
            found = search.by_id(connection, request.id)
            joined: Body = {"rules": deciding_rules(found, self._policy_of(found)), "approval": None}
            with suppress(InputError):
                joined["approval"] = approvals.announced(approvals.listed(connection, found.get("approval", "?"))[0])
        return admin.GetRecordResponse(record=json.dumps(found), joined=json.dumps(joined))

    def GetPolicy(self, request: admin.GetPolicyRequest) -> admin.GetPolicyResponse:
        return admin.GetPolicyResponse(layers=json.dumps(self._gate.projects.layers(request.version)))

    def Explain(self, request: admin.ExplainRequest) -> admin.ExplainResponse:
        gate = self._gate
        if request.id:
            with gate.log.database.read() as connection:
                body = search.by_id(connection, request.id)
            if "accesses" not in body:
                raise InputError(f"record `{request.id}` is not a decision, or is damaged")
            policy = self._policy_of(body)
        else:
            case = gate.hear(
                Case(Call(token=gate.tokens.issue(request.session), operations=[request.operation])), Sitting()
            )
            body, policy = {"time": timestamp(now_us())} | record.body(case, case.verdict, gate.user), case.policy
        return admin.ExplainResponse(explanation=json.dumps(explain(body, policy, gate.places.home)))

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
        kept = upkeep.retention(self._gate.places)
        yield admin.PruneLogResponse(days=kept.days, refusal_days=kept.refusal_days)
        for count in prune(self._gate.log, kept, now_us(), dry_run=request.dry_run):
            yield admin.PruneLogResponse(records=count, days=kept.days, refusal_days=kept.refusal_days)

    def Freeze(self, request: admin.FreezeRequest) -> admin.FreezeResponse:
        self._gate.freezes.set(label(request.session), safe(request.reason), lift=request.lift)
        return admin.FreezeResponse(frozen=sorted(self._gate.freezes.sessions))

    def RecordDraft(self, request: admin.RecordDraftRequest) -> admin.RecordDraftResponse:
        fields = {key: one_line(getattr(request, key)) for key in ("workspace", "path", "origin", "sha256")}
        with self._gate.log.entry() as entry:
            entry.append("draft-accepted", fields | {"user": self._gate.user, "summary": fields["path"]})
        return admin.RecordDraftResponse()

    def _policy_of(self, body: Body) -> Policy | None:
        with suppress(CedargateError, KeyError):
            return _past(self._gate, body["policy_version"], body["workspace"], body.get("profile", ""))
        return None


@lru_cache(maxsize=8)
def _past(gate: Gate, version: str, project: str, profile: str) -> Policy:
    return past_policy(gate.projects.layers(version), project, gate.places.home, profile)
