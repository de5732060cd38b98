"""`ledger list`, `show`, `export` and `rollback`."""

import os
import re
import sys
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from authz.errors import InputError, StoreError
from authz.text import encodable, one_line, visible
from cedargate.cli import reach, terminal, times
from cedargate.cli.terminal import AsJson, Yes

if TYPE_CHECKING:
    from authz.v1.ledger_pb2 import ChangeFilter

Record = dict[str, Any]

app = typer.Typer(help="What calls changed, and undoing it.", no_args_is_help=True)

_Path = Annotated[str, typer.Option("--path", metavar="PATH", help="Changes to this file, or below this directory.")]
_Agent = Annotated[str, typer.Option(metavar="NAME", help="A host, a session's id, or a subagent's id or kind.")]
_Session = Annotated[str, typer.Option(metavar="ID", help="One agent session.")]
_Turn = Annotated[str, typer.Option(metavar="ID", help="One request of the user.")]
_Task = Annotated[str, typer.Option(metavar="ID", help="Runs with this CEDARGATE_TASK.")]
_Workspace = Annotated[str, typer.Option(metavar="DIR", help="One project.")]
_Violations = Annotated[bool, typer.Option("--violations", help="Changes that the policy would have refused.")]
_Limit = Annotated[int | None, typer.Option(min=1, metavar="N", help="Only the newest N.")]


def _filter(given: dict[str, Any]) -> "ChangeFilter":
    """From the options of the command that is running."""
    from authz.v1.ledger_pb2 import ChangeFilter

    parent, name = os.path.split(os.path.abspath(given.get("path", "")))
    return ChangeFilter(
        **{key: encodable(given.get(key, "")) for key in ("agent", "turn", "task")},
        session=reach.session(given.get("session", "")),
        id=encodable(given.get("change") or ""),
        workspace=given.get("workspace") and reach.project(given["workspace"]),
        path=os.fsencode(os.path.join(os.path.realpath(parent), name)) if given.get("path") else b"",
        since_us=given.get("since"),
        until_us=given.get("until"),
        violations=given.get("violations"),
    )


def _sound(records: Iterable[Record]) -> Iterator[Record]:
    """Every record, and then an error if any was damaged."""
    damaged = []
    for record in records:
        damaged += [record["id"]] * ("damaged" in record)
        yield record
    if damaged:
        raise StoreError(f"the ledger is damaged: {', '.join(damaged[:10])} cannot be read as written")


def _actor(record: Record) -> str:
    actor = record["actor"]
    name = str(actor.get("user") or "/".join(filter(None, [actor["host"], actor.get("subagent_kind")])))
    return f"{name} on {record['machine_name']}" if "machine_name" in record else name


def _row(record: Record) -> tuple[str, ...]:
    if "paths" not in record:
        return record["id"], "", "", "damaged", ""
    entries = record["paths"].values()
    marks = {
        "violation": record["violations"],
        "undone": record["undone_by"],
        "uncertain": record["outcome"] == "unconfirmed" or any("shared_with" in entry for entry in entries),
        "not all restorable": any(entry["before"] and not entry["restorable"] for entry in entries),
    }
    summary = record["summary"] + "".join(f" [{mark}]" for mark, holds in marks.items() if holds)
    return record["id"], times.local(record["time"]), _actor(record), summary, record["intent"]


# The filters are read from the context, in `_filter`.
# ruff: noqa: ARG001, PLR0913


@app.command("list")
def listing(
    context: typer.Context,
    *,
    path: _Path = "",
    agent: _Agent = "",
    session: _Session = "",
    turn: _Turn = "",
    task: _Task = "",
    workspace: _Workspace = "",
    since: times.Moment = None,
    until: times.Moment = None,
    violations: _Violations = False,
    limit: _Limit = None,
    as_json: AsJson = False,
) -> None:
    """List changes, newest first."""
    records = reach.admin().changes(_filter(context.params), limit or 0)
    if as_json:
        for record in _sound(records):
            terminal.emit(record)
        return
    listed = list(records)
    rows = [_row(record) for record in listed]
    if len({record.get("workspace") for record in listed}) > 1:
        names = (os.path.basename(record.get("workspace", "")) for record in listed)
        rows = [(*row[:3], f"{name}: {row[3]}", row[4]) for row, name in zip(rows, names, strict=True)]
    terminal.table(("id", "time", "by", "change", "intent"), rows, wide=-2)
    if not list(_sound(listed)):
        terminal.say("No change matches.", error=True)


@app.command()
def export(
    context: typer.Context,
    *,
    form: Annotated[Literal["markdown", "jsonl"], typer.Option("--format")] = "markdown",
    diffs: Annotated[bool, typer.Option("--diffs", help="Include each change's diff.")] = False,
    path: _Path = "",
    agent: _Agent = "",
    session: _Session = "",
    turn: _Turn = "",
    task: _Task = "",
    workspace: _Workspace = "",
    since: times.Moment = None,
    until: times.Moment = None,
    violations: _Violations = False,
    limit: _Limit = None,
    as_json: AsJson = False,
) -> None:
    """Print changes as Markdown or JSON Lines, newest first."""
    if diffs and reach.fleet.get():
        raise InputError("diffs stay on the machine that made the change: run `cedargate ledger export --diffs` there")
    for record in _sound(reach.admin().changes(_filter(context.params), limit or 0, diffs=diffs)):
        if as_json or form == "jsonl":
            terminal.emit(record)
        else:
            sys.stdout.write(_markdown(record))


def _described(record: Record) -> dict[str, Any]:
    if "paths" not in record:
        return record
    paths = [
        f"{entry['change']} {entry['from'] + ' to ' if 'from' in entry else ''}{name}"
        + ("" if entry["restorable"] else f" (cannot be restored: {entry['why']})")
        + (f" (or by {', '.join(entry['shared_with'])})" if "shared_with" in entry else "")
        for name, entry in record["paths"].items()
    ]
    return {
        "time": times.local(record["time"]),
        "by": _actor(record),
        **{key: record[key] for key in ("intent", "session", "turn", "task", "tool", "outcome", "decision", "root")},
        "paths": paths,
        "violations": [
            f"{found['action']} {found['path']} [{', '.join(found['rules'])}]" for found in record["violations"]
        ],
        **{key: record[key] for key in ("derived_from", "notes", "undone_by")},
        "undo": "" if record["undone_by"] else record["undo"],
    }


def _fenced(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def _markdown(record: Record) -> str:
    """All that an agent or a user wrote goes in code spans, where nothing is markup."""
    lines = [f"## {record['id']}", ""]
    for name, value in _described(record).items():
        texts = [one_line(str(text)) for text in (value if isinstance(value, list) else [value]) if text]
        spans = [f"{_fenced(text, 1)} {text} {_fenced(text, 1)}" for text in texts]
        lines += (
            [f"- {name}: {spans[0]}"]
            if len(spans) == 1
            else [f"- {name}:", *(f"  - {s}" for s in spans)]
            if spans
            else []
        )
    if diff := visible(record.get("diff", "")):
        lines += ["", f"{_fenced(diff, 3)}diff", diff + _fenced(diff, 3)]
    return "\n".join([*lines, "", ""])


@app.command()
def show(
    context: typer.Context,
    change: Annotated[str, typer.Argument(metavar="ID", help="An id, or its start.")],
    *,
    as_json: AsJson = False,
) -> None:
    """Show one change, with its diff and the decision behind it."""
    admin = reach.admin()
    for record in _sound(admin.changes(_filter(context.params | {"change": change or "?"}), diffs=True)):
        try:
            decision = admin.record(record.get("decision") or "?")
        except InputError:
            decision = {}
        if as_json:
            terminal.emit(record | {"decision_record": decision or None})
            continue
        calls = [f"{operation['kind']} {operation['target']}" for operation in decision.get("operations", ())]
        rules = ", ".join(rule["id"] for rule in decision.get("rules", ()))
        verdict = " ".join(filter(None, [decision.get("verdict"), rules and f"[{rules}]", decision.get("approver")]))
        terminal.fields({"id": record["id"], "call": calls, "verdict": verdict} | _described(record))
        terminal.quoted(record.get("diff", ""), diff=True)


def _explain(plan: Record) -> None:
    terminal.fields({
        "undoes": [f"{record['id']} {record['summary']}" for record in plan["records"]],
        "in": plan["root"],
        "will": [f"{step['action']} {step['path']}" for step in plan["steps"]],
        "leaves": [f"{left['path']}: {left['why']}" for left in plan["skipped"]],
        "notes": list(dict.fromkeys(note for record in plan["records"] for note in record["notes"])),
    })  # fmt: skip
    terminal.quoted(plan["diff"], diff=True)
    if any(left.get("uncertain") for left in plan["skipped"]):
        terminal.say("`--include-uncertain` undoes the doubtful ones too.")
    for conflict in plan["conflicts"]:
        terminal.say(one_line(f"Conflict in {conflict['path']}: {conflict['why']}."))
        terminal.quoted(conflict["diff"], diff=True)


@app.command()
def rollback(
    context: typer.Context,
    change: Annotated[str | None, typer.Argument(metavar="[ID]", help="One change.")] = None,
    *,
    last: Annotated[bool, typer.Option("--last", help="The latest turn that changed this project.")] = False,
    turn: _Turn = "",
    session: _Session = "",
    task: _Task = "",
    workspace: _Workspace = "",
    include_uncertain: Annotated[
        bool, typer.Option("--include-uncertain", help="Also undo what someone else may have changed.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show what would be done.")] = False,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Undo a change, a turn, a session or a task. Later edits are kept; one that overlaps stops it, with exit 1."""
    from authz.v1 import ledger_pb2 as pb

    if not (change or last or turn or session or task):
        raise typer.BadParameter("give an ID, `--last`, `--turn`, `--session` or `--task`")
    admin, given = reach.admin(), context.params
    if last:
        given = given | {"workspace": workspace or "."}
        standing = (
            r for r in _sound(admin.changes(_filter(given))) if r.get("kind") == "change" and not r["undone_by"]
        )
        if (latest := next(standing, None)) is None:
            raise InputError("no change in this project is left to roll back")
        given |= {
            "session": latest["session"],
            "turn": latest["turn"],
            "change": "" if latest["turn"] else latest["id"],
        }
    request = pb.RollbackRequest(filter=_filter(given), include_uncertain=include_uncertain)
    plan = admin.rollback(request)
    acting = bool(plan["steps"]) and not plan["conflicts"] and not dry_run
    if not as_json or (acting and not yes):
        _explain(plan)
    answers = {"accept": pb.ANSWER_ACCEPT, "reject": pb.ANSWER_REJECT, "defer": pb.ANSWER_DEFER}
    answer = "" if not acting else "accept" if yes else terminal.choose("Roll this back?", list(answers))
    if answer:
        request.answer, request.digest = answers[answer], plan["digest"]
        plan = admin.rollback(request)
    if as_json:
        terminal.emit(plan | {"answer": answer or None})
    elif plan.get("record"):
        done = "Rolled back in part" if plan["skipped"] else "Rolled back"
        terminal.say(f"{done}. `cedargate ledger rollback {plan['record']}` brings it back.")
    else:
        later = " Run the same command when you are ready." if answer == "defer" else ""
        terminal.say(f"Nothing was changed.{later}")
    raise typer.Exit(1 if plan["conflicts"] or (plan["skipped"] and not plan["steps"]) else 0)
