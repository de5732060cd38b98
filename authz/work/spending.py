"""What a call costs: uses of leases, the turn of heavy jobs, and one of a worker's calls.

A call is heard before the store is locked, so the facts are looked at again here, in the log's own transaction.
"""

import json
import secrets
from datetime import timedelta

from authz.access import Action, Effect
from authz.facts.claims import DELETABLE, LEASED
from authz.policy.query import Context
from authz.service.footprint import runs_code
from authz.service.judge import Case, Finding
from authz.text import label
from authz.v1.authz_pb2 import Ticket
from authz.verdict import Verdict
from authz.work.books import Books, Sheet
from authz.work.exclusion import Hold
from authz.work.models import CALLS, HEAVY, POOL, Lease, Lock
from authz.work.standing import LIVE, stand
from authz.work.tasks import holds
from authz.work.tasks.events import Writer

REPEAT = timedelta(seconds=60)
HEAVY_JOB = timedelta(minutes=30)


def refresh(case: Case, sheet: Sheet) -> None:
    """Rule again if another call has changed the facts meanwhile. A denial stays, as it cut the findings short."""
    if case.ruling.verdict is Verdict.DENY or case.policy is None:
        return
    fresh = stand(sheet, case.session, case.policy, case.spent)
    if fresh.holders != case.standing.holders:
        case.fail("its task's lease has changed hands meanwhile. Repeat it.")
    elif fresh.work != case.standing.work:
        case.standing = case.standing._replace(work=fresh.work)
        engine, agent, context = case.policy.engine, case.agent, case.context
        case.conclude([found._replace(answer=engine.answer(agent, found.query, context)) for found in case.findings])


def spend(case: Case, sheet: Sheet, ticket: Ticket | None) -> None:
    step = case.spent is not LIVE  # its command has paid
    counts = case.standing.work.state == "running" and not (step or case.standing.work.out_of_calls)
    if counts and case.policy and CALLS in case.policy.settings.budgets:
        for name in (case.standing.worker, *[POOL] * bool(case.policy.settings.budgets[CALLS].pool)):
            sheet.put(sheet.account(name).plus("spent", CALLS, 1))
    if case.verdict is Verdict.DENY:
        _notice(case, sheet)
    if case.verdict is Verdict.DENY or (case.verdict is Verdict.ASK and case.approval):
        return
    leases = _relied_on(case, sheet, ticket)
    if leases is None:
        case.fail("the lease that it needs has just ended or been used up.")
        return
    _notice(case, sheet)
    key = case.key if leases else ""
    for lease in leases:
        if not step and not lease.paid_by(key, sheet.now):
            recent = {call: until for call, until in lease.spenders.items() if sheet.now < until}
            sheet.put(lease.but(used=lease.used + 1, spenders=recent | ({key: sheet.now + REPEAT} if key else {})))
    if ticket:
        ticket.work = json.dumps(case.standing.work.plain())
        ticket.leases.extend(lease.id for lease in leases)
    if not step and _is_heavy(case):
        lock = Lock(
            id=f"k-{secrets.token_hex(4)}",
            workspace=sheet.workspace,
            created=sheet.now,
            expires=sheet.now + HEAVY_JOB,
            holder=case.standing.name,
            kind="resource",
            name=HEAVY,
            mode="write",
            call=label(case.call.id) or "?",
        )
        sheet.put(lock)


def finish(sheet: Sheet, holder: str, call_id: str) -> None:
    """End the heavy job of a call."""
    for lock in sheet.live(Lock):
        if lock.holder == holder and lock.call and lock.call == label(call_id):
            sheet.put(lock.but(ended="the call has ended"))


def rest(books: Books, workspace: str, holder: str, *, left: bool) -> None:
    """A turn's end ends its heavy jobs, and a session's end all its locks. Its leases are a human's to end."""
    # A worker's locks last for its run, and sessions without ids share one name.
    left = left and holder.startswith("session:")

    def ending(sheet: Sheet) -> list[Lock]:
        return [lock for lock in sheet.live(Lock) if lock.holder == holder and (left or lock.call)]

    if ending(Sheet(books, workspace)):
        with books.writing(workspace) as sheet:
            for lock in ending(sheet):
                sheet.put(lock.but(ended="its session has ended" if left else "the call has ended"))
                if not lock.call:
                    sheet.note("lock-released", f"{Hold.of(lock)}: its session has ended")
    for listener in books.when_left if left else ():
        listener(holder)


def _notice(case: Case, sheet: Sheet) -> None:
    """Tell its task what the call is to change, or was refused for lying outside its scope."""
    if not case.standing.task or case.ground is None or case.failure:
        return
    denied = case.verdict is Verdict.DENY
    paths = [
        case.ground.unshown(found.target)
        for found in case.findings
        if found.query.action in {Action.WRITE, Action.DELETE}
        and ("directory", False) in found.query.attributes
        and ("determined", True) in found.query.attributes
        and not (denied and LEASED in found.query.parents)
    ]
    if paths and (not denied or case.standing.task in case.standing.holders):
        writer = Writer(sheet, case.standing.name, {"actor": case.standing.name})
        holds.notice(writer, case.ground, case.standing.task, [] if denied else paths, paths if denied else [])


def _relied_on(case: Case, sheet: Sheet, ticket: Ticket | None) -> list[Lease] | None:
    """The leases with a number of uses that the call takes one of. None if it has lost one that it needs."""
    shelf, paid = sheet.shelf(Lease).by_id, case.spent or frozenset()
    chosen: dict[str, Lease] = {}

    def usable(lease: Lease) -> bool:
        return lease.stands(sheet.now) and (not lease.used_up or lease.id in paid or lease.paid_by(case.key, sheet.now))

    for query in {found.query for found in case.findings if found.query.action in {Action.WRITE, Action.DELETE}}:
        if named := sorted(name for kind, name in query.parents if kind == "Lease"):
            leases = [shelf[name] for name in named if name in shelf and usable(shelf[name])]
            if query.action == Action.DELETE and DELETABLE in query.parents:
                leases = [lease for lease in leases if lease.delete]
            if not leases:
                return None
            best = min(leases, key=lambda lease: (lease.uses is not None, lease.id not in chosen))
            chosen[best.id] = best
    if ticket and any(map(_may_write, case.findings)):
        # Its processes may write wherever it has a lease.
        chosen |= {
            lease.id: lease for lease in shelf.values() if lease.holder in case.standing.holders and usable(lease)
        }
    return [lease for lease in chosen.values() if lease.uses is not None]


def _may_write(finding: Finding) -> bool:
    return runs_code(finding.access.resource) and ("Effect", Effect.REQUEST.value) not in finding.query.parents


def _is_heavy(case: Case) -> bool:
    """The policy says so, by denying it while another heavy job runs."""
    commands = {found.query for found in case.findings if found.query.action == Action.EXEC}
    if not commands or case.policy is None:
        return False
    engine, context = case.policy.engine, case.context
    busy: Context = context._replace(work=context.work._replace(heavy_running=True))
    return any(
        engine.answer(case.agent, query, busy).enforced.verdict
        is not engine.answer(case.agent, query, context).enforced.verdict
        for query in commands
    )
