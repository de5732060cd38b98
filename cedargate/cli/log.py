"""`log` and `log show`."""

import sys
from collections import Counter
from collections.abc import Iterable
from itertools import islice
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from authz.access import Action
from authz.text import encodable, shortened, timestamp
from authz.verdict import Verdict
from cedargate import spreadsheet
from cedargate.cli import reach, terminal, times
from cedargate.cli.terminal import AsJson
from cedargate.cli.times import Moment

if TYPE_CHECKING:
    from authz.v1.admin_pb2 import RecordFilter
    from cedargate.admin import Admin

SCREENFUL = 50
BACKLOG = 10

app = typer.Typer()

_Field = Literal[
    "verdict", "outcome", "user", "agent", "host", "session", "workspace", "repository", "action", "path", "rule",
    "task", "kind", "machine", "day", "hour",
]  # fmt: skip
_PERIODS = {"day": len("2027-01-31"), "hour": len("2027-01-31 14")}


@app.callback(invoke_without_command=True)
def listing(  # noqa: C901, PLR0913 - one for each filter
    context: typer.Context,
    *,
    verdict: Annotated[list[Verdict] | None, typer.Option(help="Any of these; repeatable.")] = None,
    since: Moment = None,
    until: Moment = None,
    outcome: Annotated[Literal["ran", "failed", "none"] | None, typer.Option(help="What the host reported.")] = None,
    user: Annotated[str, typer.Option(metavar="NAME", help="Calls under this OS user.")] = "",
    agent: Annotated[str, typer.Option(metavar="NAME", help="Such as claude, or claude/reviewer for a subagent.")] = "",
    host: Annotated[str, typer.Option(metavar="NAME", help="Calls from this host.")] = "",
    machine: Annotated[str, typer.Option(metavar="NAME", help="At a hub: calls on this machine.")] = "",
    session: Annotated[str, typer.Option(metavar="ID", help="Calls of this agent session.")] = "",
    task: Annotated[str, typer.Option(metavar="ID", help="Calls, or with --governance events, of this task.")] = "",
    workspace: Annotated[str, typer.Option(metavar="DIR", help="Calls in this project.")] = "",
    repository: Annotated[str, typer.Option(metavar="URL", help="Calls in a clone of this repository.")] = "",
    action: Annotated[Action | None, typer.Option(help="Calls that make such an access.")] = None,
    path: Annotated[str, typer.Option(metavar="GLOB", help="Calls that reach such a path.")] = "",
    rule: Annotated[str, typer.Option(metavar="ID", help="Calls that this rule decided.")] = "",
    observed: Annotated[bool, typer.Option("--observed", help="Calls that an observing rule would stop.")] = False,
    governance: Annotated[bool, typer.Option("--governance", help="Policy changes and approvals, not calls.")] = False,
    by: Annotated[_Field | None, typer.Option(help="Count the records for each value of this.")] = None,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Go on printing records as they come.")] = False,
    limit: Annotated[int | None, typer.Option(min=0, metavar="N", help="Only the first N.")] = None,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV.")] = False,
    as_json: AsJson = False,
) -> None:
    """List or count decisions, newest first."""
    if context.invoked_subcommand:
        if any(context.params.values()):
            raise typer.BadParameter(f"options go after `{context.invoked_subcommand}`, which has its own")
        return
    if (as_csv and (as_json or follow)) or (by and follow):
        raise typer.BadParameter("`--csv` goes with neither `--json` nor `--follow`, and `--by` not with `--follow`")
    from authz.v1.admin_pb2 import RecordFilter

    if since and until and since >= until:
        raise typer.BadParameter("`--since` must come before `--until`; a date by itself is its first moment")
    if machine and not reach.fleet.get():
        raise typer.BadParameter("`--machine` is for `cedargate hub log`")
    absolute = path.startswith("/") and not reach.fleet.get()
    if absolute and path.startswith(inside := f"{reach.project(workspace or '.')}/"):
        workspace, path = inside, path[len(inside) - 1 :]
    texts = {"user": user, "agent": agent, "host": host, "repository": repository, "path": path}
    texts |= {"rule": rule, "task": task, "machine": machine, "workspace": workspace and reach.project(workspace)}
    wanted = RecordFilter(
        verdicts=verdict,
        since_us=since,
        until_us=until,
        outcome=outcome,
        action=action,
        observed=observed,
        governance=governance,
        changes=False,
        session=reach.session(session),
        **{name: encodable(text) for name, text in texts.items()},
    )
    admin = reach.admin()
    if since or until or by in _PERIODS or not (as_json or as_csv or by):
        terminal.say(times.described(since, until), error=True)
    if by:
        _print_counts(by, _counted(admin, wanted, by, limit), as_csv=as_csv, as_json=as_json)
    elif follow:
        _follow(admin, wanted, BACKLOG if limit is None else limit, as_json=as_json)
    elif as_json:
        sys.stdout.writelines(text + "\n" for text in admin.record_texts(wanted, limit))
    elif as_csv:
        spreadsheet.write(sys.stdout, spreadsheet.COLUMNS, map(spreadsheet.row, admin.records(wanted, limit)))
    else:
        _print_screenful(admin, wanted, limit)


def _follow(admin: "Admin", wanted: "RecordFilter", backlog: int, *, as_json: bool) -> None:
    for records in admin.follow(wanted, backlog):
        for record in records:
            terminal.emit(record) if as_json else terminal.line(_row(record, governance=wanted.governance))
        sys.stdout.flush()


def _counted(admin: "Admin", wanted: "RecordFilter", by: str, limit: int | None) -> list[tuple[str, int]]:
    if by not in _PERIODS:
        return list(admin.counts(wanted, by, limit or 0).items())[:limit]
    periods = Counter[str]()
    for start_us, count in admin.timeline(wanted).items():
        periods[times.local(timestamp(start_us))[: _PERIODS[by]] + ":00" * (by == "hour")] += count
    return sorted(periods.items(), reverse=True)[:limit]


def _print_counts(by: str, counts: list[tuple[str, int]], *, as_csv: bool, as_json: bool) -> None:
    if as_json:
        for value, count in counts:
            terminal.emit({by: value, "count": count})
    elif as_csv:
        spreadsheet.write(sys.stdout, (by, "count"), ((value, str(count)) for value, count in counts))
    else:
        terminal.table(("count", by), ((str(count), value) for value, count in counts))


def _print_screenful(admin: "Admin", wanted: "RecordFilter", limit: int | None) -> None:
    cut = limit is None and sys.stdout.isatty()
    records = admin.records(wanted, SCREENFUL + 1 if cut else limit)
    if not print_records(islice(records, SCREENFUL if cut else None), governance=wanted.governance):
        terminal.say("No record matches.", error=True)
    elif next(records, None):
        terminal.say(f"These are the newest {SCREENFUL}. `--limit N` shows more.", error=True)


def print_records(records: Iterable[dict[str, Any]], *, governance: bool = False) -> int:
    count = 0

    def counted(record: dict[str, Any]) -> tuple[str, ...]:
        nonlocal count
        count += 1
        return _row(record, governance=governance)

    headings = ("event", "workspace", "detail") if governance else ("verdict", "host", "call", "rule")
    terminal.table(("id", "time", *["machine"] * reach.fleet.get(), *headings), map(counted, records), wide=-2)
    return count


def _row(record: dict[str, Any], *, governance: bool) -> tuple[str, ...]:
    length = 160 if sys.stdout.isatty() else 4000
    start = [record["id"][: 8 if sys.stdout.isatty() else None], times.local(record.get("time", ""))]
    start += [record["machine_name"]] if "machine_name" in record else []
    if governance:
        by = record.get("actor") or record.get("approver") or record.get("user")
        named = {"by": by, "approval": record.get("approval"), "session": record.get("session")}
        named["policy"] = record.get("policy_version") if "previous" in record else ""
        detail = [record.get("summary"), *(f"{name} {value}" for name, value in named.items() if value)]
        return *start, record["kind"], record.get("workspace", ""), "; ".join(filter(None, detail))
    verdict = record.get("verdict", "damaged") + (f" (would {record['observed']})" if "observed" in record else "")
    rules = record.get("observed_rules") or (record.get("rules", ()) if verdict != "allow" else ())
    why = record.get("failure") or ", ".join(rule["id"] for rule in rules)
    return *start, verdict, record.get("host", ""), shortened(spreadsheet.call(record), length), shortened(why, length)


@app.command()
def show(
    record_id: Annotated[str, typer.Argument(metavar="ID", help="An id, or its start.")], *, as_json: AsJson = False
) -> None:
    """Show one record, with its rules as they then read, its approval and what it changed."""
    record = reach.admin().dossier(encodable(record_id))
    if as_json:
        terminal.emit(record)
        return
    joined = record.pop("joined")
    described = {
        "operations": lambda found: f"{found['kind']} {found['target']}",
        "rewritten": lambda found: found["target"],
        "accesses": lambda found: (
            f"{found['verdict']:5} {found['action']} {found['target']} [{', '.join(found['rules'])}]"
        ),
        **dict.fromkeys(["rules", "observed_rules"], lambda found: f"{found['id']} {found['reason']}".strip()),
    }
    if approval := joined["approval"]:
        record["approval"] += f", {approval['state']}" + f" ({approval['approver']})" * bool(approval["approver"])
    terminal.fields(
        {key: list(map(described[key], value)) if key in described else value for key, value in record.items()}
    )
    print_rules(joined["rules"])
    for change in joined["changes"]:
        terminal.say()
        terminal.heading(f"change {change['id']}: {'damaged' if 'damaged' in change else change['summary']}")
        terminal.quoted(change.get("diff", ""), diff=True)


def print_rules(rules: Iterable[dict[str, str]]) -> None:
    for rule in rules:
        terminal.say()
        terminal.heading(f"{rule['id']}, at {rule['source']}")
        terminal.quoted(rule["text"])
