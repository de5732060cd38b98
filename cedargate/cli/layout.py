"""Which commands Typer builds, and how they are listed. Building them all, or drawing with Rich, doubles a start."""

import copy
import inspect
from typing import Any

import typer
from typer.core import TyperGroup
from typer.main import get_command_name
from typer.models import CommandInfo, TyperInfo


class Panels(TyperGroup):
    """Lists its commands under their panels' names."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:  # noqa: ANN401 - Typer keeps these types private
        panels: dict[str, list[tuple[str, str]]] = {}
        for name in self.list_commands(ctx):
            command = self.commands[name]
            summary = inspect.cleandoc(command.help or "").partition("\n\n")[0]
            panels.setdefault(getattr(command, "rich_help_panel", None) or "Commands", []).append((name, summary))
        width = max(map(len, self.commands))
        for panel, rows in panels.items():
            with formatter.section(panel):
                formatter.write_dl([(name.ljust(width), summary) for name, summary in rows])


def narrowed(app: typer.Typer, first: str) -> typer.Typer:
    """As much of `app` as a command line with this first argument can reach."""
    commands = [command for command in app.registered_commands if _name(command) == first]
    groups = [group for group in app.registered_groups if group.name == first]
    if first == "--help":
        commands, groups = list(map(_listed, app.registered_commands)), list(map(copy.copy, app.registered_groups))
        for group in groups:
            group.typer_instance = group.typer_instance and _holding(group.typer_instance, [], [])
    return _holding(app, commands, groups) if commands or groups else app


def _holding(app: typer.Typer, commands: list[CommandInfo], groups: list[TyperInfo]) -> typer.Typer:
    app = copy.copy(app)
    app.registered_commands, app.registered_groups = commands, groups
    return app


def _listed(command: CommandInfo) -> CommandInfo:
    """Without its options."""
    summary = command.help or command.callback.__doc__
    return CommandInfo(_name(command), callback=lambda: None, help=summary, rich_help_panel=command.rich_help_panel)


def _name(command: CommandInfo) -> str:
    return command.name or get_command_name(getattr(command.callback, "__name__", ""))
