"""The entry point."""

import os
import sys
from collections.abc import Callable
from typing import Annotated

import typer

from authz.errors import CedargateError
from cedargate.cli import (
    approvals,
    auditing,
    checking,
    confining,
    demo,
    doctor,
    drafting,
    hub,
    installing,
    launching,
    layout,
    learning,
    leasing,
    ledger,
    log,
    owning,
    running,
    tasks,
    terminal,
)

app = typer.Typer(
    help="One Cedar policy between every AI coding agent and the machine.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    add_completion=False,
    rich_markup_mode=None,
    cls=layout.Panels,
)
policy = typer.Typer(help="The policy owner's tools.", no_args_is_help=True)

_COMMANDS: dict[str, tuple[Callable[..., None], ...]] = {
    "Set up": (installing.init, installing.uninstall, demo.demo),
    "Inspect": (checking.check, checking.capabilities, doctor.doctor),
    "Answer": (approvals.approvals, approvals.approve, approvals.reject),
    "Watch and stop": (auditing.console, auditing.freeze, auditing.unfreeze),
    "The service": (running.status, running.serve, running.stop),
}
for panel, commands in _COMMANDS.items():
    for command in commands:
        app.command(rich_help_panel=panel)(command)
app.command(rich_help_panel="Confine", context_settings={"allow_interspersed_args": False})(confining.run)
policy.command()(installing.accept)
for name, command in (owning.COMMANDS | drafting.COMMANDS).items():
    policy.command(name)(command)
for command in auditing.LOG_COMMANDS:
    log.app.command()(command)
app.add_typer(log.app, name="log", rich_help_panel="Inspect")
app.add_typer(ledger.app, name="ledger", rich_help_panel="Inspect")
for name, group in (
    ("lease", leasing.lease),
    ("lock", leasing.lock),
    ("budget", leasing.budget),
    ("worker", launching.app),
    ("task", tasks.app),
    ("knowledge", learning.app),
):
    app.add_typer(group, name=name, rich_help_panel="Supervise")
app.add_typer(hub.app, name="hub", rich_help_panel="A team")
app.add_typer(policy, name="policy", rich_help_panel="Set up")


def _version(wanted: bool) -> None:  # noqa: FBT001 - Typer's callback
    if wanted:
        from importlib.metadata import version

        terminal.say(f"cedargate {version('cedargate')}")
        raise typer.Exit


@app.callback()
def _options(
    *,
    _: Annotated[bool, typer.Option("--version", callback=_version, is_eager=True, help="Print the version.")] = False,
) -> None:
    pass


def main() -> None:
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        layout.narrowed(app, "".join(sys.argv[1:2]))()
    except (CedargateError, OSError) as error:
        cause = f"{error.filename}: {error.strerror}" if isinstance(error, OSError) and error.filename else error
        terminal.say(f"cedargate: {cause}", error=True)
        sys.exit(1)
