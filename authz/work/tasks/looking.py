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
    tree, branch, base = files.take(), files.branch(), task.base
    # What it has merged in from the target is not its own change. Once the target has all of it, the base stays.
    fork = files.merge_base("HEAD", target(task)) if branch != task.proposal.target else ""
    if fork and files.merge_base(base, fork) == base and files.changes(fork, tree) and not _merged(files, task, fork):
        base = fork
    changes = files.changes(base, tree)
    with desk.gate.books.writing(desk.project) as sheet:
        if not (task := sheet.get(Task, task.id)).ended:
            task = holds.inspected(desk.writer(sheet), desk.ground, task, changes, branch=branch, base=base)
    return task, Look(task.worktree, tree, changes, artifacts(task))


def _merged(files: Snapshots, task: Task, fork: str) -> bool:
    """Whether the change that was verified is in this commit, so that it must stay in view."""
    return bool(task.verified_tree) and files.has_change(fork, task.base, task.verified_tree)


def target(task: Task) -> str:
    return f"refs/heads/{task.proposal.target}"


def target_tip(desk: Desk, branch: str) -> str:
    if commit := desk.repository.resolve(f"refs/heads/{branch}"):
        return commit
    raise InputError(f"there is no branch `{branch}`: give the task's as `target`")


def target_tree(desk: Desk, task: Task) -> str:
    return desk.repository.tree_of(target_tip(desk, task.proposal.target))


def on_target(desk: Desk, task: Task) -> bool:
    """Once it has been there, others may build on it. It has gone only with its commit, or by being undone whole."""
    files, tip = snapshots(desk, task, desk.project), target_tip(desk, task.proposal.target)
    if task.state != "integrated":
        return files.has_change(tip, task.base, task.verified_tree)
    kept = files.merge_base(task.integrated_at, tip) == task.integrated_at
    return kept and not files.has_change(tip, task.verified_tree, task.base)


def edited_since_verified(desk: Desk, task: Task) -> list[str]:
    if git.checkout(task.worktree) is None or not os.path.isdir(task.worktree):
        return []
    files = snapshots(desk, task)
    return list(files.changes(task.verified_tree, files.take()))


def target_checkout(desk: Desk, task: Task) -> str:
    """Raises ServiceError unless some worktree has the target branch checked out, as it is committed."""
    branch = task.proposal.target
    for root in git.copies(desk.project):
        if os.path.isdir(root) and (files := snapshots(desk, task, root)).branch() == branch:
            check_clean(files, root)
            return root
    raise ServiceError(f"no worktree has `{branch}` checked out, so its gates cannot run there")


def check_clean(files: Snapshots, root: str) -> None:
    for path in files.changes("HEAD", files.take()):
        raise ServiceError(f"`{path}` is not committed in `{root}`: commit or remove it first")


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
    debts = (debt for debt in desk.view.live(Debt) if debt.due < desk.view.today)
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
        "tests_lost": [f"{count} in `{name}`" for name, count in task.tests_lost.items()],
        "open_approvals": _open_approvals(desk, task),
    }
    if task.state == "integrated":
        return found
    recorded = [task.runs[name].artifacts for name in passed]
    return found | {
        "items_unchecked": [item for item in task.proposal.acceptance if item_state(task, item, seen.tree) != "pass"],
        "blocking_findings": blocking_findings(task, seen.tree),
        "artifacts_missing": [
            name
            for name in task.proposal.artifacts
            if not any(hashes.get(name, "") == seen.artifacts.get(name) for hashes in recorded)
        ],
    }


def facts_of(desk: Desk, task: Task, seen: Look, missing: dict[str, list[str]]) -> dict[str, Any]:
    counts = {name: len(things) for name, things in missing.items()}
    return counts | {
        "changed": len(seen.changes),
        "passed": passing(desk, task, seen),
        "tests_lost": sum(task.tests_lost.values()),
    }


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


def blocking_findings(task: Task, tree: str) -> list[str]:
    """A finding stands until its reviewer or a human reviews again, or anyone does after the files have changed."""
    return [
        finding
        for position, review in enumerate(task.reviews)
        if not any(later.by_human or review.tree not in {later.tree, tree} for later in task.reviews[position + 1 :])
        for finding in review.blocking
    ]


def _open_approvals(desk: Desk, task: Task) -> list[str]:
    c = approvals.c
    waiting = c.workspace == desk.project, c.state == "pending", c.expires_us > microseconds(desk.view.now)
    rows = desk.view.rows(select(c.id, c.request).where(*waiting))
    return [row.id for row in rows if json.loads(row.request).get("task") == task.id]
