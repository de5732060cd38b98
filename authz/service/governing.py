"""A human's own actions are put to the policy too."""

import time

from authz.errors import InputError, ServiceError
from authz.policy.engine import GOVERNANCE
from authz.policy.query import Context, Query
from authz.service import approvals, wording
from authz.service.gate import Gate
from authz.store.log import new_id
from authz.v1.admin_pb2 import GovernRequest, GovernResponse
from authz.v1.authz_pb2 import Session
from authz.verdict import Verdict


def govern(gate: Gate, request: GovernRequest) -> GovernResponse:
    """Raises ServiceError when the policy refuses, and PolicyError when it cannot be used."""
    if request.action not in GOVERNANCE or request.declined not in {"", "rejected", "deferred"}:
        raise InputError(f"`{request.action}` is not a governance action, or the answer is unknown")
    session = Session(host="cli", workspace=request.workspace)
    site = gate.judge.site(gate.tokens.session(gate.tokens.issue(session)))
    fields = {"workspace": site.project, "user": gate.user, "summary": wording.safe(request.summary, 1000)}
    outcome, refusal = request.declined, ""
    if not outcome:
        policy = gate.judge.ground(site, "").policy
        user = approvals.human(policy, gate.user)
        query = Query(request.action, ("Task", request.task))
        ruling = policy.engine.answer(user, query, Context("", int(time.time()), approver=user)).enforced
        fields["policy_version"] = policy.version
        if ruling.verdict is not Verdict.ALLOW:
            outcome, refusal = "denied", " ".join(f"{cause.reason} [{cause.id}]".strip() for cause in ruling.causes)
    record_id = new_id()
    with gate.log.entry() as entry:
        entry.append("-".join(filter(None, [request.action, outcome])), fields, record_id)
    if refusal:
        raise ServiceError(f"the policy denies {request.action} to {gate.user}: {refusal}")
    return GovernResponse(id=record_id, user=gate.user)
