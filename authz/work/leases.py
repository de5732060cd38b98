"""Granting and revoking leases."""

import re
from datetime import timedelta
from typing import Annotated

from pydantic import Field

from authz.errors import InputError
from authz.store.chain import Body
from authz.work import exclusion, scopes
from authz.work.books import Sheet
from authz.work.desk import Desk, RefusedError, verb
from authz.work.exclusion import Hold
from authz.work.fields import Name, Prose, Seconds
from authz.work.models import EVERY_AGENT, Lease, Lock, Worker
from authz.work.tasks.model import Task

MAX_LIVE = 10_000


def holds(sheet: Sheet) -> list[Hold]:
    return [*map(Hold.of, sheet.live(Lease)), *(Hold.of(lock) for lock in sheet.live(Lock) if not lock.waiting)]


def holder_named(sheet: Sheet, name: str) -> tuple[str, str]:
    """The holder, and its task. Raises InputError for a worker or task that has ended or never was."""
    if not re.fullmatch(r"[wt]-\w+", name):
        if not re.fullmatch(r"\*|session:.+|[\w.-]{1,64}", name):
            raise InputError(f"`{name}` is not a worker, a task, a host's name or `session:ID`")
        return name, ""
    found = sheet.get(Worker, name) if name[0] == "w" else sheet.get(Task, name)
    if found.ended:
        raise InputError(f"`{name}` has ended: {found.ended}")
    return name, found.task if isinstance(found, Worker) else name


def check_free(sheet: Sheet, lease: Lease) -> None:
    """Raises RefusedError if another holder may write any of its files."""
    if blockers := exclusion.blocking(Hold.of(lease), holds(sheet), [lease.task]):
        listed = "; ".join(map(str, blockers[:3]))
        loose = next((glob for glob in (*lease.write, *blockers[0].names) if "/" not in glob and "*" not in glob), "")
        hint = f". `{loose}` matches at any depth, and `/{loose}` only at the top" * bool(loose)
        raise RefusedError(f"the scope overlaps another's: {listed}. End that first, or narrow this{hint}", lease.task)


def issue(desk: Desk, lease: Lease) -> Lease:
    if len(desk.sheet.shelf(Lease).by_id) >= MAX_LIVE:
        raise InputError(f"{MAX_LIVE} leases are live here: revoke some")
    check_free(desk.sheet, lease)
    what = "full access" if lease.full_access else ", ".join([*lease.write, *["commits"] * lease.commit])
    desk.note("lease-granted", f"{lease.id} to {lease.holder}: {what}", task=lease.task, lease=lease.shown())
    return desk.sheet.put(lease)


@verb("lease.grant")
def grant(  # noqa: PLR0913 - one an option
    desk: Desk,
    *,
    seconds: Seconds,
    write: scopes.Scope = (),
    to: Name = EVERY_AGENT,
    uses: Annotated[int, Field(gt=0, le=10**9)] | None = None,
    delete: bool = True,
    commit: bool = False,
    full_access: bool = False,
) -> Body:
    desk.supervised()
    if not (write or commit or full_access):
        raise InputError("say what it grants: `--write GLOB`, `--commit` or `--full-access`")
    if uses and (commit or full_access):
        raise InputError("`--uses` counts changes to files: grant commits or full access in a lease of their own")
    if full_access and (to == EVERY_AGENT or write or not delete):
        raise InputError("full access is for one holder and all files: give `--to`, and no `--write` or `--no-delete`")
    if odd := next(
        (glob for glob in write if glob.startswith(f"{desk.project}/") or re.match(r"[^{]*(\*,|, )", glob)), None
    ):
        raise InputError(f"`{odd}` would match nothing: give each glob by itself, and from the workspace's root")
    holder, task = holder_named(desk.sheet, to)
    if not full_access and (worker := desk.sheet.find(Worker, holder)) and not worker.writes:
        raise InputError(f"`{holder}` is a read-only worker, so only `--full-access` would let it write")
    desk.ask("grant", task, request={"seconds": seconds, "full_access": full_access})
    lease = Lease(
        **desk.new("l"),
        expires=desk.sheet.now + timedelta(seconds=seconds),
        holder=holder,
        task=task,
        granted_by=desk.name,
        write=("**",) if full_access else write,
        delete=delete,
        commit=commit or full_access,
        full_access=full_access,
        uses=uses,
    )
    return issue(desk, lease).shown()


@verb("lease.revoke")
def revoke(desk: Desk, *, lease: Name, reason: Prose = "") -> Body:
    found = desk.sheet.get(Lease, lease)
    desk.ask("grant", found.task)
    if found.ended:
        raise InputError(f"lease `{found.id}` has ended already: {found.ended}")
    desk.note("lease-revoked", f"{found.id} of {found.holder} {reason}".strip(), task=found.task)
    return desk.sheet.put(found.but(ended="revoked")).shown()


@verb("lease.list")
def listed(desk: Desk, *, everything: bool = False) -> list[Body]:
    desk.ask("request")
    view = desk.view
    leases = view.every(Lease) if everything else view.live(Lease)
    return [(one if one.ended or one.stands(view.now) else one.but(ended="expired")).shown() for one in leases]
