"""From an access to the Cedar queries that it takes."""

import ipaddress
import os
from collections.abc import Iterator
from typing import assert_never

from authz.access import UNKNOWN, Access, Action, Command, Credential, Endpoint, File, Role, Tool
from authz.facts import paths, pushes, trees
from authz.facts.ground import OUTSIDE, Ground
from authz.policy.query import Query
from authz.policy.rules import Uid
from authz.text import encodable

_PLACES = frozenset(("Zone", name) for name in ("workspace", "temp", "outside"))
_NOWHERE: Uid = "Zone", "unknown"

Asked = tuple[Query, str]
"""A query, and its target in words."""


def queries(access: Access, ground: Ground, cwd: str) -> Iterator[Asked]:
    """All but those for what a tree holds."""
    action, resource = access.action, access.resource
    match resource:
        case File():
            yield from _file(action, resource, ground, cwd)
        case Command():
            yield from _command(action, resource, access.part, ground, cwd)
        case Endpoint(host, scheme, port):
            parents = frozenset(("Domain", name) for name in _domains(host))
            yield Query(action, ("Endpoint", ""), parents, (("scheme", scheme), ("port", port))), host or UNKNOWN
        case Tool(name, server, known):
            name = f"{server}/{name}" if server else name
            yield Query(action, ("Tool", name), attributes=(("server", server), ("known", known))), name
        case Credential(name):
            yield Query(action, ("Credential", name)), f"{name} credential"
        case Role(name):
            yield Query(action, ("Role", name)), name
        case _:
            assert_never(resource)


def _domains(host: str) -> list[str]:
    try:
        return [str(ipaddress.ip_address(host))]
    except ValueError:
        labels = host.rstrip(".").split(".")
        return [".".join(labels[start:]) for start in range(len(labels))] if host else []


def _about(action: Action, file: File, groups: frozenset[Uid], *, directory: bool) -> Query:
    return Query(action, ("File", ""), groups, (("directory", directory), ("determined", UNKNOWN not in file.path)))


def _file(action: Action, file: File, ground: Ground, cwd: str) -> Iterator[Asked]:
    if file.path.startswith(UNKNOWN):
        groups = ground.groups(os.path.normpath("/" + file.path), directory=file.directory)
        yield _about(action, file, _globs(groups) | {_NOWHERE}, directory=file.directory), file.path
        return
    *written, real = paths.spellings(file.path, cwd, follow=file.follow)
    directory = file.directory or _is_directory(real)
    if file.select and file.contents and directory:
        return
    actual = ground.groups(real, directory=directory)
    names = [(actual, real)]
    names += [(_beside(ground.groups(name, directory=directory), actual), name) for name in written]
    names += [(actual | _globs(ground.groups(name, directory=directory)), real) for name in ground.linked_from(real)]
    for groups, name in names:
        yield _about(action, file, groups, directory=directory), ground.shown(name)


def tree_queries(access: Access, ground: Ground, cwd: str, deadline: float) -> Iterator[Asked]:
    """Lazily, so that a caller who has seen a deny need not wait for the rest of the walk.

    Raises:
        TooLargeError: the tree could not be walked before `deadline`.

    """
    file = access.resource
    if not isinstance(file, File) or not file.contents or UNKNOWN in file.contents or file.path.startswith(UNKNOWN):
        return
    *written, real = paths.spellings(file.path, cwd, follow=file.follow)
    source = real if file.contents == file.path else paths.spellings(file.contents, cwd)[-1]
    for place in (real, *written) if _is_directory(source) else ():
        for (groups, directory), example in trees.kinds(ground, source, place, file.select, deadline):
            judged = groups if place == real else _beside(groups, ground.groups(real, directory=True))
            yield _about(access.action, file, judged, directory=directory), ground.shown(example)


def _is_directory(path: str) -> bool:
    return UNKNOWN not in path and os.path.isdir(path) and not os.path.islink(path)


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
