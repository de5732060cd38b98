"""From a call's operations to accesses."""

import os
from dataclasses import replace

from authz import analysis
from authz.access import UNKNOWN, Access, Action, File, Role, Tool
from authz.errors import InputError
from authz.v1.authz_pb2 import Operation, Search

MAX_PATH_LENGTH = 16 << 10
MAX_NAME_LENGTH = 1024
MAX_MENTION_LENGTH = 4096


def accesses(operation: Operation, scene: analysis.Scene) -> list[Access]:  # noqa: C901, PLR0911 - one arm a kind
    """Raises InputError for an operation that is malformed."""
    match operation.WhichOneof("kind"):
        case "read":
            return _file(Action.READ, operation.read, scene)
        case "write":
            return _file(Action.WRITE, operation.write, scene)
        case "delete":
            return [
                Access(Action.DELETE, File(path, follow=False, contents=path))
                for path in absolute(operation.delete, scene)
            ]
        case "exec":
            return analysis.shell(operation.exec, scene)
        case "network":
            return analysis.url(operation.network, scene)
        case "dispatch":
            return [Access(Action.DISPATCH, Role(_name(operation.dispatch)))]
        case "use":
            use = operation.use
            mentioned = analysis.mentions([text for text in use.arguments if len(text) <= MAX_MENTION_LENGTH], scene)
            return [Access(Action.USE, Tool(_name(use.name), _name(use.server), known=not use.unknown)), *mentioned]
        case "search":
            return _search(operation.search, scene)
        case "patch":
            return analysis.patch(operation.patch, scene)
        case "code":
            return analysis.code(operation.code.language, operation.code.source, scene)
    raise InputError("an operation is empty, or of a kind that this service does not know")


def absolute(path: str, scene: analysis.Scene) -> list[str]:
    """A host's tool takes `~/` for home. Where the directory is named `~`, it may not."""
    if not path or UNKNOWN in path or len(path) > MAX_PATH_LENGTH:
        raise InputError(f"a path is empty, holds a NUL character, or is over {MAX_PATH_LENGTH} characters")
    literal = path if path[0] == "/" else f"{scene.cwd.rstrip('/')}/{path}"
    if path[:2] in {"~", "~/"}:
        return [scene.env["HOME"] + path[1:], *([literal] if os.path.lexists(f"{scene.cwd}/~") else [])]
    return [literal]


def _file(action: Action, path: str, scene: analysis.Scene) -> list[Access]:
    return [Access(action, File(name)) for name in absolute(path, scene)]


def _name(name: str) -> str:
    if len(name) > MAX_NAME_LENGTH:
        raise InputError(f"a tool's or role's name is over {MAX_NAME_LENGTH} characters")
    return name


def _search(search: Search, scene: analysis.Scene) -> list[Access]:
    found = [
        access
        for path in absolute(search.path or ".", scene)
        for access in analysis.search(path, search.globs, scene, everything=search.unmasked)
    ]
    note = "This host cannot withhold a search's hits. Search a subdirectory, or name a file type such as `*.py`."
    return [replace(access, note=note) for access in found] if search.unmasked else found
