"""A host's tool call, and the words that an adapter's table maps it with."""

import json
import os
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from authz.errors import InputError
from authz.v1.authz_pb2 import Operation, Search, ToolUse

MAX_ARGUMENTS = 10_000

_REMOVED = {"old_string", "oldString"}
_ADDED = {"new_string", "newString", "content", "file_content", "file_text", "new_source"}
# A model words these anew when it repeats a call.
_CHATTER = {"description", "instruction", "justification", "timeout", "i"}


@dataclass
class ToolCall:
    """What every host says of a call, whatever its own names for it."""

    tool: str = ""
    input: dict[str, Any] = field(default_factory=dict)
    id: str = ""
    part_of: str = ""
    turn: str = ""
    cwd: str = ""
    permission_mode: str = ""
    session: str = ""
    subagent_id: str = ""
    subagent_kind: str = ""

    started_in: str = ""
    """Where the host started. Never a directory that the model can choose."""

    host_home: str = ""
    """The host's own directory, for tools that name files in it."""

    elsewhere: bool = False
    """Whether its commands run on another machine, or in a container."""

    server: str = ""
    mcp_tool: str = ""
    """Set for an MCP tool."""

    leaves: bool = False
    """Whether the session ends with this event."""

    prompt: str = ""
    """The user's request, as a turn begins."""

    output: Any = None
    failed: bool = False
    """Known once the call has run."""

    def text(self, name: str, default: str | None = None) -> str:
        """Raises InputError for a field that is not text, or is absent and has no default."""
        value = self.input.get(name)
        if value is None:
            value = default
        if not isinstance(value, str):
            raise InputError(f"the payload is malformed: `{self.tool}` needs text in `{name}`")
        return value

    def texts(self, name: str) -> list[str]:
        """A field that may be absent, or hold one text or several. Raises InputError for anything else."""
        value = self.input.get(name) or []
        listed = value if isinstance(value, list) else [value]
        if not all(isinstance(item, str) for item in listed):
            raise InputError(f"the payload is malformed: `{self.tool}` needs text in `{name}`")
        return listed

    def field(self, *names: str) -> str:
        """Which of a field's names the call uses. Raises InputError if they disagree."""
        used = [name for name in names if self.input.get(name)] or [names[0]]
        if any(self.input[name] != self.input[used[0]] for name in used[1:]):
            raise InputError(f"the payload is malformed: `{'` and `'.join(used)}` differ")
        return used[0]

    def exists(self, path: str) -> bool:
        return os.path.lexists(self._located(path))

    def require_file(self, path: str) -> None:
        """For a tool that would pick a file by itself. Raises InputError unless the path names one."""
        if not os.path.isfile(self._located(path)):
            raise InputError(f"`{self.tool}` would choose the files to change: name each by its exact path")

    def _located(self, path: str) -> str:
        return os.path.join(self.cwd, os.path.expanduser(path) if path.startswith("~/") else path)

    def enter(self, name: str) -> None:
        """Take the working directory from a field, if it is set."""
        if directory := self.text(name, ""):
            self.cwd = self._located("~/" if directory == "~" else directory)

    def detail(self, operations: list[Operation]) -> str:
        """The input that the operations leave out, with edits as a diff."""
        shown = {text for operation in operations for text in (operation.exec, operation.patch, operation.code.source)}
        lines = []
        for name, value in sorted(
            self.input.items(), key=lambda item: (item[0] in _ADDED, item[0] in _REMOVED, item[0])
        ):
            if isinstance(value, str) and name in _REMOVED | _ADDED:
                sign = "+" if name in _ADDED else "-"
                lines.append(sign + value.replace("\n", f"\n{sign}"))
            elif (self.mcp_tool or name not in _CHATTER) and not (isinstance(value, str) and value and value in shown):
                lines.append(f"{json.dumps(name)}: {json.dumps(value, ensure_ascii=False, sort_keys=True)}")
        return "\n".join(lines)


Mapper = Callable[[ToolCall], list[Operation]]


def operations(call: ToolCall, tools: Mapping[str, Mapper]) -> list[Operation]:
    """Raises InputError when the call lacks what its tool needs."""
    if call.mcp_tool:
        return [Operation(use=ToolUse(name=call.mcp_tool, server=call.server, arguments=strings(call.input)))]
    return tools.get(call.tool, unknown)(call)


def strings(value: object) -> list[str]:
    """Every distinct string in a JSON value, keys too."""

    def walk(node: object) -> Iterator[str]:
        if isinstance(node, str):
            yield node
        elif isinstance(node, dict | list):
            for child in [*node, *node.values()] if isinstance(node, dict) else node:
                yield from walk(child)

    found = list(dict.fromkeys(walk(value)))
    if len(found) > MAX_ARGUMENTS:
        raise InputError(f"the tool's arguments hold over {MAX_ARGUMENTS} strings")
    return found


def does(kind: str, name: str, default: str | None = None, *, cwd: str = "") -> Mapper:
    """One operation on a field's text: `does("read", "file_path")`. `cwd` names the field of a working directory."""

    def mapper(call: ToolCall) -> list[Operation]:
        if cwd:
            call.enter(cwd)
        return [Operation(**{kind: call.text(name, default) or default or ""})]  # type: ignore[arg-type]

    return mapper


def searches(path: str, glob: str, *, unmasked: bool = False) -> Mapper:
    def mapper(call: ToolCall) -> list[Operation]:
        globs = filter(None, [call.text(glob, "")])
        return [Operation(search=Search(path=call.text(path, ""), globs=globs, unmasked=unmasked))]

    return mapper


def selected(pattern: str, *, unmasked: bool = False) -> Operation:
    """A search of what a path names. It may hold wildcards."""
    found = re.fullmatch(r"((?:[^*?\[{]*/)?)(.*[*?\[{].*)", pattern)
    path, globs = (found[1], [found[2]]) if found else (pattern, [])
    return Operation(search=Search(path=path, globs=globs, unmasked=unmasked))


def dispatches(role: str) -> Mapper:
    return lambda _: [Operation(dispatch=role)]


def uses(call: ToolCall) -> list[Operation]:
    """A tool of the host that touches no file, whatever its arguments mention."""
    return [Operation(use=ToolUse(name=call.tool))]


def mentions(call: ToolCall) -> list[Operation]:
    """A tool of the host that may open any file or URL among its arguments."""
    return [Operation(use=ToolUse(name=call.tool, arguments=strings(call.input)))]


def unknown(call: ToolCall) -> list[Operation]:
    """A tool whose effects cannot be told."""
    return [Operation(use=ToolUse(name=call.tool, unknown=True, arguments=strings(call.input)))]
