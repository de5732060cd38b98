"""`task`."""

import os
import re
from typing import Annotated, Literal

import typer

from cedargate.cli import showing, terminal
from cedargate.cli.showing import Found, Reason, ask
from cedargate.cli.terminal import AsJson, Yes
from cedargate.cli.times import local

app = typer.Typer(help="Approved scope, holds and evidence, from a proposal to `verified`.", no_args_is_help=True)

_Id = Annotated[str, typer.Argument(metavar="ID")]
_Items = Annotated[list[str] | None, typer.Option(metavar="ITEM=EVIDENCE", help="What you saw; repeatable.")]
_Findings = Annotated[list[str] | None, typer.Option(metavar="TEXT", help="Repeatable.")]
_GATES_GET = "PATH|HOME|USER|LANG|LC_[A-Z]+|TZ|VIRTUAL_ENV|(?:JAVA|CARGO|RUSTUP|XDG_[A-Z]+)_HOME|GO(?:PATH|ROOT)"


def _moved(found: Found, *, as_json: bool) -> None:
    words = f"Task {found['id']} is {found['state']}." + f" Next: {found['next']}." * bool(found["next"])
    showing.result(found, words, as_json=as_json)


@app.command()
def propose(
    file: Annotated[str, typer.Argument(help="The proposal, in YAML. - reads stdin.")],
    *,
    task: Annotated[str | None, typer.Option(metavar="ID", help="As a new version of this task.")] = None,
    as_json: AsJson = False,
) -> None:
    """Propose a task: objective, write, forbidden, gates, acceptance and risk."""
    from authz.work.tasks.model import Proposal

    _moved(ask("task.propose", proposal=showing.document(Proposal, file), task=task), as_json=as_json)


@app.command()
def approve(
    name: _Id,
    *,
    digest: Annotated[str, typer.Option(metavar="VERSION", help="Only if it is still this version.")] = "",
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Approve the version that is shown, which issues its lease."""
    found = ask("task.show", task=name)
    if not as_json:
        terminal.fields(_proposal(found))
    terminal.confirm(f"Approve version {found['digest']}?", yes=yes)
    _moved(ask("task.approve", task=name, digest=digest or found["digest"]), as_json=as_json)


@app.command()
def start(
    name: _Id,
    *,
    worktree: Annotated[str, typer.Option(metavar="DIR", help="The default is the one that you are in.")] = "",
    no_tests: Annotated[
        bool, typer.Option("--no-tests", help="Take a gate that gives no count as having none.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Give it a worktree of its own, and count the tests there. Its gates will get your PATH."""
    environment = {key: value for key, value in os.environ.items() if re.fullmatch(_GATES_GET, key)}
    place = worktree and os.path.abspath(worktree)
    found = ask("task.start", task=name, worktree=place, environment=environment, no_tests=no_tests)
    for gate, count in () if as_json else found["baseline"].items():
        terminal.say(f"Gate {gate} starts with {count} tests.")
    _moved(found, as_json=as_json)


@app.command()
def gates(
    name: _Id,
    only: Annotated[list[str] | None, typer.Argument(metavar="[GATE]...")] = None,
    *,
    as_json: AsJson = False,
) -> None:
    """Have Cedargate run its gates, in the sandbox. Exits 1 if one fails."""
    runs = ask("task.gates", task=name, only=only)
    for run in runs:
        if as_json:
            terminal.emit(run)
            continue
        tests = f"{run['count']} tests" * (run["count"] is not None)
        terminal.line(["PASS" if run["passed"] else "FAIL", run["gate"], run["note"] or tests])
        terminal.quoted("" if run["passed"] else run["output"])
    raise typer.Exit(0 if all(run["passed"] for run in runs) else 1)


@app.command()
def submit(name: _Id, *, reason: Reason = "", as_json: AsJson = False) -> None:
    """Hand the work in for testing. Its files then stay as they are."""
    _moved(ask("task.submit", task=name, reason=reason), as_json=as_json)


@app.command()
def report(
    name: _Id,
    *,
    passed: Annotated[list[str] | None, typer.Option("--pass", metavar="ITEM=EVIDENCE", help="Repeatable.")] = None,
    fail: _Items = None,
    service: Annotated[str, typer.Option(metavar="URL", help="The running service that was tested.")] = "",
    as_json: AsJson = False,
) -> None:
    """As its tester, give a result for each acceptance item. One without evidence is not checked."""
    good, bad = (dict(text.partition("=")[::2] for text in given or ()) for given in (passed, fail))
    found = ask("task.report", task=name, passed=good, failed=bad, service=service)
    showing.result(found, "\n".join(f"{item}: {state}" for item, state in found["items"].items()), as_json=as_json)


@app.command()
def review(name: _Id, *, blocking: _Findings = None, note: _Findings = None, as_json: AsJson = False) -> None:
    """As its reviewer, give your findings. They replace your last."""
    showing.result(ask("task.review", task=name, blocking=blocking, notes=note), "Recorded.", as_json=as_json)


@app.command()
def attempt(
    name: _Id,
    outcome: Literal["product_failed", "environment_blocked", "needs_decision", "worker_lost", "acceptance_invalid"],
    *,
    reason: Reason,
    as_json: AsJson = False,
) -> None:
    """End an attempt that did not get there. Only product_failed uses a round."""
    _moved(ask("task.attempt", task=name, outcome=outcome, reason=reason), as_json=as_json)


@app.command()
def verify(name: _Id, *, reason: Reason = "", as_json: AsJson = False) -> None:
    """Move it to verified_in_workspace or, once integrated, to verified, if its evidence holds."""
    _moved(ask("task.verify", task=name, reason=reason), as_json=as_json)


@app.command()
def integrate(name: _Id, *, reason: Reason = "", as_json: AsJson = False) -> None:
    """After you have merged it: check that the target branch has the change."""
    _moved(ask("task.integrate", task=name, reason=reason), as_json=as_json)


@app.command()
def resume(name: _Id, *, reason: Reason = "", yes: Yes = False, as_json: AsJson = False) -> None:
    """Look at its changes, and lift its holds, its drift or its block."""
    found = ask("task.show", task=name, diff=not as_json)
    if not as_json:
        terminal.quoted(found.get("diff", ""), diff=True)
        terminal.fields(_standing(found))
    terminal.confirm("Let it go on with these changes?", yes=yes)
    _moved(ask("task.resume", task=name, tree=found.get("tree", "-"), reason=reason), as_json=as_json)


@app.command()
def cancel(name: _Id, *, reason: Reason, yes: Yes = False, as_json: AsJson = False) -> None:
    """End it for good, with its lease. Its files stay: `ledger rollback --task` undoes them."""
    showing.confirm(f"Cancel task {name}?", yes=yes)
    _moved(ask("task.cancel", task=name, reason=reason), as_json=as_json)


@app.command()
def waive(  # noqa: PLR0913 - one an option
    name: _Id,
    gate: str,
    *,
    owner: Annotated[str, typer.Option(metavar="NAME", help="Who owes it.")],
    due: Annotated[str, typer.Option(metavar="YYYY-MM-DD", help="After this day, it blocks new work in the scope.")],
    reason: Reason,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Let it be verified without one gate, as a debt."""
    terminal.confirm(f"Waive `{gate}` for {name}, as a debt of {owner} until {due}?", yes=yes)
    found = ask("task.waive", task=name, gate=gate, owner=owner, due=due, reason=reason)
    showing.result(found, f"Waived, as debt {found['id']}.", as_json=as_json)


@app.command()
def debts(*, as_json: AsJson = False) -> None:
    """Show the waived gates."""
    columns: showing.Columns = {key: key for key in ("id", "task", "gate", "owner")}
    columns = {**columns, "due": lambda one: one["due"] + " overdue" * one["overdue"], "reason": "reason"}
    showing.rows(ask("task.debts"), columns, as_json=as_json, empty="There is no debt.")


@app.command()
def settle(debt: _Id, *, reason: Reason, yes: Yes = False, as_json: AsJson = False) -> None:
    """Say that a debt has been paid."""
    terminal.confirm(f"Settle debt {debt}?", yes=yes)
    showing.result(ask("task.settle", debt=debt, reason=reason), "Settled.", as_json=as_json)


@app.command()
def board(
    *,
    only_open: Annotated[bool, typer.Option("--open", help="Not those that have ended.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show every task's state, holds, budget, drift and next action."""
    columns: showing.Columns = {
        "id": "id",
        "state": "state",
        "budget": lambda one: f"{one['budget_percent']}%",
        "drift": lambda one: f"{one['drift']:.2f}",
        "holds, or next": lambda one: ", ".join(one["holds"]) or one["next"] or one["reason"],
        "objective": "objective",
    }
    showing.rows(
        ask("task.board", everything=not only_open), columns, as_json=as_json, empty="There is no task.", wide=-2
    )


@app.command()
def show(name: _Id, *, as_json: AsJson = False) -> None:
    """Show one task, with its evidence and what it still lacks."""
    found = ask("task.show", task=name)
    if as_json:
        terminal.emit(found)
        return
    evidence = {
        "worktree": found["worktree"],
        "changed": found.get("changed", [])[:50],
        "gate runs": [f"{gate}: {state}" for gate, state in found.get("gates", {}).items()],
        "results": [f"{item}: {state}" for item, state in found.get("items", {}).items()],
        "reviews": [
            f"{one['by']}, {kind.removesuffix('s')}: {text}"
            for one in found["reviews"]
            for kind in ("blocking", "notes")
            for text in one[kind]
        ],
        "waived": ", ".join(found["waived"]),
        "knowledge": [f"{name}: {pin['text']}" for name, pin in found["pins"].items()],
        "lacks": [
            f"{kind.replace('_', ' ')}: {', '.join(some[:10])}" for kind, some in found.get("lacking", {}).items()
        ],
    }
    terminal.fields(_proposal(found) | evidence | _standing(found) | {"next": found["next"]})


@app.command()
def replay(name: Annotated[str | None, typer.Argument(metavar="[ID]")] = None, *, as_json: AsJson = False) -> None:
    """Rebuild one task, or all, from the events. Exits 1 if a stored state differs."""
    results = ask("task.replay", task=name)
    if name and not as_json:
        events = [one | {"time": local(one["time"]), "to": one["data"].get("to")} for one in results[0]["events"]]
        showing.rows(events, {key: key for key in ("seq", "time", "actor", "kind", "to", "reason")}, as_json=False)
    columns: showing.Columns = {
        "result": lambda one: "FAIL" if one["differing"] else "PASS",
        "id": "id",
        "state": "state",
        "events": "count",
        "differs in": lambda one: ", ".join(one["differing"]),
    }
    showing.rows(results, columns, as_json=as_json, empty="There is no task.")
    raise typer.Exit(1 if any(one["differing"] for one in results) else 0)


def _proposal(found: Found) -> dict[str, object]:
    proposal = found["proposal"]
    return {
        "task": f"{found['id']}, version {found['digest']}, by {found['proposed_by']}",
        **{key: proposal[key] for key in ("objective", "write", "forbidden", "gates", "artifacts", "risk", "target")},
        "acceptance": [f"{item}: {text}" for item, text in proposal["acceptance"].items()],
        "expects": f"{proposal['files']} files, within {proposal['hours']} hours",
    }


def _standing(found: Found) -> dict[str, object]:
    return {
        "state": f"{found['state']}, attempt {found['attempt']}, {found['rounds']} rounds used",
        "reason": found["reason"],
        "holds": [f"{why} [{rule}]" for rule, why in found["holds"].items()],
        "drift": [
            f"{found['drift']:.2f}: {found['drift_action']}",
            *(f"{signal} {why}" for signal, why in found["drift_signals"].items()),
        ],
    }
