"""The commands that change a task's state. Here is only which state can follow which: the policy says when."""

import shutil
from collections.abc import Mapping
from datetime import timedelta
from functools import partial
from typing import Annotated, Any, get_args

from pydantic import StringConstraints

from authz.errors import InputError
from authz.policy.engine import Ruling
from authz.policy.query import Query
from authz.store.chain import Body
from authz.text import label
from authz.verdict import Verdict
from authz.work import knowledge, leases, worktrees
from authz.work.desk import Desk, RefusedError, verb
from authz.work.fields import Name, Prose, Said, digest
from authz.work.models import Account, Lease
from authz.work.standing import launched
from authz.work.tasks import evidence, holds, looking
from authz.work.tasks.model import FINAL, Outcome, Proposal, State, Task
from authz.work.tasks.viewing import summary

MAX_OPEN = 5000

_OPEN = frozenset(get_args(State)) - FINAL
_UNDER_WAY = frozenset(["implementing", "retesting", "verified_in_workspace", "integrated"])
_AFTER: dict[Outcome, State] = {
    "product_failed": "implementing",
    "environment_blocked": "blocked",
    "needs_decision": "blocked",
    "worker_lost": "implementing",
    "acceptance_invalid": "proposed",
}
_Variables = dict[
    Annotated[str, StringConstraints(pattern=r"^\w+$")], Annotated[str, StringConstraints(pattern=r"^[^\x00]*$")]
]


@verb("task.propose")
def propose(desk: Desk, *, proposal: Proposal, task: Name | None = None) -> Body:
    """With `task`, a new version of it. That takes its approval and its lease away."""
    desk.supervised()
    for name in proposal.gates:
        desk.gate_named(name)
    looking.target_tip(desk, proposal.target)
    content = proposal.model_dump(mode="json") | {"version": 1}
    data = {"proposal": content, "digest": digest(content)[:16]}
    if task:
        return _move(desk, _current(desk, task, _OPEN), "proposed", "proposed", data)
    if len(desk.sheet.shelf(Task).by_id) >= MAX_OPEN:
        raise InputError(f"{MAX_OPEN} tasks are open here: cancel some")
    new = desk.writer().add(desk.new("t")["id"], "proposed", data)
    desk.insist(_ruling(desk, new, {"state": "", "to": "proposed", "own": True}))
    return summary(desk, new)


@verb("task.approve")
def approve(desk: Desk, *, task: Name, digest: Name) -> Body:
    found = _current(desk, task, {"proposed"})
    desk.ask("approve", found.id, task=holds.facts_of(found))
    if digest != found.digest:
        raise RefusedError(f"the proposal is version {found.digest} now, not {digest}: read it again", found.id)
    _lease(desk, found)
    return _move(desk, found, "approved", "approved", {"digest": digest, "policy_version": desk.policy.version})


@verb("task.start")
def start(
    desk: Desk,
    *,
    task: Name,
    worktree: worktrees.Path = "",
    environment: _Variables | None = None,
    no_tests: bool = False,
) -> Body:
    """Binds it to a worktree, and counts the tests there. Its gates always run in this environment."""
    found = _in_state(looking.unended(desk, task), {"approved"})
    desk.ask("launch", found.id)
    worktrees.need_sandbox(desk)
    root = worktrees.chosen(desk, worktree, found.worktree)
    worktrees.check_unshared(desk, root, found.id)
    files = looking.snapshots(desk, found, root)
    staged = found.but(worktree=root, branch=files.branch(), environment=environment or {})
    if not found.base:
        looking.check_clean(files, root)
    base = found.base or files.merge_base("HEAD", looking.target_tip(desk, found.proposal.target))
    if not base:
        raise InputError(f"`{root}` shares no history with `{found.proposal.target}`")
    desk.insist(_ruling(desk, staged, {"to": "implementing"}), found.id)
    lessons = knowledge.pinned(desk, found.proposal.write)
    data = staged.model_dump(include={"worktree", "branch", "environment"}) | {
        "base": base,
        "baseline": evidence.baseline(desk, staged, no_tests=no_tests),
        "knowledge": list(map(knowledge.pin, lessons)),
    }
    found = _unchanged(desk, found)
    worktrees.check_unshared(desk, root, found.id)
    return _move(desk, found, "implementing", "started", data, facts={"branch": staged.branch})


@verb("task.submit")
def submit(desk: Desk, *, task: Name, reason: Prose = "") -> Body:
    found = _in_state(looking.unended(desk, task), {"implementing", "verified_in_workspace"})
    return _advance(desk, found, "retesting", reason)


@verb("task.verify")
def verify(desk: Desk, *, task: Name, reason: Prose = "") -> Body:
    found = _in_state(looking.unended(desk, task), {"retesting", "integrated"})
    return _advance(desk, found, "verified" if found.state == "integrated" else "verified_in_workspace", reason)


@verb("task.integrate")
def integrate(desk: Desk, *, task: Name, reason: Prose = "") -> Body:
    found = _in_state(looking.unended(desk, task), {"verified_in_workspace"})
    data = {"target": found.proposal.target, "integrated_at": looking.target_tip(desk, found.proposal.target)}
    edited = looking.edited_since_verified(desk, found)
    facts = {"on_target": looking.on_target(desk, found), "edited": len(edited), "to": "integrated"}
    desk.insist(_ruling(desk, found, facts), found.id, ", ".join(map(label, edited[:5])))
    return _move(desk, _unchanged(desk, found), "integrated", "moved", data, reason, facts)


@verb("task.attempt")
def attempt(desk: Desk, *, task: Name, outcome: Outcome, reason: Said) -> Body:
    """A failed task that the policy does not send back to work is left over."""
    to = _AFTER[outcome]
    found = _current(desk, task, {"implementing", "retesting"} if to == "blocked" else _UNDER_WAY)
    facts: dict[str, object] = {"outcome": outcome}
    if outcome == "product_failed":
        facts["rounds"] = found.rounds + 1
        if (again := _ruling(desk, found, facts | {"to": to})).verdict is not Verdict.ALLOW:
            to, reason = "leftover", " ".join([reason, *(f"{cause.reason} [{cause.id}]" for cause in again.causes)])
    return _move(desk, found, to, "attempted", {"outcome": outcome}, reason, facts)


@verb("task.resume")
def resume(desk: Desk, *, task: Name, tree: Name, reason: Prose = "") -> Body:
    """A human has looked at these files. It lifts the holds and a block, and renews a lease that has ended."""
    found = _in_state(looking.unended(desk, task), _UNDER_WAY | {"blocked"})
    desk.ask("approve", found.id, task=holds.facts_of(found))
    found, seen = looking.look(desk, found)
    if tree != seen.tree:
        raise RefusedError("its files have changed since you were shown them: look again", found.id)
    found = _unchanged(desk, found)
    if found.state != "integrated" and not any(lease.holder == found.id for lease in desk.sheet.live(Lease)):
        _lease(desk, found)
    to: State = "implementing" if found.state == "blocked" else found.state
    return _move(desk, found, to, "resumed", {"tree": tree, "seen": seen.changes}, reason, {"held": False, "drift": 0})


@verb("task.cancel")
def cancel(desk: Desk, *, task: Name, reason: Said) -> Body:
    return _move(desk, _current(desk, task, _OPEN), "cancelled", "moved", {}, reason)


def brief(task: Task) -> str:
    proposal = task.proposal
    lines = [
        f"You work on task {task.id}: {proposal.objective}",
        f"Its scope is {', '.join(proposal.write)}"
        + f", but not {', '.join(proposal.forbidden)}" * bool(proposal.forbidden)
        + ".",
        *(f"Acceptance item `{name}`: {text}" for name, text in proposal.acceptance.items()),
        f"`cedargate task gates {task.id}` runs its gates ({', '.join(proposal.gates)}).",
        f"`cedargate task show {task.id}` says what comes next, and `cedargate task --help` how to submit and report.",
    ]
    return "\n".join(lines)


def _in_state(task: Task, states: frozenset[str] | set[str]) -> Task:
    if task.state not in states:
        raise InputError(f"task `{task.id}` is {task.state}, and this needs it {' or '.join(sorted(states))}")
    return task


def _current(desk: Desk, name: str, states: frozenset[str] | set[str]) -> Task:
    return _in_state(desk.sheet.get(Task, name), states)


def _unchanged(desk: Desk, task: Task) -> Task:
    if desk.sheet.get(Task, task.id).seq != task.seq:
        raise RefusedError(f"task `{task.id}` has changed meanwhile: repeat the command", task.id)
    return task


def _lease(desk: Desk, task: Task) -> None:
    lasts, scope = timedelta(hours=task.proposal.hours), task.proposal
    desk.ask("grant", task.id, request={"seconds": int(lasts.total_seconds())})
    fields = desk.new("l") | {"expires": desk.sheet.now + lasts, "holder": task.id, "task": task.id}
    leases.issue(desk, Lease(**fields, granted_by=desk.name, write=scope.write, excepted=scope.forbidden))


def _advance(desk: Desk, task: Task, to: State, reason: str) -> Body:
    state = task.state
    task, seen = looking.look(desk, task)
    there = state == "integrated" and looking.on_target(desk, task)
    task = _unchanged(desk, _in_state(task, {state}))
    missing = looking.lacking(desk, task, seen)
    facts = looking.facts_of(desk, task, seen, missing) | {"on_target": there, "to": to}
    listed = (f"{name.replace('_', ' ')}: {', '.join(map(label, some[:5]))}" for name, some in missing.items() if some)
    desk.insist(_ruling(desk, task, facts), task.id, "; ".join(listed) if to != "retesting" else "")
    relied = {
        "tree": seen.tree,
        "changed": len(seen.changes),
        "gates": sorted(looking.passing(desk, task, seen)),
        "artifacts": seen.artifacts,
    }
    relied |= {"verified_tree": seen.tree} if to == "verified_in_workspace" else {}
    return _move(desk, task, to, "moved", relied, reason, facts)


def _ruling(desk: Desk, task: Task, facts: Mapping[str, object]) -> Ruling:
    known = desk.about(task) | {"overdue_debts": len(looking.overdue(desk, task))}
    return desk.ruling(Query("transition", ("Task", task.id)), task=known | dict(facts))


def _move(  # noqa: PLR0913, PLR0917 - an event's parts
    desk: Desk,
    task: Task,
    to: State,
    kind: str,
    data: Mapping[str, Any],
    reason: str = "",
    facts: Mapping[str, object] | None = None,
) -> Body:
    desk.supervised()
    desk.insist(_ruling(desk, task, {**(facts or {}), "to": to}), task.id)
    sheet = desk.sheet
    if to in {"proposed", "integrated", *FINAL}:
        for holder in (task.id, *(worker.id for worker in launched(sheet) if worker.task == task.id)):
            sheet.release(holder, f"its task is {to}")
    if to in FINAL:
        sheet.entry.then.append(partial(shutil.rmtree, desk.gate.places.task_files(task.id), ignore_errors=True))
    if to in FINAL and task.id in sheet.shelf(Account).by_id:
        sheet.put(sheet.account(task.id).but(ended=to))
    return summary(desk, desk.writer().add(task, kind, {**data, "to": to}, reason))
