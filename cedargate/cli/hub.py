"""`hub`: its own commands, and those of a machine again, across the fleet."""

import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterable
from typing import Annotated, Literal

import typer

from authz.errors import InputError
from authz.places import PROJECT_LAYER, Places
from authz.text import encodable, timestamp
from cedargate.cli import approvals, auditing, leasing, ledger, log, owning, reach, running, terminal, times
from cedargate.cli.terminal import AsJson, Yes

app = typer.Typer(no_args_is_help=True)

_Name = Annotated[str, typer.Argument(metavar="NAME")]
_Group = Annotated[str, typer.Option(metavar="NAME", help="A group of machines, such as canary.")]
_Role = Literal["machine", "owner", "approver", "auditor", "monitor"]
_DAY_S = 86_400
_JOINING = """will:
- set this machine's top policy, whose rewrites can run code here
- get its whole log and ledger, past and future
- get the unredacted command and diff of each call that waits for an approval"""


@app.callback()
def _across_the_fleet(context: typer.Context) -> None:
    """A team's hub: its members and policy, and the whole fleet's log and approvals."""
    context.with_resource(reach.whole_fleet())


@app.command()
def invite(  # noqa: PLR0913 - options
    names: Annotated[list[str], typer.Argument(metavar="NAME...", help="One token is printed for each.")],
    *,
    role: Annotated[_Role, typer.Option(help="What the member may do.")] = "machine",
    group: _Group = "",
    reusable: Annotated[bool, typer.Option("--reusable", help="For CI: any number of runners may use it.")] = False,
    replace: Annotated[bool, typer.Option("--replace", help="End a reusable token of the same name.")] = False,
    seconds: Annotated[
        int | None, typer.Option("--for", parser=times.duration, metavar="1d", help="How long the token is good.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Make tokens with which machines or people join."""
    from authz.v1.hub_pb2 import InviteRequest

    request = InviteRequest(
        names=map(encodable, names),
        role=role,
        group=encodable(group),
        reusable=reusable,
        replace=replace,
        seconds=seconds or _DAY_S,
    )
    answer = reach.admin().connection.call("Invite", request)
    expires = timestamp(answer.expires_us)
    for name, token in zip(names, answer.tokens, strict=True):
        if as_json:
            terminal.emit({"name": name, "role": role, "token": token, "expires": expires})
        else:
            terminal.say(f"For {name}, {'' if reusable else 'once, '}until {times.local(expires)}:", error=True)
            terminal.say(token)


@app.command()
def join(
    token: Annotated[str, typer.Argument(help="From `hub invite`. `-` reads it from standard input.")],
    *,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Enrol this machine, or take up a role."""
    from authz.hub import joining, membership
    from cedargate import admin

    places = Places.from_environment()
    kind, invitation = membership.read_token(sys.stdin.read(1 << 16) if token == "-" else token)  # noqa: S105
    joining.require_outside(places, kind)
    if kind == "machine":
        if token == "-" and not yes and not sys.stdin.isatty():  # noqa: S105
            raise InputError("the token took up standard input, so nobody can be asked whether to join: pass `--yes`")
        terminal.say(f"The hub at {invitation.address} {_JOINING}", error=True)
        terminal.confirm("Join it?", yes=yes)
    places.remember()
    joined = joining.join(places, kind, invitation)
    if kind == "machine":
        admin.stop(places)
        admin.Admin(places)
    if as_json:
        terminal.emit({"name": joined.name, "kind": kind, "address": joined.address})
    else:
        terminal.say(f"Joined the hub at {joined.address} as {joined.name}.")


@app.command()
def leave(
    kind: Annotated[Literal["machine", "person"], typer.Argument(help="Which membership.")] = "machine",
    *,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Drop this account's key, and a machine's hub policy. The hub will flag the machine as silent."""
    from authz.hub import joining
    from cedargate import admin

    places = Places.from_environment()
    if not os.path.lexists(places.membership(kind)):
        raise InputError(f"this account has not joined a hub as a {kind}")
    terminal.confirm("Leave the hub? To come back takes a new token.", yes=yes)
    if kind == "machine":
        admin.stop(places)
    joining.leave(places, kind)
    if kind == "machine":
        # A hook may have started another meanwhile, which would still be enrolled.
        admin.stop(places)
    terminal.emit({"left": kind}) if as_json else terminal.say("Left the hub.")


@app.command()
def members(
    *,
    everything: Annotated[bool, typer.Option("--all", help="Revoked members and past runners too.")] = False,
    silent_after: Annotated[
        int | None, typer.Option(parser=times.duration, metavar="10m", help="When a machine counts as silent.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """List machines and people, and flag the machines that need a look."""
    from authz.v1.hub_pb2 import ListMembersRequest

    request = ListMembersRequest(all=everything, silent_seconds=silent_after)
    rows = []
    for member in map(json.loads, reach.admin().connection.call("ListMembers", request).members):
        if as_json:
            terminal.emit(member)
        flags = [member["state"]] * (member["state"] != "active") + member.get("flags", [])
        facts = (str(member.get(key) or "") for key in ("name", "role", "group", "bundle"))
        notes = ": ".join(filter(None, [", ".join(flags), member.get("problem")]))
        rows.append([*facts, times.local(member.get("seen", "")), notes])
    if not as_json:
        terminal.table(("name", "role", "group", "bundle", "seen", "flags"), rows)


@app.command()
def revoke(name: _Name, *, yes: Yes = False, as_json: AsJson = False) -> None:
    """Shut out a member or a token, with every runner that the token enrolled. Their records stay."""
    from authz.v1.hub_pb2 import RevokeRequest

    admin = reach.admin()
    terminal.confirm(f"Revoke {name}?", yes=yes)
    admin.connection.call("Revoke", RevokeRequest(name=encodable(name)))
    terminal.emit({"revoked": name}) if as_json else terminal.say(f"Revoked {name}.")


@app.command()
def group(
    name: _Name,
    to: Annotated[str, typer.Argument(metavar="[GROUP]", help="Leave it out for none.")] = "",
    *,
    as_json: AsJson = False,
) -> None:
    """Put a machine in a group, such as canary."""
    from authz.v1.hub_pb2 import SetGroupRequest

    reach.admin().connection.call("SetGroup", SetGroupRequest(name=encodable(name), group=encodable(to)))
    terminal.emit({"name": name, "group": to}) if as_json else terminal.say(f"{name} is in {to or 'no group'}.")


@app.command()
def publish(
    directory: Annotated[str, typer.Argument(metavar="DIR", help="A policy layer, or a checkout with .cedargate.")],
    *,
    group: _Group = "",
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Sign a policy layer, and send it to every machine or to one group."""
    from authz.v1.hub_pb2 import PublishRequest
    from cedargate.owner.candidate import Candidate

    candidate, admin = Candidate.for_fleet(Places.from_environment(), directory), reach.admin()
    layer = candidate.layers[-1]
    files = dict(layer.texts)
    request = PublishRequest(files=files, group=encodable(group), origin=encodable(_origin(layer.directory, files)))
    terminal.say(f"{', '.join(sorted(request.files))} from {request.origin}", error=True)
    terminal.confirm(f"Publish to {f'the group {group}' if group else 'every machine'}?", yes=yes)
    version = admin.connection.call("Publish", request).version
    if as_json:
        terminal.emit({"bundle": version, "group": group, "origin": request.origin})
    else:
        terminal.say(f"Published version {version}. `cedargate hub members` shows who runs it.")


def _origin(directory: str, names: Iterable[str]) -> str:
    """Where the files come from. Unless git has each of them as it is, they count as edited."""
    from authz.facts import git

    repository, commit = git.revision(directory)
    if not commit:
        return directory
    status, tracked = (
        subprocess.run(["git", "--literal-pathspecs", *words], cwd=directory, capture_output=True, check=False)
        for words in (["status", "--porcelain", "."], ["ls-files", "--error-unmatch", "--", *names])
    )
    clean = not (status.stdout or status.returncode or tracked.returncode)
    return f"{repository or directory.removesuffix('/' + PROJECT_LAYER)} at {commit}" + ", edited" * (not clean)


@app.command()
def unit(  # noqa: PLR0913 - options
    *,
    hub: running.Hub = None,
    listen: running.Listen = "",
    address: running.Address = "",
    metrics: running.Metrics = "",
    otlp: running.Otlp = "",
    access: running.Access = "",
    new_owner: Annotated[str, typer.Option(hidden=True)] = "",
    as_json: AsJson = False,
) -> None:
    """Print a systemd user unit that runs `cedargate serve`: this machine's daemon, or with `--hub` a replica."""
    from cedargate.unit import unit_text

    options = running.hub_options(hub, listen, address, metrics, otlp, access, new_owner)
    text = unit_text(options.for_unit() if options else [], os.environ)
    if as_json:
        terminal.emit({"unit": text})
    else:
        sys.stdout.write(text)


_log, _ledger, _policy = typer.Typer(), typer.Typer(no_args_is_help=True), typer.Typer(no_args_is_help=True)
_log.callback(invoke_without_command=True)(log.listing)
_log.command()(log.show)
_log.command()(auditing.verify)
_ledger.command("list")(ledger.listing)
_ledger.command()(ledger.show)
_ledger.command()(ledger.export)
_policy.command()(owning.replay)
_lock, _budget = typer.Typer(no_args_is_help=True), typer.Typer(no_args_is_help=True)
_lock.command("list")(leasing.locks)
_lock.command("break")(leasing.force)
_budget.command("list")(leasing.budgets)
_budget.command()(leasing.add)
_FLEET = "Across the fleet"
app.add_typer(_log, name="log", rich_help_panel=_FLEET)
app.add_typer(_ledger, name="ledger", help="What calls changed, without the diffs.", rich_help_panel=_FLEET)
app.add_typer(_policy, name="policy", help="Try a bundle on the fleet's decisions.", rich_help_panel=_FLEET)
app.add_typer(_lock, name="lock", help="The locks that machines share.", rich_help_panel=_FLEET)
app.add_typer(_budget, name="budget", help="The pools that machines share.", rich_help_panel=_FLEET)
_SHARED: list[Callable[..., None]] = [
    approvals.approvals,
    approvals.approve,
    approvals.reject,
    auditing.freeze,
    auditing.unfreeze,
]
for command in _SHARED:
    app.command(rich_help_panel=_FLEET)(command)
app.command(help="Serve a local page with the fleet's log and approvals.", rich_help_panel=_FLEET)(auditing.console)
