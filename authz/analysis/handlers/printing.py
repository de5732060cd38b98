"""Programs whose output can be foreseen, so that a substitution or a pipe carries a known value."""

import os
import re

from authz.access import UNKNOWN
from authz.analysis.arguments import Arguments
from authz.analysis.bash.escapes import unescape
from authz.analysis.bash.expansion import NUMBER
from authz.analysis.call import Call
from authz.analysis.scene import user_name
from authz.analysis.values import derived, unread

MAX_LISTED = 100

_CONVERSION = re.compile(r"(%[-+ #\d.*]*[a-zA-Z%])")


def _escaped(text: str) -> str:
    return unescape(text.replace("\\0", "\n") if re.search(r"\\0(?![0-7])", text) else text)


def echo(call: Call) -> None:
    words = call.words[1:]
    count = next((at for at, word in enumerate(words) if not re.fullmatch(r"-[neE]+", word)), len(words))
    options, text = "".join(words[:count]), " ".join(words[count:])
    call.output = (_escaped(text) if "e" in options else text) + "\n" * ("n" not in options)


def printf(call: Call) -> None:
    words = list(call.words[1:])
    if words[:1] == ["-v"] and len(words) > 2:
        call.outcomes = [call.state.assign(words[1], _formatted(call, words[2], words[3:]))]
    elif call.state.output is not None and (words := words[words[:1] == ["--"] :]):
        call.output = _formatted(call, words[0], words[1:])


def _formatted(call: Call, template: str, values: list[str]) -> str:
    pieces = _CONVERSION.split(template)
    printed = []
    pending = values[::-1]
    while True:
        call.findings.budget.characters.spend(len(template) + 16 * len(pieces))
        for position, piece in enumerate(pieces):
            if position % 2 == 0 or piece == "%%":
                printed.append(_escaped(piece).replace("%%", "%"))
            else:
                value = pending.pop() if pending else ""
                printed.append(
                    value if piece in {"%s", "%d"} else _escaped(value) if piece == "%b" else derived([value])
                )
        if len(pending) in {0, len(values)}:
            return "".join(printed)


def pwd(call: Call) -> None:
    call.output = call.state.cwd + "\n"


def cat(call: Call, arguments: Arguments) -> None:
    if call.state.output is not None and not arguments.flags:
        call.output = "".join(call.content(word) or unread(call.path(word)) for word in arguments.operands or ["-"])


def tee(call: Call, arguments: Arguments) -> None:
    call.output = call.stdin
    if not arguments.has("--append"):
        for word in arguments.operands:
            call.disk.store(call.path(word), call.stdin)


def ls(call: Call, arguments: Arguments) -> None:
    words = arguments.operands
    if call.state.output is None or not words or not arguments.flags <= {"-1", "-t", "-r", "-d"}:
        return
    listed = [UNKNOWN if "-d" not in arguments.flags and call.is_directory(word) else word for word in words]
    if listed == [UNKNOWN] and UNKNOWN not in words[0]:
        names = call.disk.glob("*", call.path(words[0]), frozenset())
        listed = names if 0 < len(names) <= MAX_LISTED else listed
    call.output = "".join(word + "\n" for word in listed)


def mktemp(call: Call, arguments: Arguments) -> None:
    name = arguments.operands[0] if arguments.operands else "tmp.XXXXXXXXXX"
    directory = arguments.value("-p", "--tmpdir")
    if directory is None and (not arguments.operands or arguments.has("-t", "--tmpdir")):
        directory = call.state.temp_directory
    path = os.path.join(directory or "", name) + (arguments.value("--suffix") or "")
    (call.make_directory if arguments.has("--directory") else call.write)(path)
    call.output = path + "\n"


def path_part(call: Call, arguments: Arguments) -> None:
    """`basename`, `dirname`, `realpath` and `readlink -f` of one known path."""
    word, *suffix = arguments.operands or [UNKNOWN]
    if UNKNOWN in word:
        return
    if call.program == "basename" and not arguments.flags:
        call.output = os.path.basename(word.rstrip("/")).removesuffix("".join(suffix)) + "\n"
    elif call.program == "dirname" and not suffix:
        call.output = (os.path.dirname(word.rstrip("/") or word) or ".") + "\n"
    elif not suffix and (call.program, *arguments.flags) in {("realpath",), ("readlink", "-f")}:
        path = call.disk.through_links(call.path(word))
        call.output = (path if UNKNOWN in path else os.path.realpath(path)) + "\n"


def which(call: Call, arguments: Arguments) -> None:
    call.output = "".join(f"{UNKNOWN}/{word}\n" for word in arguments.operands)


def whoami(call: Call, _: Arguments) -> None:
    call.output = user_name() + "\n"


def seq(call: Call, arguments: Arguments) -> None:
    if not arguments.flags and re.fullmatch(r"(?:\d{1,2} )?\d{1,2}", " ".join(arguments.operands)):
        *first, last = map(int, arguments.operands)
        call.output = "".join(f"{number}\n" for number in range(first[0] if first else 1, last + 1))
    elif not arguments.flags:
        call.output = NUMBER + "\n"


def date(call: Call, arguments: Arguments) -> None:
    if not arguments.flags and re.fullmatch(r"\+(?:%[YmdHMSsNF]|[-_T])+", " ".join(arguments.operands)):
        call.output = NUMBER + "\n"
