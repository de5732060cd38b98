"""What a file or process call does with its arguments, in any language."""

import re
from collections.abc import Callable, Sequence

from authz.access import UNKNOWN, Effect
from authz.analysis.call import Call
from authz.analysis.inline import sql
from authz.analysis.values import plain

Argument = str | list[str]
Sink = Callable[[Call, Sequence[Argument]], None]


def _text(arguments: Sequence[Argument], position: int) -> str:
    """An argument, or nothing when no part of it is known."""
    value = arguments[position] if position < len(arguments) else ""
    return value if isinstance(value, str) and plain(value).strip("/" + UNKNOWN) + "/" * (value == "/") else ""


def read(call: Call, arguments: Sequence[Argument]) -> None:
    call.read(_text(arguments, 0))


def load(call: Call, arguments: Sequence[Argument]) -> None:
    """A library's reader, whose argument may or may not be a path."""
    if (text := _text(arguments, 0)) and "://" not in text:
        call.mention(text)


def read_dotenv(call: Call, arguments: Sequence[Argument]) -> None:
    """Given no path, the dotenv libraries look for `.env`."""
    if any(arguments):
        read(call, arguments)
    elif call.disk.exists(call.path(".env")):
        call.read(".env")


def query(call: Call, arguments: Sequence[Argument]) -> None:
    if sql.destroys_data(_text(arguments, 0)):
        call.effects.add(Effect.DESTROY_DATA)


def write(call: Call, arguments: Sequence[Argument]) -> None:
    call.write(_text(arguments, 0))


def make_directory(call: Call, arguments: Sequence[Argument]) -> None:
    call.make_directory(_text(arguments, 0))


def open_(call: Call, arguments: Sequence[Argument]) -> None:
    mode = _text(arguments, 1)
    writes = re.fullmatch(r"[rwaxbt+]{1,3}(?::.*)?", mode) and re.match(r"[rbt]*[wax+]", mode)
    (write if writes else read)(call, arguments)


def delete(call: Call, arguments: Sequence[Argument]) -> None:
    """Only a path that is known in full counts: a script that cleans up after itself is ordinary."""
    for path in arguments[0] if arguments and isinstance(arguments[0], list) else [_text(arguments, 0)]:
        if path and UNKNOWN not in call.path(path):
            call.delete(path, tree=True)


def copy(call: Call, arguments: Sequence[Argument]) -> None:
    source, target = _text(arguments, 0), _text(arguments, 1)
    call.read(source, tree=True)
    call.write(f"{target}/{source.rpartition('/')[2]}" if target and call.is_directory(target) else target)


def move(call: Call, arguments: Sequence[Argument]) -> None:
    copy(call, arguments)
    delete(call, arguments)


def change_directory(call: Call, arguments: Sequence[Argument]) -> None:
    call.enter(_text(arguments, 0) or UNKNOWN)


def fetch(call: Call, arguments: Sequence[Argument]) -> None:
    if "://" in _text(arguments, 0):
        call.fetch(_text(arguments, 0))


def run(call: Call, arguments: Sequence[Argument]) -> None:
    """One string is for a shell. A list, or a program followed by its arguments, is run as it is."""
    words = [word for argument in arguments for word in (argument if isinstance(argument, list) else [argument])]
    if not words or words[0].startswith(UNKNOWN):
        return
    with call.findings.budget.nesting:
        if isinstance(arguments[0], str) and (len(words) == 1 or " " in words[0] or words[1:] == [UNKNOWN]):
            call.start_shell(words[0])
        else:
            call.start(words)


def table(names: dict[Sink, str]) -> dict[str, Sink]:
    return {name: sink for sink, listed in names.items() for name in listed.split()}
