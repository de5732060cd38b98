"""The files that a patch changes: unified and git diffs, and the `*** Begin Patch` format of Codex and Hermes."""

import re
from collections.abc import Iterator

from authz.access import UNKNOWN
from authz.analysis.bash.escapes import unescape
from authz.analysis.call import Call

_DIRECTIVE = re.compile(r"\s*\*\*\*\s*(Add|Delete|Update|Move)\s+(File|to):(.+)", re.IGNORECASE)
_HUNK = re.compile(r"@@ -\d+(?:,(\d{1,9}))? \+\d+(?:,(\d{1,9}))? @@")
_HEADER = re.compile(r"(---|\+\+\+|\*\*\*|Index:|(?:rename|copy) (?:from|to)|diff --git) (.+)")
_CONTEXT_RANGE = re.compile(r"\d+(?:,\d+)? [-*]{4}")


def apply_patch(call: Call, text: str, strip: int | None = None) -> None:
    """Record a patch's accesses. `strip` is `-p`; without it, git's `a/` and `b/` are dropped."""
    lines = [line.removesuffix("\r") for line in text.split("\n")]
    if any(map(_DIRECTIVE.match, lines)):
        _directives(call, lines)
    if not any(line.strip() == "*** Begin Patch" for line in lines):
        _diff(call, lines, strip)


def _directives(call: Call, lines: list[str]) -> None:
    updated = ""
    for found in filter(None, map(_DIRECTIVE.match, lines)):
        verb, path = found[1].lower(), found[3].strip()
        if verb == "move":
            source, arrow, target = path.partition("->")
            names_both = arrow and found[2].lower() == "file"
            _move(call, *((source.strip(), target.strip()) if names_both else (updated, path)))
        elif verb == "delete":
            call.delete(path)
        elif verb == "add":
            call.write(path)
        else:
            call.edit(updated := path)


def _move(call: Call, source: str, target: str) -> None:
    call.read(source)
    call.delete(source)
    call.write(target)


def _diff(call: Call, lines: list[str], strip: int | None) -> None:
    old = ""
    for kind, name in _headers(lines):
        if kind == "diff --git":
            # The only header of a change of mode, or of a binary or empty file.
            call.write(_path(name[max(name.rfind(" b/"), name.rfind(' "b/')) + 1 :], strip))
        elif kind.endswith("from"):
            call.read(old := _path(name, 0))
        elif kind == "rename to":
            _move(call, old, _path(name, 0))
        elif kind == "copy to":
            call.write(_path(name, 0))
        elif path := _path(name, strip):
            call.edit(path)
            old = path
        elif kind == "+++":
            call.delete(old)


def _headers(lines: list[str]) -> Iterator[tuple[str, str]]:
    """The header lines. A hunk's own lines may look like them, so hunks are counted off."""
    removed = added = 0
    for line, following in zip(lines, [*lines[1:], ""], strict=True):
        if hunk := _HUNK.match(line):
            removed, added = int(hunk[1] or 1), int(hunk[2] or 1)
        elif (
            (removed > 0 or added > 0)
            and line[:1] in " -+\\"
            and not (line.startswith("--- ") and following.startswith("+++ "))  # the counts may be wrong
        ):
            removed -= line[:1] in " -"
            added -= line[:1] in " +"
        elif (found := _HEADER.match(line)) and not _CONTEXT_RANGE.match(found[2]) and not _DIRECTIVE.match(line):
            removed = added = 0
            yield found[1], found[2]


def _path(name: str, strip: int | None) -> str:
    name = name.partition("\t")[0].strip()
    if name.startswith('"'):
        name = unescape(name.strip('"')).replace(UNKNOWN, "")
        name = name.encode("latin-1", errors="replace").decode(errors="replace")
    if name == "/dev/null":
        return ""
    if strip is None:
        return name[2:] if name.startswith(("a/", "b/")) else name
    return name.split("/", strip)[-1]
