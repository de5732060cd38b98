"""Looking at a task's files, and working out which of its evidence is about them."""

import hashlib
import json
import os
from typing import Any, NamedTuple

from sqlalchemy import select

from authz.errors import InputError, ServiceError
from authz.facts import git
from authz.facts.snapshots import Snapshots
from authz.files import without_waiting
from authz.places import PROJECT_LAYER
from authz.policy.config import Check
from authz.store.tables import approvals
from authz.text import microseconds
from authz.work import scopes
from authz.work.desk import Desk
from authz.work.fields import digest
from authz.work.tasks import holds
from authz.work.tasks.model import Debt, Task


class Look(NamedTuple):
    root: str
    tree: str
    changes: dict[str, str]
    artifacts: dict[str, str]


def unended(desk: Desk, name: str) -> Task:
    task = desk.view.get(Task, name)
    if task.ended:
        raise InputError(f"task `{task.id}` is {task.state}")
    return task


def snapshots(desk: Desk, task: Task, root: str = "") -> Snapshots:
    return Snapshots(root or task.worktree, desk.gate.places.task_files(task.id), desk.ground.home)


def look(desk: Desk, task: Task) -> tuple[Task, Look]:
    """At its worktree, or once it is integrated at the target branch. What it finds is kept whatever follows."""
    if not task.worktree:
        raise InputError(f"task `{task.id}` has not started: run `cedargate task start {task.id}`")
    if task.state == "integrated":
        files = snapshots(desk, task, desk.project)
        return task, Look("", target_tree(desk, task), files.changes(task.base, task.verified_tree), {})
    files = snapshots(desk, task)
    tree, branch = files.take(), files.branch()
    # No agent can change the policy, and a human's edit of it is no part of the task.
    changes = {p: blob for p, blob in files.changes(task.base, tree).items() if not p.startswith(f"{PROJECT_LAYER}/")}
    with desk.gate.books.writing(desk.project) as sheet:
        if not (task := sheet.get(Task, task.id)).ended:
            task = holds.inspected(desk.writer(sheet), desk.ground, task, changes, branch)
    return task, Look(task.worktree, tree, changes, artifacts(task))


def target_tree(desk: Desk, task: Task) -> str:
    if tree := snapshots(desk, task, desk.project).tree_of(f"refs/heads/{task.proposal.target}"):
        return tree
    raise InputError(f"there is no branch `{task.proposal.target}`, which is the task's `target`")


def target_checkout(desk: Desk, task: Task) -> str:
    """Raises ServiceError unless some worktree has the target branch checked out, as it is committed."""
    target = task.proposal.target
    for root in git.copies(desk.project):
        if os.path.isdir(root) and (files := snapshots(desk, task, root)).branch() == target:
            changed = files.changes(target_tree(desk, task), files.take())
            if stray := [path for path in changed if not path.startswith(f"{PROJECT_LAYER}/")]:
                raise ServiceError(f"`{root}` differs from `{target}` in `{stray[0]}`: commit or remove that first")
            return root
    raise ServiceError(f"no worktree has `{target}` checked out, so its gates cannot run there")


def artifacts(task: Task) -> dict[str, str]:
    """The hash of each that is a plain file with something in it."""
    found = {}
    for name in task.proposal.artifacts:
        path = f"{task.worktree}/{name}"
        if (
            os.path.realpath(path) == path
            and os.path.isfile(path)
            and os.access(path, os.R_OK)
            and os.path.getsize(path)
        ):
            with open(path, "rb", opener=without_waiting) as file:
                found[name] = hashlib.file_digest(file, "sha256").hexdigest()
    return found


def definition(gate: Check) -> str:
    return digest(gate.model_dump())[:16]


def overdue(desk: Desk, task: Task) -> list[str]:
    debts = (debt for debt in desk.view.live(Debt) if debt.due < desk.view.now.astimezone().date())
    return [debt.id for debt in debts if scopes.overlap(debt.scope, task.proposal.write)]


def lacking(desk: Desk, task: Task, seen: Look) -> dict[str, list[str]]:
    """For each count of the schema's `TaskFacts`, the things that it counts."""
    passed, paths = passing(desk, task, seen), list(seen.changes)
    waivable = not task.waived or not any(holds.objections(desk.ground, task, "waive", paths, 0))
    excused = {*passed, *(task.waived if waivable else ())}
    found = {
        "outside_scope": holds.outside_scope(task, paths),
        "gates_missing": [name for name in task.proposal.gates if name not in excused],
        "checks_missing": sorted({name for pin in task.pins.values() for name in pin.checks} - passed),
        "open_approvals": _open_approvals(desk, task),
    }
    if task.state == "integrated":
        return found
    recorded = [task.runs[name].artifacts for name in passed]
    return found | {
        "items_unchecked": [item for item in task.proposal.acceptance if item_state(task, item, seen.tree) != "pass"],
        "blocking_findings": blocking_findings(task),
        "artifacts_missing": [
            name
            for name in task.proposal.artifacts
            if not any(hashes.get(name, "") == seen.artifacts.get(name) for hashes in recorded)
        ],
    }


def facts_of(desk: Desk, task: Task, seen: Look, missing: dict[str, list[str]]) -> dict[str, Any]:
    counts = {name: len(things) for name, things in missing.items()}
    return counts | {"changed": len(seen.changes), "passed": passing(desk, task, seen), "tests_lost": task.tests_lost}


def passing(desk: Desk, task: Task, seen: Look) -> set[str]:
    """The gates that have passed on these files, as they are defined now."""
    defined = {name: definition(gate) for name, gate in desk.settings.gates.items()}
    return {
        name
        for name, run in task.runs.items()
        if run.passed and (run.tree, run.definition) == (seen.tree, defined.get(name))
    }


def item_state(task: Task, item: str, tree: str) -> str:
    reports = (report for by, report in task.reports.items() if by not in task.developers and report.tree == tree)
    results = [report.results[item].passed for report in reports if item in report.results]
    return "not checked" if not results else "pass" if all(results) else "fail"


def blocking_findings(task: Task) -> list[str]:
    """A finding stands until its reviewer or a human reviews again, or anyone does after the files have changed."""
    return [
        finding
        for position, review in enumerate(task.reviews)
        if not any(later.by_human or later.tree != review.tree for later in task.reviews[position + 1 :])
        for finding in review.blocking
    ]


def _open_approvals(desk: Desk, task: Task) -> list[str]:
    c = approvals.c
    waiting = c.workspace == desk.project, c.state == "pending", c.expires_us > microseconds(desk.view.now)
    rows = desk.view.rows(select(c.id, c.request).where(*waiting))
    return [row.id for row in rows if json.loads(row.request).get("task") == task.id]
