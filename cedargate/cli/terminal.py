"""Printing and asking. An agent's text is never read as markup or as a control sequence."""

import json
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Annotated

import typer

from authz.errors import InputError
from authz.text import one_line, visible

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON; a list as JSON Lines.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask before changing anything.")]

_UNANSWERED = "nothing was changed: answer the question, or pass `--yes`"
_COLOURS = {
    **dict.fromkeys(["allow", "PASS", "approved", "covering"], "green"),
    **dict.fromkeys(["ask", "WARN", "pending", "warning", "undecidable"], "yellow"),
    **dict.fromkeys(["deny", "FAIL", "rejected", "error", "looser"], "red"),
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


def heading(text: str) -> None:
    typer.secho(one_line(text), bold=True)


def line(cells: Sequence[str]) -> None:
    """One row, for where a table would have to wait for the last."""
    between = "  " if sys.stdout.isatty() else "\t"
    typer.echo(between.join(verdict(cell) if cell in _COLOURS else one_line(cell) for cell in cells))


def quoted(text: str, *, diff: bool = False) -> None:
    """Behind a margin, so that no line of an agent's can pass for one of ours."""
    for line in visible(text).removesuffix("\n").split("\n") if text else ():
        typer.echo("  | " + typer.style(line, fg={"+": "green", "-": "red"}.get(line[:1]) if diff else None))


@contextmanager
def progress(label: str) -> Iterator[Callable[[int, int], None]]:
    """Gives a function of how much is done, and of how much there is. The bar shows only on a terminal."""
    from rich.console import Console
    from rich.progress import Progress

    hidden = not sys.stderr.isatty()
    with Progress(console=Console(stderr=True), transient=True, disable=hidden, redirect_stdout=False) as bar:
        task = bar.add_task(label, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total or None)


def table(headings: Sequence[str], rows: Iterable[Sequence[str]], *, wide: int = -1) -> None:
    """On a terminal, a table whose columns from `wide` on wrap. Elsewhere, a line of tab-separated fields a row."""
    if not sys.stdout.isatty():
        for row in rows:
            sys.stdout.write("\t".join(map(one_line, row)) + "\n")
        return
    from cedargate.cli.tables import draw

    if cells := [[one_line(cell) for cell in row] for row in rows]:
        draw(headings, cells, wide % len(headings), _COLOURS)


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
