"""Which files git tracks. The index spells out each path. Its fourth version may not, and they count as untracked."""

import os
from functools import cache

from authz.access import UNKNOWN
from authz.analysis.arguments import Arguments
from authz.analysis.call import Call
from authz.analysis.patterns import has_magic, matcher
from authz.analysis.values import Selection

_CACHED = frozenset({"-C", "-z", "-c", "--cached"})
_EXCLUDING = (":!", ":^", ":(exclude)")


def _index(call: Call, top: str) -> bytes:
    linked = (call.disk.text(f"{top}/.git") or "").removeprefix("gitdir: ").strip()
    return call.disk.data(os.path.join(top, linked or ".git", "index"))


def is_untracked(call: Call, top: str, name: str) -> bool:
    ending = name + ("/" if call.is_directory(f"{top}/{name}") else "\0")
    return call.disk.exists(f"{top}/{name}") and ending.encode() not in _index(call, top)


def ls_files(call: Call, arguments: Arguments, top: str) -> None:
    """The tracked files that a pattern picks, or the ignored ones. It may print others too, which stay unknown."""
    wanted = [word for word in arguments.operands if not word.startswith(_EXCLUDING)]
    spared = [word.removeprefix(mark) for word in arguments.operands for mark in _EXCLUDING if word.startswith(mark)]
    named = bool(wanted) and all(has_magic(word) and word.rpartition("/")[2].strip("*") for word in wanted)
    ignored = arguments.has("-o", "--others") and arguments.has("-i", "--ignored")
    root = os.path.normpath(call.path("."))
    if call.state.output is None or UNKNOWN in root + "".join(arguments.operands):
        return
    if not ignored and not (named and arguments.flags <= _CACHED):
        return
    index, prefix = _index(call, top), f"{root}/".removeprefix(f"{top}/")

    @cache
    def tracked() -> set[bytes]:
        return {piece[1:] for piece in index.split(b"\0")}  # a path of under 256 bytes follows a NUL and its length

    def select(relative: str) -> bool:
        if relative.endswith("/") or relative.startswith(".git/") or _covers(spared, relative):
            return False
        return (not wanted or _covers(wanted, relative)) and (os.fsencode(prefix + relative) in tracked()) != ignored

    call.output = f"{call.findings.mark(Selection(root, '*', select, named, whole=False))}\n{UNKNOWN}\n"


def _covers(pathspecs: list[str], relative: str) -> bool:
    return any(matcher(spec)(relative) or relative.startswith(spec.rstrip("/") + "/") for spec in pathspecs)
