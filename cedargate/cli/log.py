"""`log`, `log show` and `log verify`."""

import sys
from collections.abc import Iterable
from itertools import islice
from typing import Annotated, Any

import typer

from authz.access import Action
from authz.places import Places
from authz.text import shortened
from authz.verdict import Verdict
from cedargate.cli import terminal, times
from cedargate.cli.terminal import AsJson

SCREENFUL = 50

app = typer.Typer()


@app.callback(invoke_without_command=True)
def listing(  # noqa: PLR0913 - one for each filter
    context: typer.Context,
    *,
    verdict: Annotated[list[Verdict] | None, typer.Option(help="Any of these; repeatable.")] = None,
    since: times.Moment = None,
    until: times.Moment = None,
    host: Annotated[str, typer.Option(metavar="NAME", help="Calls from this host.")] = "",
    session: Annotated[str, typer.Option(metavar="ID", help="Calls of this agent session.")] = "",
    workspace: Annotated[str, typer.Option(metavar="DIR", help="Calls in this project.")] = "",
    action: Annotated[Action | None, typer.Option(help="Calls that make such an access.")] = None,
    rule: Annotated[str, typer.Option(metavar="ID", help="Calls that this rule decided.")] = "",
    observed: Annotated[bool, typer.Option("--observed", help="Calls that an observing rule would stop.")] = False,
    governance: Annotated[bool, typer.Option("--governance", help="Policy changes and approvals, not calls.")] = False,
    limit: Annotated[int | None, typer.Option(min=0, metavar="N", help="Only the newest N.")] = None,
    as_json: AsJson = False,
) -> None:
    """List decisions, newest first."""
    if context.invoked_subcommand:
        return
    from authz.text import encodable
    from authz.v1.admin_pb2 import RecordFilter
    from cedargate.admin import Admin
    from cedargate.asking import project_of

    wanted = RecordFilter(
        verdicts=verdict,
        since_us=since,
        until_us=until,
        host=encodable(host),
        session=encodable(session),
        workspace=workspace and project_of(workspace),
        action=action,
        rule=encodable(rule),
        observed=observed,
        governance=governance,
    )
    admin = Admin(Places.from_environment())
    if as_json:
        sys.stdout.writelines(text + "\n" for text in admin.record_texts(wanted, limit))
        return
    cut = limit is None and sys.stdout.isatty()
    records = admin.records(wanted, SCREENFUL + 1 if cut else limit)
    shown = print_records(islice(records, SCREENFUL if cut else None), governance=governance)
    if not shown:
        terminal.say("No record matches.", error=True)
    elif next(records, None):
        terminal.say(f"These are the newest {SCREENFUL}. `--limit N` shows more.", error=True)


def print_records(records: Iterable[dict[str, Any]], *, governance: bool = False) -> int:
    count, length = 0, 160 if sys.stdout.isatty() else 4000

    def row(record: dict[str, Any]) -> tuple[str, ...]:
        nonlocal count
        count += 1
        start = record["id"][: 8 if sys.stdout.isatty() else None], times.local(record.get("time", ""))
        if governance:
            detail = [record.get(key, "") for key in ("approval", "approver", "user", "policy_version", "summary")]
            return *start, record["kind"], record.get("workspace", ""), " ".join(filter(None, detail))
        verdict = record.get("verdict", "damaged") + (f" (would {record['observed']})" if "observed" in record else "")
        rules = record.get("observed_rules") or (record.get("rules", ()) if verdict != "allow" else ())
        why = record.get("failure") or ", ".join(rule["id"] for rule in rules)
        return *start, verdict, record.get("host", ""), shortened(_what(record), length), shortened(why, length)

    headings = ("event", "workspace", "detail") if governance else ("verdict", "host", "call", "rule")
    terminal.table(("id", "time", *headings), map(row, records), wide=-2)
    return count


def _what(record: dict[str, Any]) -> str:
    inside = record.get("workspace", "") + "/"
    operations = record.get("operations", ())
    return "; ".join(
        f"{operation['kind']} {operation['target'].removeprefix(inside)}".strip() for operation in operations
    )


@app.command()
def show(
    record_id: Annotated[str, typer.Argument(metavar="ID", help="An id, or its start.")], *, as_json: AsJson = False
) -> None:
    """Show one record in full."""
    from authz.text import encodable
    from cedargate.admin import Admin

    record = Admin(Places.from_environment()).record(encodable(record_id))
    if as_json:
        terminal.emit(record)
        return
    described = {
        "operations": lambda found: f"{found['kind']} {found['target']}",
        "rewritten": lambda found: found["target"],
        "accesses": lambda found: (
            f"{found['verdict']:5} {found['action']} {found['target']} [{', '.join(found['rules'])}]"
        ),
        **dict.fromkeys(
            ["rules", "observed_rules"],
            lambda found: " ".join(
                filter(None, [found["id"], found["reason"], f"({found.get('source') or found['layer']})"])
            ),
        ),
    }
    terminal.fields(
        {key: list(map(described[key], value)) if key in described else value for key, value in record.items()}
    )


@app.command()
def verify(*, as_json: AsJson = False) -> None:
    """Check that no record was edited, removed or moved. Exits 1 if one was."""
    from rich.console import Console
    from rich.progress import Progress

    from cedargate.admin import Admin

    with Progress(console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()) as progress:
        task = progress.add_task("Verifying")
        for report in Admin(Places.from_environment()).verify():
            progress.update(task, completed=report.checked, total=report.total)
    problems = list(report.problems)
    if as_json:
        terminal.emit(
            {
                "ok": not problems,
                "records": report.checked,
                "signed_through": report.signed_through,
                "problems": problems,
            }
        )
    else:
        for problem in problems:
            terminal.say(problem)
        intact = f"The log is intact: {report.checked} records, signed through record {report.signed_through}."
        terminal.say("The log is not as it was written." if problems else intact)
    raise typer.Exit(1 if problems else 0)
