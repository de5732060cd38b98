"""The board, one task in full, and the proof that its state is that of its events."""

import os
from collections.abc import Container

from authz.policy.query import Query
from authz.store.chain import Body
from authz.verdict import Verdict
from authz.work.desk import Desk, verb
from authz.work.fields import Name
from authz.work.models import Account, Lease
from authz.work.standing import percent
from authz.work.tasks import events, looking
from authz.work.tasks.model import Task

_NEXT = {
    "proposed": "a human approves it",
    "approved": "a human starts it",
    "implementing": "change the files, run the gates, submit",
    "retesting": "run the gates, have a tester report, verify",
    "verified_in_workspace": "merge it, then integrate",
    "integrated": "run the gates on the target, verify",
    "blocked": "a human resumes it",
}


def summary(desk: Desk, task: Task, account: Account | None = None, holders: Container[str] = ()) -> Body:
    drift, account = task.drift, account or desk.view.find(Account, task.id)
    stopped = not task.ended and (task.holds or drift.action == "stop and ask")
    unleased = task.state == "implementing" and task.id not in (holders or _holders(desk))
    return {
        **task.model_dump(mode="json", include={"version", "id", "workspace", "created", "state", "reason", "digest"}),
        **{
            name: getattr(task, name)
            for name in ("holds", "attempt", "rounds", "worktree", "policy_version", "baseline")
        },
        "objective": task.proposal.objective,
        "risk": task.proposal.risk,
        "budget_percent": percent(account, desk.settings.budgets) if account else 0,
        "drift": drift.score / 100,
        "drift_action": drift.action,
        "drift_signals": {name: f"{points / 100:.2f}: {why}" for name, (points, why) in drift.signals.items()},
        "next": "a human looks at its changes and resumes it" if stopped or unleased else _NEXT.get(task.state, ""),
    }


@verb("task.board")
def board(desk: Desk, *, everything: bool = True) -> list[Body]:
    view = desk.view
    if not (tasks := view.every(Task) if everything else view.live(Task)):
        return []
    desk.ask("request")
    accounts, nothing = {account.id: account for account in view.every(Account)}, view.account("")
    holders = _holders(desk)
    return [summary(desk, task, accounts.get(task.id, nothing), holders) for task in tasks]


@verb("task.show")
def show(desk: Desk, *, task: Name, diff: bool = False) -> Body:
    """It looks at the files first, so it says which evidence is stale. The diff is for a human."""
    found = desk.view.get(Task, task)
    desk.ask("launch" if diff else "request", found.id, task=desk.about(found))
    shown: Body = {}
    if found.worktree and not found.ended and (os.path.isdir(found.worktree) or found.state == "integrated"):
        found, seen = looking.look(desk, found)
        fresh = looking.passing(desk, found, seen)
        shown = {
            "tree": seen.tree,
            "changed": list(seen.changes),
            "lacking": {name: some for name, some in looking.lacking(desk, found, seen).items() if some},
            "gates": {n: "pass" if n in fresh else "stale" if run.passed else "fail" for n, run in found.runs.items()},
            "items": {
                item: looking.item_state(found, item, seen.tree if seen.root else found.verified_tree)
                for item in found.proposal.acceptance
            },
        }
        if diff and seen.root:
            shown["diff"] = (
                looking.snapshots(desk, found).diff(found.base, seen.tree, binary=False).decode(errors="replace")
            )
    kept = {
        "proposal",
        "proposed_by",
        "branch",
        "baseline",
        "developers",
        "pins",
        "runs",
        "reports",
        "reviews",
        "waived",
    }
    shown |= found.model_dump(mode="json", include=kept)
    if not _may_read_reviews(desk, found):
        shown["reviews"] = [review for review in shown["reviews"] if review["by"] == desk.name]
        shown.get("lacking", {}).pop("blocking_findings", None)
    return summary(desk, found) | shown


@verb("task.replay")
def replay(desk: Desk, *, task: Name | None = None) -> list[Body]:
    """One task comes with its events."""
    desk.ask("launch")
    results = []
    for stored in [desk.view.get(Task, task)] if task else desk.view.every(Task):
        history = events.history(desk.view, stored.id)[: stored.seq]
        rebuilt = events.rebuilt(history)
        differing = [name for name in Task.model_fields if getattr(rebuilt, name, None) != getattr(stored, name)]
        differing += ["events"] * ([event.seq for event in history] != list(range(1, stored.seq + 1)))
        result = {"version": 1, "id": stored.id, "state": stored.state, "count": len(history), "differing": differing}
        results.append(result | ({"events": [event.model_dump(mode="json") for event in history]} if task else {}))
    return results


def _holders(desk: Desk) -> set[str]:
    return {"", *(lease.holder for lease in desk.view.live(Lease))}


def _may_read_reviews(desk: Desk, task: Task) -> bool:
    ruling = desk.ruling(Query("request", ("Task", task.id)), request={"verb": "task.reviews"}, task=desk.about(task))
    return ruling.verdict is Verdict.ALLOW
