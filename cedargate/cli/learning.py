"""`knowledge`."""

from typing import Annotated

import typer

from cedargate.cli import showing, terminal
from cedargate.cli.showing import Reason, ask
from cedargate.cli.terminal import AsJson, Yes

app = typer.Typer(help="Lessons that workers are given, and held to.", no_args_is_help=True)

_Candidate = Annotated[str, typer.Argument(metavar="CANDIDATE")]


@app.command()
def submit(
    file: Annotated[str, typer.Argument(help="One entry, in YAML. - reads stdin.")], *, as_json: AsJson = False
) -> None:
    """Put a lesson forward."""
    from authz.work.lessons import Lesson

    found = ask("knowledge.submit", lesson=showing.document(Lesson, file))
    showing.result(found, f"It is candidate {found['id']}.", as_json=as_json)


@app.command()
def confirm(
    candidate: _Candidate, *, evidence: Annotated[str, typer.Option(metavar="TEXT")], as_json: AsJson = False
) -> None:
    """Say what you have seen that bears out another's candidate."""
    showing.result(ask("knowledge.confirm", candidate=candidate, evidence=evidence), "Recorded.", as_json=as_json)


@app.command()
def activate(candidate: _Candidate, *, yes: Yes = False, as_json: AsJson = False) -> None:
    """Add a candidate to knowledge.yaml."""
    for one in () if as_json else ask("knowledge.list"):
        if one.get("candidate") == candidate:
            shown = {key: one[key] for key in ("id", "kind", "text", "scope", "checks", "provenance", "author")}
            terminal.fields(shown | {"confirmed": [f"{by}: {text}" for by, text in one["confirmations"].items()]})
    showing.confirm("Give it to every later attempt in its scope?", yes=yes)
    found = ask("knowledge.activate", candidate=candidate)
    showing.result(found, f"`{found['id']}` is active, at revision {found['revision']}.", as_json=as_json)


@app.command()
def reject(candidate: _Candidate, *, reason: Reason, as_json: AsJson = False) -> None:
    """Drop a candidate."""
    showing.result(ask("knowledge.reject", candidate=candidate, reason=reason), "Rejected.", as_json=as_json)


@app.command()
def renew(
    lesson: Annotated[str, typer.Argument(metavar="ID")],
    *,
    review: Annotated[str, typer.Option(metavar="YYYY-MM-DD", help="When it is next to be reviewed.")],
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Say that a stale lesson still holds."""
    terminal.confirm(f"Does `{lesson}` still hold?", yes=yes)
    found = ask("knowledge.renew", lesson=lesson, review=review)
    showing.result(found, f"`{found['id']}` is active, at revision {found['revision']}.", as_json=as_json)


@app.command("list")
def listing(*, as_json: AsJson = False) -> None:
    """Show the active and stale lessons, and the candidates."""
    columns: showing.Columns = {
        "id": lambda one: one.get("candidate", one["id"]),
        "kind": "kind",
        "state": lambda one: one["state"] + f": {one['why']}" * bool(one["why"]),
        "scope": lambda one: ", ".join(one["scope"]) or "all",
        "text": "text",
    }
    showing.rows(ask("knowledge.list"), columns, as_json=as_json, empty="There is no lesson.", wide=2)
