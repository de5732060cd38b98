"""Archivers and compressors. What an archive holds is not looked into."""

import re
from collections.abc import Sequence

from authz.analysis.arguments import Arguments
from authz.analysis.call import Call
from authz.analysis.patterns import selector

_SUFFIX = re.compile(r"\.(?:gz|bz2|xz|zst|lz4|lzma|Z)$")
_SUFFIXES = {"gzip": ".gz", "pigz": ".gz", "bzip2": ".bz2", "xz": ".xz", "zstd": ".zst"}


def respell_tar(words: Sequence[str]) -> Sequence[str]:
    """Turn `czf a.tgz` into `-c -z -f a.tgz`."""
    if not words or not words[0].isalpha():
        return words
    rest = list(words[1:])
    options = [["-" + letter, *([rest.pop(0)] if letter in "fCTXb" and rest else [])] for letter in words[0][:32]]
    return [word for option in options for word in option] + rest


def _pack(call: Call, members: Sequence[str], excluded: Sequence[str], *, tree: bool, remove: bool) -> None:
    budget = call.findings.budget
    kept = selector((), excluded, budget)
    for member in filter(kept, members):
        # A pattern may be spelled from the member's own name on, or from below it.
        select = (lambda relative, top=member: kept(f"{top.rstrip('/')}/{relative}")) if excluded else None
        call.read(member, tree=tree, select=select)
        if select:
            call.read(member)
        if remove:
            call.delete(member, tree=True)


def tar(call: Call, arguments: Arguments) -> None:
    packs = arguments.has("--create", "--append", "--update")
    (call.write if packs or arguments.has("--delete") else call.read)(arguments.value("--file") or "-")
    start = call.state
    for directory in [*arguments.values("--directory")] or ["."]:
        call.enter(directory)
        if packs:
            listed = [line for word in arguments.values("--files-from") for line in (call.content(word) or "").split()]
            excluded = arguments.values("--exclude") + [".git"] * arguments.has("--exclude-vcs")
            _pack(call, arguments.operands + listed, excluded, tree=True, remove=arguments.has("--remove-files"))
    if arguments.has("--extract") and not arguments.has("--to-stdout"):
        call.write_into(call.state.cwd)
        for member in arguments.operands:
            call.write(member.lstrip("/"))
    elif packs and arguments.has("--directory"):
        # Members named before the first `-C` are taken from where tar started.
        first = next(at for at, word in enumerate(call.words) if word.startswith("--dir") or re.match(r"-?\w*C", word))
        call.state = start
        _pack(call, [word for word in call.words[:first] if word in arguments.operands], (), tree=True, remove=False)


def respell_zip(words: Sequence[str]) -> Sequence[str]:
    """Give each pattern after `-x` an option of its own."""
    respelled, excluding = [], False
    for word in words:
        if word.startswith("-"):
            excluding = word in {"-x", "--exclude"}
            respelled += [] if excluding else [word]
        else:
            respelled.append("--exclude=" + word if excluding else word)
    return respelled


def zip_(call: Call, arguments: Arguments) -> None:
    call.write("".join(arguments.operands[:1]))
    members = arguments.operands[1:] + ((call.stdin or "").split() if arguments.has("-@") else [])
    excluded = arguments.values("--exclude")
    _pack(call, members, excluded, tree=arguments.has("--recurse-paths"), remove=arguments.has("--move"))


def unzip(call: Call, arguments: Arguments) -> None:
    directory = arguments.value("-d") or "."
    call.write_into(directory)
    for member in arguments.operands[1:]:
        call.write(f"{directory}/{member}")


def compress(call: Call, arguments: Arguments) -> None:
    tree = arguments.has("--recursive")
    for word in arguments.operands:
        call.read(word, tree=tree)
        if not arguments.has("--stdout", "--list", "--test"):
            expands = arguments.has("--decompress") or call.program not in _SUFFIXES
            call.write(_SUFFIX.sub("", word) if expands else word + _SUFFIXES[call.program])
            if not arguments.has("--keep"):
                call.delete(word, tree=tree)
