"""`lease`, `lock` and `budget`."""

import re
import time
from typing import Annotated, Literal

import typer

from cedargate.cli import showing, terminal
from cedargate.cli.showing import Duration, Everything, Found, Reason, ask
from cedargate.cli.terminal import AsJson, Yes
from cedargate.cli.times import duration, local

lease = typer.Typer(help="Who may change which files, and for how long.", no_args_is_help=True)
lock = typer.Typer(help="Keep others off a file, resource, contract, data set or environment.", no_args_is_help=True)
budget = typer.Typer(help="What work may cost.", no_args_is_help=True)

_Id = Annotated[str, typer.Argument(metavar="ID")]
_Kind = Annotated[str, typer.Argument(metavar="KIND", help="A name under `budgets` in config.toml.")]
_Amount = Annotated[int, typer.Argument(metavar="N", min=1)]


def _granted(found: Found) -> str:
    if found["full_access"]:
        return "full access"
    files = ", ".join(found["write"]) + (f" but not {', '.join(found['excepted'])}" if found.get("excepted") else "")
    parts = [files and f"{'change' if found['delete'] else 'write'} {files}", "commit" * found["commit"]]
    return " and ".join(filter(None, parts))


@lease.command()
def grant(  # noqa: PLR0913 - one an option
    *,
    seconds: Annotated[int, typer.Option("--for", parser=duration, metavar="TIME", help="Such as 30m or 1h.")],
    write: Annotated[list[str] | None, typer.Option(metavar="GLOB", help="Below the workspace; repeatable.")] = None,
    to: Annotated[
        str, typer.Option(metavar="AGENT", help="A worker, a task, a host or session:ID. * is the workspace's agents.")
    ] = "*",
    uses: Annotated[int | None, typer.Option(min=1, metavar="N", help="At most this many calls.")] = None,
    no_delete: Annotated[bool, typer.Option("--no-delete", help="Refuse calls that delete.")] = False,
    commit: Annotated[bool, typer.Option("--commit", help="Let it stage and commit.")] = False,
    full_access: Annotated[
        bool, typer.Option("--full-access", help="All files and commits, whatever its role.")
    ] = False,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Let an agent change these files, and nobody else."""
    from hooks import hosts

    wanted = {"write": write or [], "delete": not no_delete, "commit": commit, "full_access": full_access}
    if not re.match(r"\*$|[wt]-|session:|host:", to) and to not in hosts.NAMES:
        raise typer.BadParameter(
            f"`{to}` is no worker or task, nor one of {', '.join(hosts.NAMES)}. A framework is `host:NAME`"
        )
    to = to.removeprefix("host:")
    whom = "this workspace's agents" if to == "*" else to
    if what := _granted(wanted):
        showing.confirm(f"Grant {whom}: {what}, for {seconds / 60:g} minutes?", yes=yes)
    found = ask("lease.grant", seconds=seconds, to=to, uses=uses, **wanted)
    showing.result(found, f"Lease {found['id']} for {whom}: {what}, until {local(found['expires'])}.", as_json=as_json)


@lease.command()
def revoke(name: _Id, *, reason: Reason = "", yes: Yes = False, as_json: AsJson = False) -> None:
    """End a lease. The next call that needs it is denied."""
    showing.confirm(f"Revoke lease {name}?", yes=yes)
    showing.result(ask("lease.revoke", lease=name, reason=reason), "Revoked.", as_json=as_json)


@lease.command("list")
def leases(*, everything: Everything = False, as_json: AsJson = False) -> None:
    """Show the leases."""
    columns: showing.Columns = {
        "id": "id",
        "holder": "holder",
        "until": lambda one: one["ended"] or local(one["expires"]),
        "uses": lambda one: one["uses"] and f"{one['used']} of {one['uses']}",
        "may": _granted,
    }
    showing.rows(ask("lease.list", everything=everything), columns, as_json=as_json, empty="There is no lease.")


@lock.command()
def acquire(  # noqa: PLR0913 - one an option
    kind: Literal["file", "resource", "contract", "data", "environment"],
    name: Annotated[str, typer.Argument(help="For files, a glob.")],
    *,
    mode: Annotated[Literal["read", "write", "intent", "advisory"], typer.Option()] = "write",
    seconds: Duration = None,
    wait: Annotated[int | None, typer.Option(parser=duration, metavar="TIME", help="Wait this long for it.")] = None,
    as_json: AsJson = False,
) -> None:
    """Take a lock, or extend your own. A worker's lasts for its run, and any other for an hour."""
    deadline = time.monotonic() + (wait or 0)
    wanted = {"kind": kind, "name": name, "mode": mode, "seconds": seconds}
    while (found := ask("lock.acquire", **wanted, wait=time.monotonic() < deadline))["waiting"]:
        time.sleep(1)
    showing.result(found, "\n".join([f"Lock {found['id']} is yours.", *found["beside"]]), as_json=as_json)


@lock.command()
def release(name: _Id, *, as_json: AsJson = False) -> None:
    """Give up a lock of your own."""
    showing.result(ask("lock.release", lock=name), "Released.", as_json=as_json)


@lock.command("break")
def force(name: _Id, *, reason: Reason, yes: Yes = False, as_json: AsJson = False) -> None:
    """Release someone else's lock."""
    showing.confirm(f"Break lock {name}, whatever its holder is doing?", yes=yes)
    showing.result(ask("lock.break", lock=name, reason=reason), "Broken.", as_json=as_json)


@lock.command("list")
def locks(*, as_json: AsJson = False) -> None:
    """Show the locks, and who waits for whom."""
    columns: showing.Columns = {
        **{key: key for key in ("id", "holder", "mode", "kind")},
        "until": lambda one: f"waits for {', '.join(one['waits_for'])}" if one["waiting"] else local(one["expires"]),
        "name": "name",
    }
    showing.rows(ask("lock.list"), columns, as_json=as_json, empty="There is no lock.")


def _accounts(found: list[Found], *, as_json: bool) -> None:
    columns = {key: key for key in ("account", "kind", "spent", "limit", "added", "borrowed")}
    showing.rows(found, columns, as_json=as_json, empty="Nothing has been spent.")


@budget.command()
def report(
    kind: _Kind,
    amount: _Amount,
    *,
    to: Annotated[str | None, typer.Option(metavar="ID", help="For a human: the task or worker that it cost.")] = None,
    as_json: AsJson = False,
) -> None:
    """Record a cost."""
    _accounts(ask("budget.report", kind=kind, amount=amount, to=to), as_json=as_json)


@budget.command()
def borrow(kind: _Kind, amount: _Amount, *, as_json: AsJson = False) -> None:
    """Raise your own budget from the pool."""
    _accounts(ask("budget.borrow", kind=kind, amount=amount), as_json=as_json)


@budget.command()
def add(
    kind: _Kind,
    amount: _Amount,
    *,
    to: Annotated[str, typer.Option(metavar="ID", help="A task, a worker, * or the pool.")] = "pool",
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Add to a budget, which lets paused work go on."""
    terminal.confirm(f"Add {amount} {kind} to {to}?", yes=yes)
    _accounts(ask("budget.add", kind=kind, amount=amount, to=to), as_json=as_json)


@budget.command("list")
def budgets(*, as_json: AsJson = False) -> None:
    """Show what has been spent, and the limits."""
    _accounts(ask("budget.list"), as_json=as_json)
