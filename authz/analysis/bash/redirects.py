"""Redirections: the files that they open, and where they send a command's input and output."""

import re
from typing import NamedTuple

from authz.access import UNKNOWN
from authz.analysis.bash.expansion import Expander
from authz.analysis.bash.syntax import Redirect, Word
from authz.analysis.call import Call
from authz.analysis.values import DOWNLOADED, unread

_DESCRIPTOR = re.compile(r"\d*-?")
_SOCKET = re.compile(r"/dev/(tcp|udp)/([^/]+)/([^/]+)")


class Streams(NamedTuple):
    stdin: str | None
    diverted: bool = False
    """Whether the output no longer goes where it went."""

    file: str | None = None
    earlier: str = ""
    """What `file` keeps in front of the output."""


def redirect(redirects: list[Redirect], expander: Expander, call: Call) -> Streams:
    streams = Streams(call.stdin)
    for item in redirects:
        operator = item.operator
        if operator.startswith("<<"):
            text = expander.string(item.target) + "\n" * (operator == "<<<")
            streams = streams._replace(stdin=text) if item.descriptor in {"", "0"} else streams
            continue
        for target in expander.fields([Word(item.target, 0, 0)]):
            streams = _open(item, target, streams, call)
    return streams


def _open(item: Redirect, target: str, streams: Streams, call: Call) -> Streams:
    operator = item.operator
    is_input = operator[0] == "<" and item.descriptor in {"", "0"}
    is_output = operator[0] != "<" and item.descriptor in {"", "1"}
    if operator.endswith("&") and _DESCRIPTOR.fullmatch(target):
        return Streams(UNKNOWN if is_input else streams.stdin, streams.diverted or is_output)
    if socket := _SOCKET.fullmatch(target):
        call.fetch(f"{socket[1]}://{socket[2]}:{socket[3]}")
        return streams._replace(stdin=DOWNLOADED) if is_input else streams
    target = "./-" if target == "-" else target
    content = call.content(target)
    if operator[0] == "<":
        call.read(target)
    if ">" in operator:
        call.write(target)
    if is_input:
        return streams._replace(stdin=unread(call.path(target)) if content is None else content)
    if is_output and target != "/dev/stdout":
        earlier = (UNKNOWN + "\n" if content is None else content) if operator.endswith(">>") else ""
        return Streams(streams.stdin, diverted=True, file=call.path(target), earlier=earlier)
    return streams
