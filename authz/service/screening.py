"""Judging many paths at once, for an enforcement point."""

import json
import os
from functools import cache, partial

from sqlalchemy import select

from authz.access import Access, Action, File
from authz.errors import InputError, PolicyError
from authz.facts.ground import Ground
from authz.facts.queries import queries
from authz.policy.engine import combine
from authz.policy.query import file_query
from authz.service import record, wording
from authz.service.gate import Gate
from authz.service.judge import MAX_OPERATIONS, Case
from authz.store.tables import records
from authz.text import encodable, label
from authz.v1 import authz_pb2 as pb
from authz.verdict import Verdict
from authz.wire import ENCODED
from authz.work import scopes
from authz.work.books import Sheet
from authz.work.models import Lease
from authz.work.standing import ALL, Standing
from authz.work.tasks import holds
from authz.work.tasks.events import Writer


def screen(gate: Gate, request: pb.ScreenPathsRequest) -> pb.ScreenPathsResponse:
    if request.action not in {Action.READ, Action.WRITE, Action.DELETE} or len(request.paths) > MAX_OPERATIONS:
        raise InputError(f"give read, write or delete, and at most {MAX_OPERATIONS} paths")
    if not all(path.startswith(b"/") and b"\0" not in path for path in request.paths):
        raise InputError("every path must be absolute")
    case = Case(pb.Call(), gate.tokens.session(request.token))
    site, action, found = gate.judge.site(case.session), Action(request.action), pb.ScreenPathsResponse()
    if not gate.judge.governs(case.session, site):
        return found
    try:
        ground, standing = gate.judge.stand(case.session, site, ALL)
    except PolicyError:
        return _all_refused(request)
    # What pauses an agent says nothing of a file, and the call that is looked back on may have brought it about.
    case.standing = standing._replace(work=standing.work.unpaused())
    engine, agent, context = ground.policy.engine, case.agent, case.context
    found.policy_version, own = ground.policy.version, []
    walled = ground.policy.engine.supervises and _was_confined(gate, case, site.project, request.after_decision)
    ever_leased = cache(partial(_ever_leased, gate, site.project, standing))
    for position, path in enumerate(map(os.fsdecode, request.paths)):
        name = path.rstrip("/") or "/"
        own.append(encodable(path))
        if request.after_decision and gate.excuses.cover(request.token, name):
            continue
        file = File(name, follow=action is Action.READ, directory=path.endswith("/"))
        asked = queries(Access(action, file), ground, site.started_in)
        answers = [engine.answer(agent, query, context) for query, _ in asked]
        observed = combine([answer.observed for answer in answers])
        if walled and observed.verdict is Verdict.DENY and _behind_a_wall(ground, case, name, ever_leased()):
            found.refused.add(operation=position, verdict=pb.VERDICT_ALLOW, foreign=True)
            own.pop()
        elif observed.verdict is not Verdict.ALLOW:
            found.refused.add(
                operation=position,
                action=action,
                target=wording.safe(ground.shown(file.path), 1000),
                verdict=ENCODED[combine([answer.enforced for answer in answers]).verdict],
                observed=ENCODED[observed.verdict],
                rules=map(wording.rule_of, observed.causes),
            )
    if request.after_decision:
        _log_violation(gate, case, site.project, request.after_decision, found)
        _tell_task(gate, ground, standing, [path for path in own if not path.endswith("/")])
    return found


def _all_refused(request: pb.ScreenPathsRequest) -> pb.ScreenPathsResponse:
    found, invalid = pb.ScreenPathsResponse(), [pb.Rule(id="invalid-policy")]
    for position, path in enumerate(map(os.fsdecode, request.paths)):
        target = wording.safe(path, 1000)
        found.refused.add(
            operation=position, action=request.action, target=target, verdict=pb.VERDICT_DENY, rules=invalid
        )
    return found


def _was_confined(gate: Gate, case: Case, project: str, decision: str) -> bool:
    """Whether the call was a command in the sandbox, and not a tool that runs outside it."""
    if not (decision and case.session.confines and gate.sandboxed(project)):
        return False
    with gate.log.database.read() as connection:
        body = connection.scalar(select(records.c.body).where(records.c.id == label(decision)))
    return {operation["kind"] for operation in json.loads(body or "{}").get("operations", ())} == {"exec"}


def _ever_leased(gate: Gate, project: str, standing: Standing) -> set[str]:
    """A command keeps its mounts when its lease ends, so the ended ones count."""
    leases = Sheet(gate.books, project).every(Lease)
    return {glob for lease in leases if lease.holder in standing.holders for glob in lease.write}


def _behind_a_wall(ground: Ground, case: Case, path: str, leased: set[str]) -> bool:
    """Whether no command of this agent's could have made or changed it."""
    groups, root = ground.groups(path, directory=False), ground.site.root_of(path)
    if ("Zone", "workspace") not in groups or scopes.covers(leased, path[len(root) + 1 :]):
        return False
    by_process = ground.policy.engine.answer(
        case.agent, file_query(Action.WRITE, groups), case.context._replace(via="process")
    )
    return by_process.enforced.verdict is Verdict.DENY


def _tell_task(gate: Gate, ground: Ground, standing: Standing, changed: list[str]) -> None:
    """A script's changes are known only now."""
    if standing.task:
        with gate.books.writing(ground.site.project) as sheet:
            holds.notice(Writer(sheet, standing.name, {"actor": standing.name}), ground, standing.task, changed)


def _log_violation(gate: Gate, case: Case, project: str, decision: str, found: pb.ScreenPathsResponse) -> None:
    refused = [access for access in found.refused if access.verdict != pb.VERDICT_ALLOW][: record.MAX_LISTED]
    if not refused:
        return
    fields = {
        "workspace": project,
        "host": case.session.host,
        "session": label(case.session.id),
        "decision": label(decision),
        "policy_version": found.policy_version,
        "summary": ", ".join(f"{access.action} {access.target}" for access in refused),
        "rules": list(
            {r.id: {"id": r.id, "reason": r.reason, "layer": r.layer} for a in refused for r in a.rules}.values()
        ),
    }
    with gate.log.entry() as entry:
        entry.append("boundary-violation", fields)
