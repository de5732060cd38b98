"""Printing what a command about supervised work came to, and reading the files that such commands take."""

import sys
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any

import typer

from authz.errors import InputError
from cedargate.cli import reach, terminal
from cedargate.cli.times import duration

if TYPE_CHECKING:
    from authz.policy.documents import Document

MAX_FILE_BYTES = 1 << 19

Found = Mapping[str, Any]
Columns = Mapping[str, str | Callable[[Found], object]]
"""For each heading, a key or a function."""

Duration = Annotated[int | None, typer.Option("--for", parser=duration, metavar="TIME", help="Such as 30m or 1h.")]
Reason = Annotated[str, typer.Option(metavar="TEXT", help="Why, for the log.")]
Everything = Annotated[bool, typer.Option("--all", help="Those that have ended too.")]


def ask(verb: str, /, **arguments: object) -> Any:  # noqa: ANN401 - JSON
    from cedargate import work

    if reach.fleet.get():
        from authz.directing import direct

        return direct(reach.admin().connection, "/", verb, **arguments)
    return work.ask(verb, **arguments)


def confirm(question: str, *, yes: bool) -> None:
    """Inside the sandbox the policy decides, and nobody is there to ask."""
    from enforcement.sandbox.order import is_inside

    terminal.confirm(question, yes=yes or is_inside())


def rows(found: Sequence[Found], columns: Columns, *, as_json: bool, empty: str = "", wide: int = -1) -> None:
    if as_json:
        for one in found:
            terminal.emit(one)
        return
    cells = ([pick(one) if callable(pick) else one[pick] for pick in columns.values()] for one in found)
    terminal.table(list(columns), (["" if cell is None else str(cell) for cell in row] for row in cells), wide=wide)
    if empty and not found:
        terminal.say(empty, error=True)


def result(found: Found, words: str, *, as_json: bool) -> None:
    if as_json:
        terminal.emit(found)
    else:
        terminal.say(words)


def text_of(path: str) -> str:
    """`-` is stdin."""
    with open(sys.stdin.fileno() if path == "-" else path, "rb", closefd=path != "-") as file:
        data = file.read(MAX_FILE_BYTES + 1)
    if len(data) > MAX_FILE_BYTES:
        raise InputError(f"{path}: is over {MAX_FILE_BYTES >> 10} KiB")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path}: is not UTF-8 text: save it as UTF-8") from None


def document(model: "type[Document]", path: str) -> dict[str, Any]:
    from authz.policy.documents import read_yaml

    found, _ = read_yaml(model, text_of(path), path)
    if found is None:
        raise InputError(f"{path}: is empty")
    return found.model_dump(mode="json")
