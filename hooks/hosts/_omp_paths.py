"""What a path means to oh-my-pi: it may be a URL, a list or a glob, or carry a selector."""

import os
import re
from collections.abc import Iterator
from glob import escape
from urllib.parse import unquote

from authz.v1.authz_pb2 import Operation, Search
from hooks.calls import ToolCall, selected, unknown, uses

# These lead to the session's own notes and documents, or to a tool that then fires its own hook.
_INTERNAL = {"agent", "artifact", "history", "issue", "local", "memory", "omp", "pr", "rule", "skill", "xd"}
_SCHEME = re.compile(r"([a-z][a-z0-9+.-]*)://|(https?|local):/", re.IGNORECASE)
_ODD_SPACE = re.compile("[\u00a0\u2000-\u200a\u202f\u205f\u3000]")


def plain(path: str) -> str:
    """Without the decorations that the host takes off."""
    path = re.sub(r'^"(.*)"$', r"\1", path.strip())
    path = _ODD_SPACE.sub(" ", re.sub(r"^\[(.*?)(?:#[0-9A-Fa-f]{4})?\]$", r"\1", path))
    path = re.sub(r"^:(?=[/~]|\.\.?/)|^@(?=[/~]|\w+:/)", "", path)
    if path.lower().startswith("file://"):
        return unquote(re.sub(r"(?i)^file://(?:localhost)?|[?#].*", "", path))
    return re.sub(r"^~(?=[^/])", "~/", path)


def reads(call: ToolCall, text: str) -> Iterator[Operation]:
    for path in _entries(call, text):
        if remote := _remote(call, path):
            yield from remote
            continue
        present = [name for name in _readings(path) if call.exists(name)]
        yield from (Operation(read=name) for name in present or [path])
        if not present and not path.startswith(("/", "~")):
            # The host then takes the one file in the project whose path ends so.
            endings = [f"**/{escape(os.path.normpath(name))}" for name in _readings(path)]
            yield Operation(search=Search(globs=endings, unmasked=True))


def writes(call: ToolCall, text: str) -> list[Operation]:
    """A member of an archive or a database is a part of that file."""
    path = plain(text)
    if path.lower().startswith("ssh://"):
        return [*_remote(call, path), *unknown(call)]
    holders = [name for name in _readings(path)[1:] if call.exists(name) or os.path.splitext(name)[1]]
    return _remote(call, path) or [Operation(write=name) for name in (path, *holders)]


def searches(call: ToolCall, text: str) -> Iterator[Operation]:
    for path in _entries(call, text):
        present = [name for name in _readings(path) if call.exists(name)]
        # To this host `/` is the working directory.
        roots = [Operation(search=Search(path=name if name.strip("/") else ".")) for name in present]
        yield from _remote(call, path) or roots or [selected(path)]


def _entries(call: ToolCall, text: str) -> list[str]:
    """The text, and unless it names one file, each path that it may list."""
    whole = plain(text)
    if call.exists(whole):
        return [whole]
    splits = [r";"] if _SCHEME.match(whole) else [r";", r",(?![^{]*\})", r"\s+", r"[\s;]+|,(?![^{]*\})"]
    parts = [plain(part) for split in splits for part in re.split(split, whole.strip("[]"))]
    return [whole, *(part for part in dict.fromkeys(parts) if part and part != whole)]


def _readings(path: str) -> list[str]:
    """The path, and each start of it that a selector or a query may follow."""
    starts = [path, *(path[: mark.start()] for mark in re.finditer(r"(?<=.)[:?]", path))]
    return list(dict.fromkeys([*starts, *(re.sub(r"\\(.)", r"\1", start) for start in starts)]))


def _remote(call: ToolCall, path: str) -> list[Operation]:
    if path.lower().startswith("www.") and not call.exists(path):
        return [Operation(network=f"https://{path}")]
    if not (found := _SCHEME.match(path)):
        return []
    scheme = (found[1] or found[2]).lower()
    if scheme in {"http", "https", "ssh"}:
        return [Operation(network=f"{scheme}://{path[found.end() :]}")]
    if scheme == "mcp":
        return [Operation(use={"name": "read_resource", "arguments": [path[found.end() :]]})]
    return uses(call) if scheme in _INTERNAL else unknown(call)
