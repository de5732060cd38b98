"""Evidence: gates that the service has had run, testers' results, reviews, and waivers in their place."""

import hashlib
import re
import threading
from datetime import date
from typing import Annotated, Any, NamedTuple

from pydantic import Field

from authz.errors import InputError, ServiceError
from authz.policy.config import Check, Word
from authz.redact import redact
from authz.store.chain import Body
from authz.v1.authz_pb2 import Session
from authz.work import scopes
from authz.work.desk import Desk, RefusedError, verb
from authz.work.fields import Name, Prose, Said
from authz.work.tasks import holds, looking
from authz.work.tasks.looking import Look
from authz.work.tasks.model import Debt, Task

SHOWN_CHARACTERS = 4000

_NOTES = {124: "it ran out of time", 126: "it could not be started", 127: "its program was not found"}
_one_at_a_time = threading.Lock()
_Findings = Annotated[tuple[Said, ...], Field(max_length=50)]


class Ran(NamedTuple):
    status: int
    output: str


def baseline(desk: Desk, task: Task, *, no_tests: bool) -> dict[str, int]:
    """A gate that has its count from an earlier version of the task keeps it."""
    counts = {name: count for name, count in task.baseline.items() if name in task.proposal.gates}
    for name in task.proposal.gates:
        if (gate := desk.gate_named(name)).count and name not in counts:
            count = _count(gate, ran := _run(desk, task, name, task.worktree))
            if count is None and not no_tests:
                remedy = "Mend that, or pass `--no-tests` if there are none yet"
                raise ServiceError(f"gate `{name}` gives no count of tests. {remedy}. It said: {_tail(ran)[-500:]}")
            counts[name] = count or 0
    return counts


@verb("task.gates")
def gates(desk: Desk, *, task: Name, only: Annotated[tuple[Word, ...], Field(max_length=50)] = ()) -> list[Body]:
    """Its required gates and the checks of its knowledge, or else `only` these."""
    found = _permitted(desk, task)
    names = dict.fromkeys(only or [*found.proposal.gates, *(c for pin in found.pins.values() for c in pin.checks)])
    defined = {name: desk.gate_named(name) for name in names}
    found, seen = looking.look(desk, found)
    root = seen.root or looking.target_checkout(desk, found)
    files = looking.snapshots(desk, found, root)
    before, results = seen.tree if seen.root else files.take(), []
    for name, gate in defined.items():
        ran = _run(desk, found, name, root)
        steady = files.take() == before
        run = _about(desk, seen._replace(root=root), gate.service) | {
            "passed": ran.status == 0 and steady,
            "status": ran.status,
            "count": _count(gate, ran),
            "definition": looking.definition(gate),
            "output_digest": hashlib.sha256(ran.output.encode()).hexdigest(),
            "artifacts": looking.artifacts(found) if seen.root else {},
            "note": _NOTES.get(ran.status, "") if steady else "files that git does not ignore changed while it ran",
        }
        results.append((name, run, _tail(ran)))
    for name, run, _ in results:
        desk.writer().add(
            _open(desk, found),
            "gate-ran",
            {"gate": name, "run": run},
            f"{name} {'passed' if run['passed'] else 'failed'}",
        )
    return [{"version": 1, "gate": name, **run, "output": output} for name, run, output in results]


@verb("task.report")
def report(
    desk: Desk, *, task: Name, passed: dict[Word, Prose], failed: dict[Word, Prose], service: Prose = ""
) -> Body:
    """Each item with what was seen. One with nothing to show is not checked. It replaces this tester's last."""
    found = _permitted(desk, task)
    if unknown := [item for item in (*passed, *failed) if item not in found.proposal.acceptance]:
        raise InputError(f"`{unknown[0]}` is not among its items: {', '.join(found.proposal.acceptance)}")
    looked, seen = looking.look(desk, found)
    results = {item: {"passed": True, "evidence": text} for item, text in passed.items() if text}
    results |= {item: {"passed": False, "evidence": text} for item, text in failed.items()}
    data = {"report": _about(desk, seen, service) | {"results": results}}
    after = desk.writer().add(_open(desk, found), "reported", data)
    items = {item: looking.item_state(after, item, seen.tree) for item in looked.proposal.acceptance}
    return {"version": 1, "task": after.id, "tree": seen.tree, "items": items}


@verb("task.review")
def review(desk: Desk, *, task: Name, blocking: _Findings = (), notes: _Findings = ()) -> Body:
    found = _permitted(desk, task)
    if not (blocking or notes):
        raise InputError("an empty review is no review: give `--blocking` or `--note`")
    _, seen = looking.look(desk, found)
    given = _about(desk, seen) | {"by_human": desk.by_human, "blocking": blocking, "notes": notes}
    desk.writer().add(_open(desk, found), "reviewed", {"review": given}, f"{len(blocking)} blocking")
    return {"version": 1, "task": found.id, **given}


@verb("task.waive")
def waive(desk: Desk, *, task: Name, gate: Word, owner: Name, due: date, reason: Said) -> Body:  # noqa: PLR0913
    found = looking.unended(desk, task)
    desk.ask("approve", found.id, task=desk.about(found))
    if gate not in found.proposal.gates or gate in found.waived:
        raise InputError(f"`{gate}` is waived already, or is not among its gates: {', '.join(found.proposal.gates)}")
    if due < desk.view.today:
        raise InputError(f"{due} is past")
    _, seen = looking.look(desk, found)
    for path, cause in holds.objections(
        desk.ground, found, "waive", list(seen.changes) or ["any file"], int(desk.view.now.timestamp())
    ):
        raise RefusedError(f"no gate is waived for a change to `{path}`: {cause.reason} [{cause.id}]", found.id)
    debt = Debt(
        **desk.new("d"), task=found.id, gate=gate, scope=found.proposal.write, owner=owner, due=due, reason=reason
    )
    desk.writer().add(_open(desk, found), "waived", {"gate": gate, "debt": debt.shown()}, f"{gate}: {reason}")
    return desk.sheet.put(debt).shown()


@verb("task.debts")
def debts(desk: Desk) -> list[Body]:
    desk.ask("request")
    today = desk.view.today
    return [debt.shown() | {"overdue": debt.due < today} for debt in desk.view.live(Debt)]


@verb("task.settle")
def settle(desk: Desk, *, debt: Name, reason: Said) -> Body:
    found = desk.sheet.get(Debt, debt)
    desk.ask("approve", found.task)
    if found.ended:
        raise InputError(f"debt `{found.id}` is settled already")
    desk.note("debt-settled", f"{found.id} {reason}", task=found.task)
    return desk.sheet.put(found.but(ended=f"settled by {desk.name}: {reason}")).shown()


def _permitted(desk: Desk, name: str) -> Task:
    task = looking.unended(desk, name)
    desk.ask("request", task.id, task=desk.about(task))
    if task.state in {"proposed", "approved"}:
        raise InputError(f"task `{task.id}` is {task.state}, so there is nothing to check yet")
    return task


def _open(desk: Desk, task: Task) -> Task:
    """As it is now. Evidence is for the version of the proposal that it was gathered under."""
    current = desk.sheet.get(Task, task.id)
    if current.ended or current.digest != task.digest:
        raise RefusedError(f"task `{task.id}` has changed meanwhile, and is {current.state}", task.id)
    return current


def _about(desk: Desk, seen: Look, service: str = "") -> dict[str, Any]:
    return {
        "by": desk.name,
        "time": desk.view.now.isoformat(),
        "tree": seen.tree,
        "worktree": seen.root,
        "service": service,
    }


def _run(desk: Desk, task: Task, name: str, root: str) -> Ran:
    gate = desk.gate_named(name)
    files = looking.snapshots(desk, task, root)
    for path in files.paths(files.take()) if gate.writes else ():
        if scopes.covers(gate.writes, path):
            raise InputError(f"gate `{name}` may write `{path}`, which git does not ignore: narrow its `writes`")
    session = Session(host="gate", workspace=root, id=f"{task.id}/{name}", task=task.id, gate=name)
    with _one_at_a_time:
        return Ran(
            *desk.run(desk.gate.tokens.signed(session), list(gate.argv), root, task.environment, 60 * gate.minutes)
        )


def _count(gate: Check, ran: Ran) -> int | None:
    found = (
        [int(text) for text in re.findall(gate.count, ran.output, re.MULTILINE) if re.fullmatch("[0-9]{1,9}", text)]
        if gate.count
        else []
    )
    return sum(found) if found else None


def _tail(ran: Ran) -> str:
    return redact(ran.output[-2 * SHOWN_CHARACTERS :])[-SHOWN_CHARACTERS:].strip()
