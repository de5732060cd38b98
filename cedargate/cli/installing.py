"""`init`, `uninstall` and `policy accept`."""

import os
import sys
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from authz.errors import InputError
from authz.places import PROJECT_LAYER, Places
from cedargate.cli import terminal
from cedargate.cli.terminal import AsJson, Yes

if TYPE_CHECKING:
    from cedargate.setup import Setup
    from hooks.plan import Plan


def known_hosts(names: list[str] | None) -> list[str] | None:
    from hooks import hosts

    for name in names or ():
        if name not in hosts.NAMES:
            raise typer.BadParameter(f"choose from {', '.join(hosts.NAMES)}")
    return names


Hosts = Annotated[
    list[str] | None, typer.Option("--host", metavar="NAME", callback=known_hosts, help="An agent host; repeatable.")
]
User = Annotated[bool, typer.Option("--user", help="For every project of this user, not for this one.")]


def _carry_out(plan: "Plan", setup: "Setup", *, yes: bool, as_json: bool) -> dict[str, str]:
    """In a script these commands do not ask: each undoes the other."""
    changes = {path: verb for path, verb in plan.changes.items() if not path.startswith(setup.places.state + "/")}
    for path, verb in changes.items():
        terminal.say(f"{verb} {path.removeprefix(f'{setup.project}/')}", error=as_json)
    terminal.confirm("Go ahead?", yes=yes or not changes or not sys.stdin.isatty())
    setup.places.remember()
    plan.apply()
    return changes


def init(  # noqa: PLR0913 - one an option
    *,
    host: Hosts = None,
    user: User = False,
    observe: Annotated[bool, typer.Option("--observe", help="Only record what the policy would stop.")] = False,
    preset: Annotated[
        Literal["recommended", "supervised"], typer.Option(help="`supervised` adds leases, workers and tasks.")
    ] = "recommended",
    no_sandbox: Annotated[
        bool, typer.Option("--no-sandbox", help="Check commands only by reading them: a script can do anything.")
    ] = False,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Set up the policy and the hooks here. The default hosts are those found."""
    from authz.client import session_for
    from cedargate import admin
    from cedargate.asking import Asker
    from cedargate.setup import Setup
    from enforcement.sandbox import probe
    from hooks import hosts
    from hooks.registration import Target

    here, places = os.getcwd(), Places.from_environment()
    session_for("cli", here, {})  # refuses a name that the service could not take
    nested = os.path.isdir(PROJECT_LAYER)
    setup = Setup(places, None if user else here if nested else Setup(places, None).installs().holding(here))
    if setup.project in {"/", os.path.realpath(places.home)}:
        raise InputError(f"`{here}` is not a project: run this in one, or pass `--user` to govern them all")
    names = (
        host or [name for name in hosts.NAMES if hosts.adapter(name).found()] or setup.installs().hosts(setup.project)
    )
    if not names:
        raise InputError(f"no agent host is on the PATH: name one with `--host` ({', '.join(hosts.NAMES)})")
    if not no_sandbox and (fault := probe.fault(here)):
        raise InputError(
            f"the sandbox cannot be set up: {fault.cause}. {fault.remedy} "
            "Or pass `--no-sandbox`, and scripts will go unchecked. Nothing was changed"
        )
    plan = setup.install(names, observe=observe, sandbox=not no_sandbox, supervised=preset == "supervised")
    changes = _carry_out(plan, setup, yes=yes, as_json=as_json)
    service = admin.of_this_install(places)
    if setup.project:
        service.accept(setup.project)
    limits = Asker(places, here, names[0], "").capabilities()
    target = Target(places.home, os.environ, here)
    problems = [problem for name in names for problem in hosts.adapter(name).obstacles(target)]
    problems += [f"every call is denied: {limits.policy_error}"] if limits.policy_error else []
    if as_json:
        result = {"workspace": setup.project, "hosts": names, "policy": setup.layer, "changes": changes}
        terminal.emit(result | {"sandbox": limits.sandbox, "problems": problems, "notices": list(limits.notices)})
    else:
        titles = ", ".join(hosts.adapter(name).title for name in names)
        own = any(rule.source.startswith(f"{setup.layer}/") for rule in (*limits.denies, *limits.asks))
        doing = "governs" if own or not limits.observes else "observes"
        terminal.say(f"Cedargate {doing} {titles} in {setup.project or 'every project'}.")
        if bare := [hosts.adapter(name).title for name in names if no_sandbox or not hosts.adapter(name).confines]:
            terminal.say(f"There is no sandbox for {', '.join(bare)}: what a script does when it runs is not checked.")
        if doing == "observes" and (others := {r.layer for r in (*limits.denies, *limits.asks)} - {"builtin"}):
            terminal.say(f"The rules of the {' and '.join(sorted(others))} layer are still enforced.")
        terminal.say(f"The policy is in {setup.layer}{': commit it' if setup.project else ''}.")
        if limits.supervised and doing == "governs":
            terminal.say("Agents change nothing without a lease: `cedargate lease grant --write 'src/**' --for 1h`.")
        terminal.say("Start your agent as usual, then run `cedargate log`.")
        for line in (*limits.notices, *problems):
            terminal.say(f"cedargate: {line}", error=True)
    raise typer.Exit(1 if problems else 0)


def uninstall(*, host: Hosts = None, user: User = False, yes: Yes = False, as_json: AsJson = False) -> None:
    """Remove Cedargate's hooks. The policy and the log stay."""
    from cedargate.admin import Admin
    from cedargate.setup import Setup

    places, here = Places.from_environment(), os.getcwd()
    before = Setup(places, None).installs()
    setup = Setup(places, None if user else before.holding(here))
    if os.path.isdir(places.worker_temps) and (workers := Admin(places).status().workers):
        raise InputError(f"only the hooks hold {', '.join(workers)}: run `cedargate worker stop` on each first")
    changes = _carry_out(setup.uninstall(host or []), setup, yes=yes, as_json=as_json)
    installs = setup.installs()
    if setup.project and not installs.hosts(setup.project) and (changes or before.hosts(setup.project)):
        Admin(places).accept(setup.project, withdraw=True)
    remaining = sorted({*installs.user, *installs.hosts(setup.project or here)})
    if as_json:
        terminal.emit({"workspace": setup.project, "changes": changes, "remaining": remaining})
        return
    terminal.say(f"Still governed here: {', '.join(remaining)}." if remaining else "No agent is governed here.")
    if os.path.isdir(setup.layer):
        terminal.say(f"The policy stays in {setup.layer}, and the log in {places.state}.")


def accept(*, yes: Yes = False, as_json: AsJson = False) -> None:
    """Let this project's rewrites, roots, program entries and observe mode count."""
    from cedargate.admin import Admin
    from cedargate.asking import Asker

    places, here = Places.from_environment(), os.getcwd()
    limits = Asker(places, here, "cli", "").capabilities()
    project = here if os.path.isdir(PROJECT_LAYER) else limits.workspace
    if not os.path.isdir(layer := os.path.join(project, PROJECT_LAYER)):
        raise InputError(f"`{project}` has no {PROJECT_LAYER} directory: run `cedargate init`")
    terminal.say(f"Every setting in {layer} will count, now and after later edits.", error=as_json)
    for notice in limits.notices:
        terminal.say(f"  {notice}", error=as_json)
    terminal.confirm("Accept it?", yes=yes)
    Admin(places).accept(project)
    if as_json:
        terminal.emit({"workspace": project, "accepted": True})
    else:
        terminal.say("Accepted.")
