"""`worker`."""

import os
import shlex
from typing import Annotated

import typer

from cedargate.cli import showing, terminal
from cedargate.cli.showing import Duration, Everything, Found, Reason, ask
from cedargate.cli.terminal import AsJson, Yes
from cedargate.cli.times import local

app = typer.Typer(help="Start headless agents, each with a role and limits of its own.", no_args_is_help=True)

_Id = Annotated[str, typer.Argument(metavar="ID")]


@app.command()
def plan(  # noqa: PLR0913 - one an option
    profile: Annotated[str, typer.Argument(help="A name under `workers` in config.toml.")],
    *,
    prompt: Annotated[str, typer.Option(metavar="TEXT", help="What it is to do. - reads stdin.")] = "",
    task: Annotated[str, typer.Option(metavar="ID", help="Work on this task, in its worktree.")] = "",
    worktree: Annotated[str, typer.Option(metavar="DIR", help="The default is the one that you are in.")] = "",
    write: Annotated[list[str] | None, typer.Option(metavar="GLOB", help="Lease it these files; repeatable.")] = None,
    seconds: Duration = None,
    as_json: AsJson = False,
) -> None:
    """Show exactly what would start, with the fingerprint that `launch` takes. It holds for 15 minutes."""
    from cedargate import work

    order = {"profile": profile, "prompt": showing.text_of("-") if prompt == "-" else prompt, "task": task}
    limits = {"write": write or [], "seconds": seconds or 3600, "worktree": worktree and os.path.abspath(worktree)}
    _show(work.plan(order | limits), as_json=as_json)


@app.command()
def launch(
    fingerprint: str,
    *,
    wait: Annotated[bool, typer.Option("--wait", help="Wait for its end, and exit as it does.")] = False,
    as_json: AsJson = False,
) -> None:
    """Start the worker of a plan, once."""
    from cedargate import work

    found = work.launch(fingerprint)
    if not wait:
        showing.result(found, f"{found['id']} has started. Its output goes to {found['output']}.", as_json=as_json)
        return
    _show(found := work.wait(found["id"]), as_json=as_json)
    raise typer.Exit(code if (code := found["end"].get("exit_code")) is not None else 1)


@app.command("list")
def listing(*, everything: Everything = False, as_json: AsJson = False) -> None:
    """Show the workers and the plans."""
    columns: showing.Columns = {
        "id": "id",
        "state": lambda one: one["ended"] or one["state"],
        "role": lambda one: one["profile"]["role"],
        "host": lambda one: one["profile"]["host"],
        "task": "task",
        "since": lambda one: local(one["created"]),
        "worktree": "worktree",
    }
    showing.rows(ask("worker.list", everything=everything), columns, as_json=as_json, empty="There is no worker.")


@app.command()
def show(name: _Id, *, as_json: AsJson = False) -> None:
    """Show one worker: its plan, its receipt and its end."""
    _show(ask("worker.list", worker=name)[0], as_json=as_json)


@app.command()
def stop(name: _Id, *, reason: Reason = "", yes: Yes = False, as_json: AsJson = False) -> None:
    """End a worker, or reconcile one that is lost: record what it left uncommitted, and release what it holds."""
    from cedargate import work

    terminal.confirm(f"End {name}, and release its leases and locks?", yes=yes)
    _show(work.stop(name, reason), as_json=as_json)


def _show(found: Found, *, as_json: bool) -> None:
    if as_json:
        terminal.emit(found)
        return
    planned, end, lease = found["plan"], found["end"], found["plan"]["lease"]
    terminal.fields(
        {
            "worker": f"{found['id']} ({found['ended'] or found['state']})",
            "profile": " ".join(f"{key}={value}" for key, value in planned["profile"].items() if value),
            "task": planned["task"] and f"{planned['task']}, attempt {planned['attempt']}",
            "command": shlex.join(planned["argv"]),
            "environment": " ".join(planned["variables"]),
            "worktree": planned["worktree"],
            "lease": lease and f"{', '.join(lease['write'])} for {lease['seconds'] / 60:g} minutes",
            "knowledge": [f"{pin['id']} revision {pin['revision']}" for pin in planned["knowledge"]],
            "fingerprint": found["fingerprint"],
            "signature": found["receipt"].get("signature"),
            "output": found.get("output"),
            "exit code": end.get("exit_code"),
            "uncommitted": end.get("not_inspected") or end.get("paths"),
            "diff": end.get("changed") and end["diff"] or "",  # noqa: RUF021
        }
    )
    if found["state"] == "planned":
        if planned["profile"]["mode"] != "read-only" and not (lease or planned["task"]):
            terminal.say(f"It can change nothing until you run `cedargate lease grant --to {found['id']}`.")
        terminal.say(f"Start it with `cedargate worker launch {found['fingerprint']}`.")
