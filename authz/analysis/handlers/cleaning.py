"""`git clean` and `git stash`, which remove the files that git does not track. The guard's own may be among them."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from authz.analysis.arguments import Arguments
from authz.analysis.call import Call
from authz.analysis.handlers import tracking
from authz.analysis.patterns import selector
from authz.places import PROJECT_LAYER

_UNTRACKED = "Git does not track it, so it would go too. Name the paths that you mean after `--`."
_GUARD_FILES = {PROJECT_LAYER: False, ".claude/settings.local.json": True}
"""What `init` puts in a project, and whether git ignores it."""


def clean(call: Call, arguments: Arguments, top: str) -> None:
    """A sweep of the whole tree already loses work, so it only gets a note. One aimed at these files deletes them."""
    paths = arguments.operands
    aimed = bool(paths) and all(os.path.basename(os.path.normpath(path)) not in {".", "..", "*"} for path in paths)
    untracked, ignored = not arguments.has("-X"), arguments.has("-x", "-X")
    swept = list(_swept(call, top, paths or ["."], untracked=untracked, ignored=ignored))
    if aimed:
        _delete(call, top, swept)
    elif swept:
        call.note = f"It may also remove Cedargate's {' and '.join(f'`{name}`' for name in swept)}."


def stash(call: Call, arguments: Arguments, top: str) -> None:
    verb = "push" if arguments.operands == (arguments.after_dashes or []) else arguments.operands[0]
    if verb in {"push", "save"} and arguments.has("--include-untracked", "--all"):
        paths = arguments.after_dashes or (arguments.operands[1:] if verb == "push" else [])
        _delete(call, top, _swept(call, top, paths or [top], untracked=True, ignored=arguments.has("--all")))


def _delete(call: Call, top: str, names: Iterable[str]) -> None:
    accesses = call.findings.accesses
    first = len(accesses)
    for name in names:
        call.delete(f"{top}/{name}", tree=True)
    accesses[first:] = [replace(access, note=_UNTRACKED) for access in accesses[first:]]


def _swept(call: Call, top: str, paths: Sequence[str], *, untracked: bool, ignored: bool) -> Iterator[str]:
    """The guard's files that some pathspec covers."""
    wanted = [os.path.relpath(call.path(path), top) for path in paths if not path.startswith(":")]
    spared = [path[2:] for path in paths if path.startswith((":!", ":^"))]
    kept = selector((), spared, call.findings.budget)
    for name, is_ignored in _GUARD_FILES.items():
        covered = not wanted or any(_overlap(call, path, name) for path in wanted)
        if covered and kept(name) and (ignored if is_ignored else untracked) and tracking.is_untracked(call, top, name):
            yield name


def _overlap(call: Call, pathspec: str, name: str) -> bool:
    outside = selector((), [pathspec], call.findings.budget)
    return pathspec == "." or pathspec.startswith(name + "/") or not outside(name)
