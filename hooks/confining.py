"""Between a hook and the sandbox: which grant belongs to which command, and why a command was refused something."""

import os
import re
import sys
import threading
from collections.abc import Hashable, Iterator
from contextlib import suppress
from typing import TypeVar

from authz.connection import Connection
from authz.errors import CedargateError
from authz.text import encodable
from authz.v1 import authz_pb2 as pb
from enforcement.sandbox import placeholders
from enforcement.sandbox.order import ENTRY
from hooks.calls import ToolCall

KEPT = 1024
MAX_PATHS = 20
_SEARCHED_CHARACTERS = 20_000

# What the kernel's refusals become, and a placeholder's where a file was wanted.
_UNREADABLE = re.compile(r"(?i)permission denied|EACCES")
_UNWRITABLE = re.compile(r"(?i)read-only file system|EROFS|resource busy|EBUSY|is a directory|EISDIR")
_SPEAKER = re.compile(r"^(?:\S+: line \d+|\S*/bin/[^\s/]+): (?=.*: )")
"""As in `/bin/bash: line 1: a.txt: Read-only file system`."""

_PATH = re.compile(r"""(?<![\w/])[~\w@+.-]*[/.][\w@+./-]*\w""")

K = TypeVar("K", bound=Hashable)


def launcher(state: str, host: str, *more: str) -> list[str]:
    """It takes the session, the workspace and the command after these."""
    return [sys.executable, "-IS", ENTRY, "shell", state, host, *more]


class Passed:
    """The commands that a hook has let go on, until a launcher starts them. No confined process reaches a launcher."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._tickets: dict[tuple[str, str, str], str] = {}
        self.tokens: dict[tuple[str, str], str] = {}

    def add(self, host: str, session: str, command: str, ticket: str) -> None:
        self._keep(self._tickets, (host, session, command), ticket)

    def take(self, host: str, session: str, command: str) -> str | None:
        with self._lock:
            return self._tickets.pop((host, session, command), None)

    def remember(self, host: str, session: str, token: str) -> None:
        if session:
            self._keep(self.tokens, (host, session), token)

    def _keep(self, kept: dict[K, str], key: K, value: str) -> None:
        with self._lock:
            kept.pop(key, None)
            kept[key] = value
            if len(kept) > KEPT:
                del kept[next(iter(kept))]


def make_way(call: ToolCall, operations: list[pb.Operation]) -> None:
    """A background job's placeholder may be where the host's own tool is about to write a file."""
    for operation in operations:
        if operation.write:
            placeholders.make_way(os.path.join(call.cwd, operation.write))


def explanation(connection: Connection, token: str, call: ToolCall) -> str:
    """The rules behind the refusals that a command's output reports. The kernel itself names none."""
    operations = list(dict.fromkeys(_refused(call.output)))[:MAX_PATHS] if "command" in call.input else []
    if not operations:
        return ""
    probe = pb.Call(token=token, tool=call.tool, cwd=call.cwd)
    probe.operations.extend(pb.Operation(**{action: path}) for action, path in operations)  # type: ignore[arg-type]
    lines: dict[str, str] = {}
    with suppress(CedargateError):
        if connection.call("GetCapabilities", pb.GetCapabilitiesRequest(token=token, settings_only=True)).sandbox:
            for access in connection.call("DryRun", pb.DryRunRequest(call=probe, confined=True)).accesses:
                for rule in access.rules[:1] if access.verdict != pb.VERDICT_ALLOW else ():
                    lines.setdefault(rule.id, _line(access, rule))
    return "\n".join(["Cedargate's sandbox holds this command to these rules:", *lines.values()]) if lines else ""


def _line(access: pb.AccessResult, rule: pb.Rule) -> str:
    if access.verdict == pb.VERDICT_ASK:
        remedy = "A human can approve a command that names this path itself"
    elif access.action == "read":
        remedy = "The owner can name commands that may read it"
    else:
        remedy = "Ask the user to make this change"
    edit = "" if rule.layer == "builtin" else f"; the rule is at {rule.source}"
    return f"- {access.action} `{access.target}`: {rule.reason or 'A rule forbids it.'} [{rule.id}] {remedy}{edit}."


def _refused(output: object) -> Iterator[tuple[str, str]]:
    """Hosts wrap a command's output in shapes of their own."""
    if isinstance(output, dict | list):
        for part in output.values() if isinstance(output, dict) else output:
            yield from _refused(part)
    elif isinstance(output, str):
        for line in encodable(output[-_SEARCHED_CHARACTERS:]).replace("\\n", "\n").splitlines():
            action = "read" if _UNREADABLE.search(line) else "write" if _UNWRITABLE.search(line) else ""
            yield from ((action, path) for path in _PATH.findall(_SPEAKER.sub("", line[:1000])) if action)
