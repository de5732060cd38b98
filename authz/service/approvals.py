"""Asks that wait for a human outside the host.

An approval is `pending`, then `rejected`, `covering` (its rules, for one session, for a time) or `approved`
(one call, once) and then `spent`. Past its expiry it counts for nothing.
"""

import hashlib
import json
import secrets
from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, insert, select, update

from authz.clock import now_us
from authz.errors import InputError
from authz.policy.compile import Policy
from authz.policy.engine import Cause, approver_roles
from authz.policy.query import Human
from authz.redact import redact
from authz.service import wording
from authz.service.judge import Case
from authz.service.record import described
from authz.store.chain import Body
from authz.store.log import Entry
from authz.store.tables import approvals
from authz.text import label, timestamp
from authz.v1.authz_pb2 import Call
from authz.verdict import Verdict

_HOUR_US = 3_600_000_000
LIFETIME_US = {"high": 4 * _HOUR_US, "normal": 24 * _HOUR_US}
MAX_COVER_S = 7 * 24 * 3600
MAX_PENDING = 200

REPEAT_US = 60_000_000
"""How long the tool call that spent an approval may be asked about again."""

_STANDING = "pending", "approved", "covering"
_c = approvals.c
_Row = Any


def _key(cause: Cause) -> str:
    """By its text: two rules may share an id, and one may be edited."""
    return hashlib.sha256(f"{cause.layer}\n{cause.rule.text if cause.rule else ''}".encode()).hexdigest()[:16]


def _digest(case: Case) -> str:
    """The same words are another call once a link or a glob in them leads somewhere else."""
    what = Call(
        tool=case.call.tool, cwd=case.cwd, detail=case.call.detail, operations=case.rewritten or case.operations
    )
    return hashlib.sha256(what.SerializeToString(deterministic=True) + json.dumps(_asked(case)).encode()).hexdigest()


def _asked(case: Case) -> list[tuple[str, str]]:
    return sorted({(f.query.action, f.target) for f in case.findings if f.answer.enforced.verdict is Verdict.ASK})


def human(policy: Policy, name: str) -> Human:
    return Human(name, frozenset(role for role, users in policy.settings.roles.items() if name in users))


def settle(case: Case, entry: Entry) -> Body | None:
    """Lift an ask by a human's answer, or make it wait for one. Returns the approval, if it is new."""
    session, causes, digest, now = case.session, case.ruling.causes, _digest(case), max(now_us(), entry.now_us)
    live = select(approvals).where(_c.expires_us > now, _c.workspace == case.project, _c.host == session.host)
    rows = entry.connection.execute(live.where((_c.digest == digest) | (_c.session == label(session.id)))).all()
    same = [row for row in rows if row.digest == digest]
    if rejected := next((row for row in same if row.state == "rejected" and row.session == label(session.id)), None):
        case.fail(f"{rejected.approver} rejected it. Do not try it another way.").approval = rejected.id
        return None
    if _lift(case, entry, rows, digest):
        return None
    if session.prompts and not approver_roles(cause.rule for cause in causes):
        return None
    rules = set(map(_key, causes))
    pending = [row for row in rows if row.state == "pending"]
    for row in pending:
        if row.digest == digest and row.session == label(session.id) and rules <= _rules(row):
            case.approval = row.id
            return None
    if len(pending) >= MAX_PENDING:
        case.fail(f"it needs a human, and {MAX_PENDING} of this session's approvals are waiting already.")
        return None
    return _open(case, entry, digest, now)


def _rules(row: _Row) -> set[str]:
    return {rule["digest"] for rule in json.loads(row.request)["rules"]}


def _spender(session: str, call_id: str) -> str:
    return f"{label(session)}/{label(call_id)}" if call_id else ""


def _stands(row: _Row, case: Case, digest: str) -> bool:
    """Whether an approval lets this call through with nothing more to spend."""
    if row.state == "spent" and row.spent_by:
        repeated = row.spent_by == _spender(case.session.id, case.call.id) and row.digest == digest
        return bool(repeated or row.spent_by == _spender(case.session.id, case.call.part_of))
    return bool(row.state == "covering" and row.session == label(case.session.id))


def _lift(case: Case, entry: Entry, rows: Sequence[_Row], digest: str) -> bool:
    wanted = set(map(_key, case.ruling.causes))
    grants = [row for row in rows if _stands(row, case, digest) and _rules(row) & wanted]
    if wanted - {rule for row in grants for rule in _rules(row)}:
        grants = [row for row in rows if row.state == "approved" and row.digest == digest and wanted <= _rules(row)]
    if not grants or not holds_with(case, grants[0].approver):
        return False
    grant = grants[0]
    if grant.state == "approved":
        until, spender = min(grant.expires_us, now_us() + REPEAT_US), _spender(case.session.id, case.call.id)
        spent = {"state": "spent", "spent_by": spender, "expires_us": until}
        entry.connection.execute(update(approvals).where(_c.id == grant.id), spent)
    case.approval, case.approver = grant.id, grant.approver
    return True


def holds_with(case: Case, approver: str) -> bool:
    """Evaluate again with the real approver, and keep the answers if they allow the call."""
    if case.policy is None:
        return False
    someone, engine = human(case.policy, approver), case.policy.engine
    context = case.context._replace(approver=someone)
    findings = [finding._replace(answer=engine.answer(case.agent, finding.query, context)) for finding in case.findings]
    allowed = all(finding.answer.enforced.verdict is Verdict.ALLOW for finding in findings)
    if allowed and approver_roles(cause.rule for cause in case.ruling.causes) <= someone.roles:
        case.conclude(findings)
        return True
    return False


def _open(case: Case, entry: Entry, digest: str, now: int) -> Body:
    causes = case.ruling.causes
    risk = "high" if any(cause.rule and cause.rule.annotations.get("risk") == "high" for cause in causes) else "normal"
    operations = case.rewritten or case.operations
    request = {
        "tool": label(case.call.tool),
        "cwd": case.cwd,
        "risk": risk,
        "task": case.standing.task,
        "roles": sorted(approver_roles(cause.rule for cause in causes)),
        "rules": [
            {"id": cause.id, "layer": cause.layer, "reason": cause.reason, "digest": _key(cause)} for cause in causes
        ],
        "summary": "; ".join(" ".join(described(operation).values()) for operation in operations[:5]),
        "accesses": [
            {"action": action, "target": wording.safe(target, 1000)} for action, target in _asked(case)[:1000]
        ],
        # In full and as given: a redacted text would let an agent hide from the approver what it is about to run.
        "command": "\n".join(o.exec or o.code.source for o in operations if o.exec or o.code.source),
        "detail": "\n".join(filter(None, [*(operation.patch for operation in operations), case.call.detail])),
    }
    case.approval = secrets.token_hex(4)
    row = {
        "id": case.approval,
        "created_us": now,
        "expires_us": now + LIFETIME_US[risk],
        "state": "pending",
        "workspace": case.project,
        "host": case.session.host,
        "session": label(case.session.id),
        "digest": digest,
        "request": json.dumps(request),
        "approver": "",
        "spent_by": "",
    }
    entry.connection.execute(insert(approvals), row)
    return announced(_shown(row))


def announced(approval: Body) -> Body:
    """Without the command's and the files' own text, for the log and for a webhook."""
    return {key: value for key, value in approval.items() if key not in {"command", "detail"}} | {
        "cwd": redact(approval["cwd"])
    }


def _shown(row: _Row) -> Body:
    expired = row["expires_us"] <= now_us() and row["state"] in _STANDING
    return {
        "version": 1,
        "id": row["id"],
        "state": "expired" if expired else row["state"],
        "created": timestamp(row["created_us"]),
        "expires": timestamp(row["expires_us"]),
        **{key: row[key] for key in ("workspace", "host", "session", "approver")},
        **json.loads(row["request"]),
    }


def listed(connection: Connection, approval_id: str = "", *, everything: bool = False) -> list[Body]:
    query = select(approvals).order_by(_c.created_us.desc())
    if approval_id:
        query = query.where(_c.id == approval_id)
    elif not everything:
        query = query.where(_c.state == "pending", _c.expires_us > now_us())
    found = [_shown(row) for row in connection.execute(query).mappings()]
    if approval_id and not found:
        raise InputError(f"there is no approval `{approval_id}`")
    return found


def answer(entry: Entry, approval_id: str, approver: Human, seconds: int, *, approve: bool) -> Body:
    """Raises InputError unless it is pending and `approver` may give this answer."""
    (approval,) = listed(entry.connection, approval_id or "?")
    # A standing answer can still be taken back.
    if approval["state"] not in ({"pending"} if approve else _STANDING):
        raise InputError(f"approval `{approval_id}` is {approval['state']}")
    if approve and (lacking := sorted(set(approval["roles"]) - approver.roles)):
        raise InputError(f"{approver.name} lacks the role `{lacking[0]}`: the policy's owner grants it under `[roles]`")
    if not 0 <= seconds <= MAX_COVER_S:
        raise InputError("an approval can cover at most 7 days")
    if approve and seconds and any(rule["layer"] == "builtin" for rule in approval["rules"]):
        raise InputError("what this call does is not known, so it can only be approved once")
    if approve and seconds and not approval["session"]:
        raise InputError("this host named no session, so the call can only be approved once")
    state = "rejected" if not approve else "covering" if seconds else "approved"
    values: Body = {"state": state, "approver": approver.name}
    if state == "covering":
        values["expires_us"] = now_us() + seconds * 1_000_000
    values["request"] = json.dumps(
        _without_text(entry.connection.scalar(select(_c.request).where(_c.id == approval_id)))
    )
    entry.connection.execute(update(approvals).where(_c.id == approval_id), values)
    (approval,) = listed(entry.connection, approval_id)
    fields = {key: value for key, value in announced(approval).items() if key not in {"version", "id", "accesses"}}
    entry.append("approved" if approve else "rejected", fields | {"approval": approval_id})
    return approval


def _without_text(request: str | None) -> Body:
    return dict(json.loads(request or "{}")) | {"command": "", "detail": ""}


def forget_expired(connection: Connection) -> bool:
    """Its command and diff are kept only while a human may need them, and no later clock brings it back."""
    expired = select(_c.id, _c.request).where(_c.state.in_(_STANDING), _c.expires_us <= now_us())
    rows = connection.execute(expired).all()
    for row in rows:
        values = {"state": "expired", "request": json.dumps(_without_text(row.request))}
        connection.execute(update(approvals).where(_c.id == row.id), values)
    return bool(rows)


def close_repeat(connection: Connection, session: str, call_id: str) -> None:
    """The call has run, so another with the same id is another call."""
    spent = update(approvals).where(_c.expires_us > now_us(), _c.spent_by == _spender(session, call_id))
    connection.execute(spent, {"spent_by": ""})
