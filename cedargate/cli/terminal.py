"""Printing and asking. An agent's text is never read as markup or as a control sequence."""

import json
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated

import typer

from authz.errors import InputError
from authz.text import one_line, visible

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON; a list as JSON Lines.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask before changing anything.")]

_UNANSWERED = "nothing was changed: answer the question, or pass `--yes`"
_COLOURS = {
    **dict.fromkeys(["allow", "PASS", "approved", "covering"], "green"),
    **dict.fromkeys(["ask", "WARN", "pending"], "yellow"),
    **dict.fromkeys(["deny", "FAIL", "rejected"], "red"),
    "modify": "cyan",
}


def say(text: str = "", *, error: bool = False) -> None:
    typer.echo(visible(text), err=error)


def emit(value: object) -> None:
    sys.stdout.write(json.dumps(value) + "\n")


def verdict(word: str) -> str:
    return typer.style(word, fg=_COLOURS.get(word), bold=True)


def fields(values: Mapping[str, object]) -> None:
    shown = {name: value for name, value in values.items() if value not in ("", None, [])}
    width = max(map(len, shown), default=0)
    for name, value in shown.items():
        for line in value if isinstance(value, list) else [value]:
            typer.echo(f"{typer.style(name.ljust(width), dim=True)}  {one_line(str(line))}")
            name = ""  # noqa: PLW2901 - only the first line is labelled


def quoted(text: str, *, diff: bool = False) -> None:
    """Behind a margin, so that no line of an agent's can pass for one of ours."""
    for line in visible(text).removesuffix("\n").split("\n") if text else ():
        typer.echo("  | " + typer.style(line, fg={"+": "green", "-": "red"}.get(line[:1]) if diff else None))


def table(headings: Sequence[str], rows: Iterable[Sequence[str]], *, wide: int = -1) -> None:
    """On a terminal, a table whose column `wide` wraps. Elsewhere, one line of tab-separated fields for each row."""
    if not sys.stdout.isatty():
        for row in rows:
            sys.stdout.write("\t".join(map(one_line, row)) + "\n")
        return
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    cells = [[one_line(cell) for cell in row] for row in rows]
    if not cells:
        return
    grid = Table(box=None, header_style="dim", pad_edge=False)
    for position, heading in enumerate(headings):
        wraps = position >= wide % len(headings)
        grid.add_column(heading, no_wrap=not wraps, overflow="fold")
    for row in cells:
        grid.add_row(*(Text(cell, style=_COLOURS.get(cell.partition(" ")[0], "")) for cell in row))
    Console().print(grid)


def confirm(question: str, *, yes: bool) -> None:
    """Ends the command unless a human agrees. With nobody to ask, that takes `--yes`."""
    if yes:
        return
    try:
        agreed = typer.confirm(question, err=True)
    except typer.Abort:
        say(error=True)
        raise InputError(_UNANSWERED) from None
    if not agreed:
        raise InputError("nothing was changed")


def choose(question: str, answers: Sequence[str]) -> str:
    """One of `answers`, by its first letter. Yes stands for the first, and no for the second."""
    known = {answer[0]: answer for answer in answers} | {"y": answers[0], "n": answers[1]}
    while True:
        try:
            given = typer.prompt(f"{question} ({', '.join(answers)})", err=True).strip().lower()
        except typer.Abort:
            say(error=True)
            raise InputError(_UNANSWERED) from None
        if given in {*answers, *known, "yes", "no"}:
            return known[given[0]]
