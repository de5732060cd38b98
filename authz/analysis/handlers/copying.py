"""Programs that copy, move, link and make files."""

import os
import re
from collections.abc import Iterator, Sequence

from authz.access import UNKNOWN, Action, File
from authz.analysis.arguments import Arguments
from authz.analysis.call import URL, Call
from authz.analysis.patterns import selector
from authz.analysis.values import Select, plain

_PARTLY_KNOWN = re.compile(UNKNOWN + r"\.\w+$")
_REMOTE = re.compile(r"(?:[^/:@\s]+@)?([^/:@\s]+):")


def _pairs(call: Call, arguments: Arguments) -> Iterator[tuple[str, str]]:
    """Each source, with the path that it will have."""
    sources, directory = arguments.operands, arguments.value("--target-directory")
    if directory is None:
        if len(sources) < 2:
            return
        *sources, directory = sources
        exact = arguments.has("--no-target-directory")
        if exact or not (len(sources) > 1 or call.disk.is_surely_directory(call.path(directory))):
            if not directory.endswith("/") or call.is_directory(sources[0]):
                yield sources[0], directory
            if exact or not (directory.endswith("/") or call.is_directory(directory)):
                return
    for source in sources:
        name = source if arguments.has("--parents") else os.path.basename(call.path(source).rstrip("/"))
        yield source, f"{directory.rstrip('/')}/{name}"


def _copy(call: Call, source: str, target: str, *, tree: bool, select: Select | None = None) -> None:
    call.read(source, tree=tree, select=select)
    if not tree or not call.is_directory(source):
        call.write(target, text=call.content(source))
        return
    path = call.path(target)
    if select:
        call.make_directory(target)
    call.findings.add_file(
        Action.WRITE, File(path, directory=True, contents=call.path(source), select=select), call.part
    )


def _link(call: Call, source: str, target: str, *, symbolic: bool) -> None:
    path = call.path(target)
    # A link hands a file on under a name that no rule knows, and a hard link is the file itself.
    if symbolic:
        call.read(os.path.join(os.path.dirname(path), source))
    else:
        call.edit(source)
    call.findings.add_file(Action.WRITE, File(path, follow=False), call.part)
    call.disk.link(path, source if symbolic and UNKNOWN not in source else call.path(source))


def _carry_link(call: Call, source: str, target: str) -> None:
    if leads_to := call.disk.link_target(os.path.normpath(call.path(source))):
        call.disk.link(call.path(target), leads_to)


def cp(call: Call, arguments: Arguments) -> None:
    tree = arguments.has("--recursive", "--archive")
    for source, target in list(_pairs(call, arguments)):
        if arguments.has("--symbolic-link", "--link"):
            _link(call, source, target, symbolic=arguments.has("--symbolic-link"))
        else:
            _copy(call, source, target, tree=tree)
            if tree or arguments.has("--no-dereference"):
                _carry_link(call, source, target)


def mv(call: Call, arguments: Arguments) -> None:
    for source, target in list(_pairs(call, arguments)):
        _copy(call, source, target, tree=True)
        if _PARTLY_KNOWN.search(plain(source)) and not call.selection(source):
            call.touch(source)  # as in `mv "$f.tmp" "$f"`: one file, which lives on
        else:
            call.delete(source, tree=True)
        _carry_link(call, source, target)


def install(call: Call, arguments: Arguments) -> None:
    if not arguments.has("--directory"):
        cp(call, arguments)


def ln(call: Call, arguments: Arguments) -> None:
    if len(arguments.operands) == 1 and not arguments.has("--target-directory"):
        arguments.operands.append(".")
    if arguments.has("--no-dereference") and call.disk.link_target(call.path("".join(arguments.operands[-1:]))):
        arguments.flags.add("--no-target-directory")
    for source, target in list(_pairs(call, arguments)):
        origin = call.path(source) if arguments.has("--relative") else source
        _link(call, origin, target, symbolic=arguments.has("--symbolic"))


def transfer(call: Call, arguments: Arguments) -> None:
    """`rsync`, `scp` and the like, where either end may be on another machine."""
    if len(arguments.operands) < 2:
        return
    *sources, destination = arguments.operands
    tree = arguments.has("--recursive", "--archive")
    excluded = arguments.values("--exclude")
    select = selector((), excluded, call.findings.budget) if excluded and not arguments.has("--include") else None
    sent = _is_remote(call, destination)
    into = len(sources) > 1 or destination.endswith("/") or call.is_directory(destination)
    for source in sources:
        fetched = _is_remote(call, source)
        whole = call.program == "rsync" and call.is_directory(source)
        name = "" if call.program == "rsync" and source.endswith("/") else re.split("[/:]", source.rstrip("/"))[-1]
        target = f"{destination.rstrip('/')}/{name}" if into or whole else destination
        if fetched and not sent:
            call.write(target)
        elif sent and not fetched:
            call.read(source, tree=tree, select=select)
        elif not sent:
            _copy(call, source, target, tree=tree, select=select)
        if arguments.has("--remove-source-files") and not fetched:
            call.delete(source, tree=True)
        if not sent and any(flag.startswith("--del") for flag in arguments.flags):
            _delete_extra(call, None if fetched else call.path(source), call.path(target), select)


def _delete_extra(call: Call, source: str | None, target: str, select: Select | None) -> None:
    def extra(relative: str) -> bool:
        return (not select or select(relative)) and not (source and os.path.lexists(f"{source}/{relative}"))

    call.findings.add_file(Action.DELETE, File(target, contents=target, select=extra), call.part)


def _is_remote(call: Call, word: str) -> bool:
    found = _REMOTE.match(word)
    if found and call.program in {"rsync", "scp"}:
        call.fetch(word if URL.match(word) else found[1], "ssh")
    return found is not None


def dd(call: Call) -> None:
    operands = dict(word.partition("=")[::2] for word in call.words[1:])
    call.read(operands.get("if", ""))
    call.write(operands.get("of", ""))


def mkdir(call: Call, arguments: Arguments) -> None:
    """Knowing that it succeeds keeps `mkdir -p a && cd a` from being followed down its failure too."""
    paths = [call.path(word) for word in arguments.operands]
    if arguments.has("--parents") and all(map(call.disk.is_surely_directory, paths)):
        call.outcomes = [call.state._replace(succeeded=True)]


def respell_mode(words: Sequence[str]) -> Sequence[str]:
    """Make the mode of `chmod -x` look like the operand that it is."""
    return ["a" + word if re.fullmatch(r"-[rwxXst]+(?:,.*)?", word) else word for word in words]
