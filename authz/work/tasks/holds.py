"""Noticing what a task changes. Which changes put it on hold is for the policy's `audit` rules to say."""

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from authz.facts.ground import Ground
from authz.policy.engine import Cause
from authz.policy.query import Agent, Context, file_query
from authz.policy.records import about
from authz.text import label
from authz.verdict import Verdict
from authz.work import scopes
from authz.work.tasks.events import Writer
from authz.work.tasks.model import MAX_PATHS, Task


def facts_of(task: Task) -> dict[str, Any]:
    """The schema's `TaskFacts`, as far as they are known without looking at the files."""
    return {
        **{name: getattr(task, name) for name in ("state", "branch", "rounds", "touched", "passed")},
        "risk": task.proposal.risk,
        "held": bool(task.holds),
        "drift": task.drift.score,
        "unseen": len(task.unseen),
    }


def outside_scope(task: Task, paths: Sequence[str]) -> list[str]:
    allowed, forbidden = task.proposal.write, task.proposal.forbidden
    return [path for path in paths if not scopes.covers(allowed, path) or scopes.covers(forbidden, path)]


def objections(ground: Ground, task: Task, action: str, paths: Sequence[str], now: int) -> Iterator[tuple[str, Cause]]:
    """Each rule that forbids `audit` or `waive` of a file, which is given below the task's worktree."""
    gates = ground.policy.settings.gates
    named = {os.path.normpath(word) for name in task.proposal.gates if name in gates for word in gates[name].argv}
    contexts = [
        Context("", now, about=about(task=facts_of(task) | {"gate_file": is_named})) for is_named in (False, True)
    ]
    for path in paths:
        groups = ground.groups(f"{task.worktree}/{path}", directory=False)
        query = file_query(action, groups)
        ruling = ground.policy.engine.answer(Agent("cedargate", task=task.id), query, contexts[path in named]).enforced
        yield from ((path, cause) for cause in ruling.causes if ruling.verdict is not Verdict.ALLOW)


def notice(writer: Writer, ground: Ground, task_id: str, changed: Sequence[str], refused: Sequence[str] = ()) -> None:
    """After a call of the task's. The paths are absolute."""
    task = writer.sheet.shelf(Task).by_id.get(task_id)
    if task is None or not task.worktree:
        return
    top = f"{task.worktree}/"
    changed, refused = (
        [path.removeprefix(top) for path in paths if path.startswith(top) and not path.startswith(f"{top}.git/")]
        for paths in (changed, refused)
    )
    fresh = sorted(set(changed).difference(task.unseen))[: MAX_PATHS - len(task.unseen)]
    strays = sorted(set(refused).difference(task.refused))[: max(8 - len(task.refused), 0)]
    if fresh or strays:
        task = writer.add(task, "changed", {"unseen": fresh, "outside": outside_scope(task, fresh), "refused": strays})
    _hold(writer, ground, task, changed)


def inspected(writer: Writer, ground: Ground, task: Task, changes: Mapping[str, str], **place: str) -> Task:
    """With all that really differs, and its `branch` and `base`. A file that was seen counts again once it changes."""
    unseen = sorted(path for path, contents in changes.items() if task.seen.get(path) != contents)
    listed = unseen[:MAX_PATHS]
    found = {"unseen": listed, "outside": outside_scope(task, listed), "refused": [], **place}
    if (set(listed), set(found["outside"]), task) != (set(task.unseen), set(task.outside), task.but(**place)):
        task = writer.add(task, "inspected", found)
    return _hold(writer, ground, task, unseen)


def _hold(writer: Writer, ground: Ground, task: Task, paths: Sequence[str]) -> Task:
    causes: dict[str, tuple[str, Cause]] = {}
    for path, cause in objections(ground, task, "audit", paths, int(writer.sheet.now.timestamp())):
        if cause.id not in task.holds:
            causes.setdefault(cause.id, (path, cause))
    if not causes:
        return task
    holds = {name: f"{label(path)}: {cause.reason}" for name, (path, cause) in causes.items()}
    signals = [cause.rule.annotations.get("signal") for _, cause in causes.values() if cause.rule]
    return writer.add(task, "held", {"holds": holds, "signals": list(filter(None, signals))}, " ".join(holds.values()))
