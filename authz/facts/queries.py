"""From an access to the Cedar queries that it takes."""

import ipaddress
import os
from collections.abc import Iterator
from typing import TypeGuard, assert_never

from authz.access import UNKNOWN, Access, Action, Command, Credential, Endpoint, File, Resource, Role, Tool
from authz.facts import paths, pushes, trees
from authz.facts.ground import OUTSIDE, Ground
from authz.policy.query import Query, file_query
from authz.policy.rules import Uid
from authz.text import encodable

_PLACES = frozenset(("Zone", name) for name in ("workspace", "temp", "outside"))
_NOWHERE: Uid = "Zone", "unknown"

Asked = tuple[Query, str]
"""A query, and its target in words."""


def queries(access: Access, ground: Ground, cwd: str) -> list[Asked]:
    """All but those for what a tree holds."""
    action, resource = access.action, access.resource
    match resource:
        case File():
            return _file(action, resource, ground, cwd)
        case Command():
            return list(_command(action, resource, access.part, ground, cwd))
        case Endpoint(host, scheme, port):
            parents = frozenset(("Domain", name) for name in _domains(host))
            return [(Query(action, ("Endpoint", ""), parents, (("scheme", scheme), ("port", port))), host or UNKNOWN)]
        case Tool(name, server, known):
            name = f"{server}/{name}" if server else name
            return [(Query(action, ("Tool", name), attributes=(("server", server), ("known", known))), name)]
        case Credential(name):
            return [(Query(action, ("Credential", name)), f"{name} credential")]
        case Role(name):
            return [(Query(action, ("Role", name)), name)]
        case _:
            assert_never(resource)


def _domains(host: str) -> list[str]:
    try:
        return [str(ipaddress.ip_address(host))]
    except ValueError:
        labels = host.rstrip(".").split(".")
        return [".".join(labels[start:]) for start in range(len(labels))] if host else []


def _file(action: Action, file: File, ground: Ground, cwd: str) -> list[Asked]:
    path = file.path
    if path.startswith(UNKNOWN):
        groups = _globs(ground.groups(os.path.normpath("/" + path), directory=file.directory)) | {_NOWHERE}
        return [(file_query(action, groups, directory=file.directory, determined=False), path)]
    written, directory = paths.look(path, cwd, follow=file.follow)
    real, directory, determined = written.pop(), directory or file.directory, UNKNOWN not in path
    if directory and file.select and file.contents:
        return []
    actual = ground.groups(real, directory=directory)
    asked = [(file_query(action, actual, directory=directory, determined=determined), ground.shown(real))]
    for name in written:
        groups = _beside(ground.groups(name, directory=directory), actual)
        asked.append((asked[0][0]._replace(parents=groups), ground.shown(name)))
    for name in ground.linked_from(real):
        groups = actual | _globs(ground.groups(name, directory=directory))
        asked.append((asked[0][0]._replace(parents=groups), ground.shown(real)))
    return asked


def is_tree(resource: Resource) -> TypeGuard[File]:
    return isinstance(resource, File) and resource.contents is not None


def tree_queries(access: Access, ground: Ground, cwd: str, deadline: float) -> Iterator[Asked]:
    """Lazily, so that a caller who has seen a deny need not wait for the rest of the walk.

    Raises:
        TooLargeError: the tree could not be walked before `deadline`.

    """
    file = access.resource
    if not is_tree(file) or not file.contents or UNKNOWN in file.contents or file.path.startswith(UNKNOWN):
        return
    *written, real = paths.spellings(file.path, cwd, follow=file.follow)
    (*_, source), present = paths.look(file.contents, cwd, follow=file.follow or file.contents != file.path)
    for place in (real, *written) if present else ():
        for (groups, directory), example in trees.kinds(ground, source, place, file.select, deadline):
            judged = groups if place == real else _beside(groups, ground.groups(real, directory=True))
            query = file_query(access.action, judged, directory=directory, determined=UNKNOWN not in file.path)
            yield query, ground.shown(example)


def _globs(groups: frozenset[Uid]) -> frozenset[Uid]:
    return frozenset(group for group in groups if group[0] == "Glob")


def _beside(written: frozenset[Uid], actual: frozenset[Uid]) -> frozenset[Uid]:
    """A file does not lie outside for being reached through a link that does, as a linked project's files all are."""
    return (written - _PLACES) | actual if OUTSIDE in written else written


def _command(action: Action, command: Command, part: str, ground: Ground, cwd: str) -> Iterator[Asked]:
    parents = frozenset(
        [("Program", encodable(command.program)), *(("Effect", effect.value) for effect in command.effects)]
    )
    attributes = (
        ("subcommand", encodable(command.subcommand)),
        ("flags", frozenset(map(encodable, command.flags))),
        ("operands", frozenset(map(encodable, command.operands))),
        ("pushes_to", pushes.destination(command)),
    )
    names = paths.spellings(command.script, cwd) if command.script else []
    found = [_globs(ground.groups(name, directory=False)) for name in names]
    # The real path by itself, then with what each other name adds: a link never takes a script out of a rule.
    for globs in dict.fromkeys(found[-1] | other for other in found) or [frozenset()]:
        yield Query(action, ("Command", ""), parents | globs, attributes), part or command.program
