"""Taking, releasing and breaking locks."""

from datetime import timedelta

from pydantic import TypeAdapter

from authz.errors import InputError
from authz.store.chain import Body
from authz.work import exclusion, leases, scopes
from authz.work.desk import BaseDesk, RefusedError, verb
from authz.work.exclusion import Hold
from authz.work.fields import Name, Prose, Seconds
from authz.work.models import HEAVY, Lease, Lock, LockKind, LockMode

DEFAULT_S = 3600
MAX_EACH = 200
WAIT = timedelta(seconds=15)
"""A waiter asks again within this."""


@verb("lock.acquire")
def acquire(  # noqa: PLR0913 - one an option
    desk: BaseDesk,
    *,
    kind: LockKind,
    name: Name,
    mode: LockMode = "write",
    seconds: Seconds | None = None,
    wait: bool = False,
) -> Body:
    """A worker's lock lasts as long as its run. With `wait`, one that is blocked comes back `waiting`."""
    desk.supervised()
    if kind == "file":
        TypeAdapter(scopes.Scope).validate_python([name])
    seconds = seconds or (None if desk.standing.worker else DEFAULT_S)
    sheet, task = desk.sheet, desk.standing.task
    if (kind, name) == ("resource", HEAVY):
        raise InputError(f"`{HEAVY}` is the service's own lock")
    own_leases = [lease for lease in sheet.live(Lease) if lease.holder in desk.standing.holders]
    leased = kind == "file" and any(scopes.overlap([name], lease.write) for lease in own_leases)
    desk.ask("request", task, request={"seconds": seconds or 0, "lock_kind": kind, "lock_mode": mode, "leased": leased})
    own = [lock for lock in sheet.live(Lock) if lock.holder == desk.name]
    before = next((lock for lock in own if (lock.kind, lock.name, lock.mode) == (kind, name, mode)), None)
    if before is None and len(own) >= MAX_EACH:
        raise InputError(f"{desk.name} holds {MAX_EACH} locks: release some")
    lock = before or Lock(**desk.new("k"), holder=desk.name, kind=kind, name=name, mode=mode)
    wanted, held = Hold.of(lock), leases.holds(sheet)
    if blockers := exclusion.blocking(wanted, held, desk.standing.holders):
        waits = [Hold.of(other) for other in sheet.live(Lock) if other.waiting]
        if circle := exclusion.cycle(wanted, waits, held):
            raise RefusedError(f"a wait cycle: {' waits for '.join(circle)}. One must release a lock", task)
        if not wait:
            raise RefusedError(f"it is taken: {'; '.join(map(str, blockers[:3]))}", task)
        lock = lock.but(waiting=True, expires=sheet.now + WAIT)
    else:
        lock = lock.but(waiting=False, expires=sheet.now + timedelta(seconds=seconds) if seconds else None)
        desk.note("lock-taken", str(wanted), task=task)
    beside = exclusion.touching(wanted, held, desk.standing.holders)
    return sheet.put(lock).shown() | {"beside": list(map(str, beside))}


@verb("lock.release")
def release(desk: BaseDesk, *, lock: Name) -> Body:
    found = _standing(desk, lock)
    desk.ask("request", desk.standing.task)
    if found.holder != desk.name:
        raise RefusedError(f"{Hold.of(found)}. A human can run `cedargate lock break {found.id}`")
    desk.note("lock-released", str(Hold.of(found)), task=desk.standing.task)
    return desk.sheet.put(found.but(ended="released")).shown()


@verb("lock.break")
def force(desk: BaseDesk, *, lock: Name, reason: Prose) -> Body:
    found = _standing(desk, lock)
    desk.ask("grant")
    if not reason:
        raise InputError("give the reason for breaking it")
    desk.note("lock-broken", f"{Hold.of(found)}: {reason}")
    return desk.sheet.put(found.but(ended=f"broken by {desk.name}")).shown()


@verb("lock.list")
def listed(desk: BaseDesk) -> list[Body]:
    desk.ask("request")
    held = leases.holds(desk.view)
    return [
        lock.shown() | {"waits_for": sorted({hold.holder for hold in blockers})}
        for lock in desk.view.live(Lock)
        for blockers in [exclusion.blocking(Hold.of(lock), held) if lock.waiting else []]
    ]


def _standing(desk: BaseDesk, name: str) -> Lock:
    found = desk.sheet.get(Lock, name)
    if found.ended:
        raise InputError(f"lock `{found.id}` has ended already: {found.ended}")
    return found
