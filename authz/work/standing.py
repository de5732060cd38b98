"""From a session to all that Cedar is told of its work."""

from bisect import bisect_right
from collections.abc import Container, Iterable, Mapping
from datetime import datetime
from functools import lru_cache
from typing import NamedTuple

from authz.errors import InputError
from authz.facts import claims
from authz.facts.claims import Claim, Claims
from authz.policy.compile import Policy
from authz.policy.config import Budget, Shared
from authz.policy.query import Agent, Work
from authz.text import label
from authz.v1.authz_pb2 import Session
from authz.work.books import FleetFacts, Sheet, Shelf
from authz.work.models import CALLS, EVERY_AGENT, HEAVY, POOL, Account, Lease, Lock, Worker
from authz.work.tasks.model import Task

GATE_ROLE = "gate"
LIVE = None
"""As `spent`: every lease with a use left counts, for the use is spent when the call is settled."""

ALL = frozenset(["*"])
"""As `spent`: used-up leases count too."""


class Standing(NamedTuple):
    name: str = ""
    """Whom its locks and its evidence are put down to. Empty for an agent whose work nothing supervises."""

    role: str = ""
    worker: str = ""
    task: str = ""
    holders: frozenset[str] = frozenset()
    work: Work = Work()
    claims: Claims | None = None

    pinned: str = ""
    """The policy version that its task began under."""

    spenders: frozenset[str] = frozenset()
    """The calls that took the last uses of its leases."""

    cut_off: bool = False
    """There are shared facts, and the hub has not told them lately."""

    def agent(self, session: Session) -> Agent:
        return Agent(session.host, session.subagent_kind, self.role, self.task)

    @property
    def account(self) -> str:
        return self.task or self.worker or EVERY_AGENT


UNSUPERVISED = Standing()


def name_of(session: Session) -> str:
    return session.worker.partition(".")[0] or (f"session:{label(session.id)}" if session.id else session.host)


def stand(sheet: Sheet, session: Session, policy: Policy, spent: frozenset[str] | None = LIVE) -> Standing:
    """With `spent`, a lease that has a number of uses counts only if it is named there.

    Raises:
        InputError: the session is of a worker or task that this workspace does not know, or cannot hold.

    """
    name, settings = name_of(session), policy.settings
    worker = sheet.get(Worker, name) if session.worker else None
    task_id = worker.task if worker else label(session.task)
    task = sheet.find(Task, task_id) if task_id else None
    if worker:
        check_enforced(policy)
    elif task is None and task_id.startswith("t-") and policy.engine.supervises:
        raise InputError(f"there is no task `{task_id}` here: the user must mend CEDARGATE_TASK")
    role = worker.profile.role if worker else GATE_ROLE if session.gate else ""
    holders = {name} if role or task else {name, session.host, EVERY_AGENT}
    if task and (worker.writes if worker else not writers(sheet, task.id)):
        holders.add(task.id)
    if session.gate:
        writes = settings.gates[session.gate].writes if session.gate in settings.gates else ()
        own = Claim(writes, frozenset([claims.LEASED, claims.DELETABLE]))
        return Standing(name, role, "", task_id, claims=claims.interned((own,), session.workspace))
    root = worker.worktree if worker else task.worktree if task else ""
    leases, locks = sheet.shelf(Lease), sheet.shelf(Lock)
    passed = max(
        (e[n - 1] for e in (leases.expiries, locks.expiries) if (n := bisect_right(e, sheet.now))), default=None
    )
    found, work, spenders = _holdings(leases, locks, passed, _Who(frozenset(holders), root, spent))
    standing = Standing(name, role, name if worker else "", task_id, frozenset(holders), work, found, "", spenders)
    work = _with_budgets(work, sheet, standing, settings.budgets)
    if settings.shared:
        fleet = sheet.books.fleet()
        standing, work = standing._replace(cut_off=fleet is None), _with_shared(work, name, settings.shared, fleet)
    if worker:
        work = work._replace(
            state="stopping" if worker.stopping else sheet.books.state_of(worker), mode=worker.profile.mode
        )
    if task:
        work = work._replace(task_state=task.state, held=bool(task.holds), drift=task.drift.score, passed=task.passed)
    return standing._replace(work=work, pinned=task.policy_version if task else "")


def check_enforced(policy: Policy) -> None:
    """A worker's host has its own prompts and sandbox off, so nothing else would hold it."""
    if policy.settings.observed_anywhere or not policy.engine.supervises:
        raise InputError('a worker needs the supervised preset in force, and no layer with `mode = "observe"`')


def writers(sheet: Sheet, task: str) -> list[Worker]:
    return [worker for worker in launched(sheet) if worker.task == task and worker.writes]


def launched(sheet: Sheet) -> list[Worker]:
    return [worker for worker in sheet.live(Worker) if worker.state != "planned"]


def allowance(account: Account, kind: str, budget: Budget) -> int | None:
    base = budget.pool if account.id == POOL else budget.each
    return None if base is None else base + account.added.get(kind, 0) + account.borrowed.get(kind, 0)


def percent(account: Account, budgets: Mapping[str, Budget]) -> int:
    """Rounded up, so that any excess shows."""
    limits = ((kind, allowance(account, kind, budget)) for kind, budget in budgets.items() if kind != CALLS)
    return max((-(-100 * account.spent.get(kind, 0) // limit) for kind, limit in limits if limit), default=0)


def _used_up(account: Account, kind: str, budget: Budget) -> bool:
    limit = allowance(account, kind, budget)
    return limit is not None and account.spent.get(kind, 0) >= limit


def _with_budgets(work: Work, sheet: Sheet, standing: Standing, budgets: Mapping[str, Budget]) -> Work:
    accounts = sheet.shelf(Account).by_id
    if not accounts:
        return work
    own, pool, calls = accounts.get(standing.account), accounts.get(POOL), accounts.get(standing.worker)
    counted = filter(None, [calls, pool]) if standing.worker and CALLS in budgets else ()
    return work._replace(
        out_of_calls=any(_used_up(account, CALLS, budgets[CALLS]) for account in counted),
        spent_percent=min(percent(own, budgets), 1 << 62) if own else 0,
        pool_empty=pool is not None and any(_used_up(pool, kind, budget) for kind, budget in budgets.items()),
    )


def _with_shared(work: Work, holder: str, shared: Shared, fleet: FleetFacts | None) -> Work:
    """While they are not known, another holds each lock, and each pool is empty."""
    own, others, empty = set[str](), set(shared.locks), bool(shared.pools)
    if fleet is not None:
        own, others = (names & shared.locks for names in _things(fleet.locks, {holder + fleet.suffix}))
        empty = fleet.pool is not None and any(_used_up(fleet.pool, *budget) for budget in shared.budgets.items())
    return work._replace(
        locks=work.locks - shared.locks | own,
        locks_of_others=work.locks_of_others - shared.locks | others,
        pool_empty=work.pool_empty or empty,
    )


class _Who(NamedTuple):
    holders: frozenset[str]
    root: str
    spent: frozenset[str] | None


@lru_cache(maxsize=256)
def _holdings(
    leases: Shelf[Lease], locks: Shelf[Lock], passed: datetime | None, who: _Who
) -> tuple[Claims, Work, frozenset[str]]:
    """`passed` is the latest expiry that has come, so the answer holds until the next."""
    standing = [lease for lease in leases.by_id.values() if passed is None or lease.stands(passed)]
    held = [lock for lock in locks.by_id.values() if passed is None or lock.stands(passed)]
    held = [lock for lock in held if lock.excludes]
    own = [lease for lease in standing if lease.holder in who.holders and _counts(lease, who.spent)]
    found = [Claim(lease.write, _groups(lease), lease.excepted) for lease in own]
    others = {glob for lease in standing if lease.holder not in who.holders for glob in lease.write}
    others |= {lock.name for lock in held if lock.kind == "file" and lock.holder not in who.holders}
    found.append(Claim(tuple(sorted(others)), frozenset([claims.LOCKED])))
    (mine, theirs), heavy = _things(held, who.holders), f"resource:{HEAVY}"
    work = Work(
        commits=any(lease.commit for lease in own),
        full_access=any(lease.full_access for lease in own),
        heavy_running=heavy in theirs,
        locks=frozenset(mine - {heavy}),
        locks_of_others=frozenset(theirs - {heavy}),
    )
    used_up = (lease for lease in standing if lease.used_up and lease.holder in who.holders)
    return claims.interned(tuple(found), who.root), work, frozenset(key for one in used_up for key in one.spenders)


def _things(locks: Iterable[Lock], holders: Container[str]) -> tuple[set[str], set[str]]:
    """What these holders have to themselves, and what others keep them from. Files are zones instead."""
    named = [(f"{lock.kind}:{lock.name}", lock) for lock in locks if lock.excludes and lock.kind != "file"]
    own = {name for name, lock in named if lock.holder in holders and lock.mode == "write"}
    return own, {name for name, lock in named if lock.holder not in holders}


def _counts(lease: Lease, spent: frozenset[str] | None) -> bool:
    if spent is LIVE:
        return not lease.used_up
    return lease.uses is None or spent is ALL or lease.id in spent


def _groups(lease: Lease) -> frozenset[tuple[str, str]]:
    return frozenset([claims.LEASED, ("Lease", lease.id), *[claims.DELETABLE] * lease.delete])
