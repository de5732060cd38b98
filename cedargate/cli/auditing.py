"""`log verify`, `log export`, `log key`, `log prune`, `freeze`, `unfreeze` and `console`."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import chain, repeat
from typing import Annotated, Any, BinaryIO

import typer

from authz.errors import InputError
from authz.places import Places
from authz.text import encodable
from cedargate.cli import reach, terminal, times
from cedargate.cli.terminal import AsJson, Yes
from cedargate.cli.times import Moment

_Session = Annotated[str | None, typer.Argument(help="An agent session's id. The default is every session.")]


def verify(
    file: Annotated[str | None, typer.Argument(help="An export. The default is this machine's log.")] = None,
    *,
    key: Annotated[str, typer.Option(metavar="HEX", help="What `log key` printed where the export was made.")] = "",
    as_json: AsJson = False,
) -> None:
    """Check that no record was edited, removed or moved. Exits 1 if one was."""
    if bool(file) != bool(key):
        raise typer.BadParameter("an export is checked against `--key`: the key inside it would prove nothing")
    with terminal.progress("Verifying") as advance:
        found, intact = _verify_export(file, key.strip(), advance) if file else _verify_log(advance)
    if as_json:
        terminal.emit({"ok": not found["problems"]} | found)
    else:
        for problem in found["problems"]:
            terminal.say(problem)
        terminal.say(
            f"The {'export' if file else 'log'} " + ("is not as it was written." if found["problems"] else intact)
        )
    raise typer.Exit(1 if found["problems"] else 0)


def _verify_log(advance: Callable[[int, int], None]) -> tuple[dict[str, Any], str]:
    for report in reach.admin().verify():
        advance(report.checked, report.total)
    found = {"records": report.checked, "signed_through": report.signed_through, "problems": list(report.problems)}
    signed = (
        f"{report.signed_through} of them signed"
        if reach.fleet.get()
        else f"signed through record {report.signed_through}"
    )
    return found, f"is intact: {report.checked} records, {signed}."


def _verify_export(path: str, key: str, advance: Callable[[int, int], None]) -> tuple[dict[str, Any], str]:
    from authz.store import sealed

    def lines(file: BinaryIO) -> Iterator[bytes]:
        while batch := file.readlines(1 << 20):
            advance(file.tell(), os.fstat(file.fileno()).st_size)
            yield from batch

    with open(path, "rb") as file:
        checked = sealed.check(lines(file), key)
    about = {name: checked.header.get(name) for name in ("machine", "created", "selection")}
    selection = ", ".join(f"{name} {value}" for name, value in (about["selection"] or {}).items())
    which = f"selected by {selection}" if selection else "the whole chain"
    intact = (
        f"is intact: {checked.records} records, {which}, signed by machine {about['machine']} at {about['created']}."
    )
    return {"records": checked.records, "problems": checked.problems} | about, intact


def export(  # noqa: PLR0913 - one for each filter
    file: Annotated[str, typer.Argument(help="Where to write it. It must not exist.")],
    *,
    session: Annotated[str, typer.Option(metavar="ID", help="One agent session, with the diffs of its changes.")] = "",
    workspace: Annotated[str, typer.Option(metavar="DIR", help="One project.")] = "",
    since: Moment = None,
    until: Moment = None,
    as_json: AsJson = False,
) -> None:
    """Write records, with their policies and approvals, to a signed file that verifies on any machine."""
    from authz.v1.admin_pb2 import ExportLogRequest
    from cedargate.admin import Admin
    from cedargate.asking import project_of
    from cedargate.exports import write_export

    admin, directory = Admin(Places.from_environment()), workspace and project_of(workspace)
    request = ExportLogRequest(session=encodable(session), workspace=directory, since_us=since, until_us=until)
    if since or until:
        terminal.say(times.described(since, until), error=True)
    with terminal.progress("Exporting") as advance:
        found = write_export(admin, request, file, advance)
    if as_json:
        terminal.emit(found)
    else:
        terminal.say(f"Wrote {found['records']} records to {file}. On any machine:")
        terminal.say(f"  cedargate log verify {file} --key {found['public_key']}")
        for problem in found["problems"]:
            terminal.say(f"cedargate: the log is damaged, and the export says so: {problem}", error=True)
    raise typer.Exit(1 if found["problems"] else 0)


def key(*, as_json: AsJson = False) -> None:
    """Print the public key that verifies this machine's exports."""
    from cedargate.admin import Admin

    public_key = Admin(Places.from_environment()).status().public_key
    terminal.emit({"public_key": public_key}) if as_json else terminal.say(public_key)


def prune(*, yes: Yes = False, as_json: AsJson = False) -> None:
    """Drop the bodies of records that are past their retention. The service does this by itself too."""
    from authz.v1.admin_pb2 import PruneLogRequest
    from cedargate.admin import Admin

    connection = Admin(Places.from_environment()).connection
    *_, found = connection.stream("PruneLog", PruneLogRequest(dry_run=True))
    due = found.records
    kept = f"{found.days} days, or {found.refusal_days} for refusals and governance"
    terminal.say(f"{due} records are older than {kept}.", error=as_json)
    if due:
        terminal.confirm("Drop them for good?", yes=yes)
        with terminal.progress("Pruning") as advance:
            for found in connection.stream("PruneLog", PruneLogRequest()):
                advance(found.records, due)
    terminal.emit({"pruned": found.records}) if as_json else terminal.say(f"Pruned {found.records}.")


def flush(*, as_json: AsJson = False) -> None:
    """Wait until the hub has every record so far. A CI runner does this before it ends. Exits 1 if it has not."""
    records = reach.admin().flush()
    terminal.emit({"records": records}) if as_json else terminal.say(f"The hub has all {records} records.")


def freeze(
    session: _Session = None,
    *,
    reason: Annotated[str, typer.Option(metavar="TEXT", help="For the log.")] = "",
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Deny every call of one agent session, or of all, and hold pruning."""
    _set_freeze(session, reason, lift=False, yes=yes, as_json=as_json)


def unfreeze(session: _Session = None, *, yes: Yes = False, as_json: AsJson = False) -> None:
    """End a freeze."""
    _set_freeze(session, "", lift=True, yes=yes, as_json=as_json)


def _set_freeze(session: str | None, reason: str, *, lift: bool, yes: bool, as_json: bool) -> None:
    from authz.v1.admin_pb2 import FreezeRequest, RecordFilter

    admin, name = reach.admin(), encodable(session or "")
    if session == "":
        raise InputError("the session's id is empty: leave it out to mean every session")
    # A mistyped id would leave the agent running while its owner believed it stopped.
    if name and not lift and not any(admin.records(RecordFilter(session=name), 1)):
        raise InputError(f"no call of a session `{name}` is logged: `cedargate log --by session` lists them")
    whom = f"session {name}" if name else "every agent session"
    terminal.say(f"{'The policy will decide' if lift else 'This denies'} every call of {whom}.", error=as_json)
    terminal.confirm("Go ahead?", yes=yes)
    frozen = admin.connection.call("Freeze", FreezeRequest(session=name, lift=lift, reason=encodable(reason))).frozen
    names = [session or "every session" for session in frozen]
    if as_json:
        terminal.emit({"frozen": names})
    else:
        terminal.say(f"Frozen: {', '.join(names)}. Commands that run already go on." if names else "Nothing is frozen.")


def console(
    *,
    port: Annotated[int, typer.Option(min=0, max=65535, help="The default is any free one.")] = 0,
    as_json: AsJson = False,
) -> None:
    """Serve a local page with the log, the approval inbox and a playground, until interrupted."""
    from cedargate.console.api import Api
    from cedargate.console.server import Console

    headings = chain(["Open this link. It works once."], repeat("Logged in. After a reload, open this link."))

    def announce(link: str) -> None:
        # Not handed to a browser: every process of the user could read the link in its arguments.
        terminal.emit({"url": link}) if as_json else terminal.say(f"{next(headings)}\n  {link}")
        sys.stdout.flush()

    api = Api(reach.admin(), os.getcwd())
    with Console(api, port, announce) as server, suppress(KeyboardInterrupt):
        server.serve_forever()


LOG_COMMANDS: list[Callable[..., None]] = [verify, export, key, prune, flush]
