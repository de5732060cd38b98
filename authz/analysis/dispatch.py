"""Finds out what one program does with its arguments: from its entry, then from its handler if it has one."""

from collections.abc import Callable

from authz.access import UNKNOWN, Access, Action, Effect
from authz.analysis import handlers, running
from authz.analysis.arguments import Arguments, Program
from authz.analysis.bash.expansion import NUMBER
from authz.analysis.call import Call
from authz.analysis.entry import Use
from authz.analysis.values import DOWNLOADED, SELECTED, derived


def dispatch(call: Call) -> None:
    findings = call.findings
    place = len(findings.accesses)
    state = call.state
    try:
        _script(call)
        if UNKNOWN in call.program:
            running.mark_undetermined(call, call.program)
        shipped = findings.scene.catalog.program(call.program)
        _apply(call, shipped, shipped=True)
        for program in findings.scene.catalog.additions(call.program):
            added = Call(call.shell, call.words, state, call.stdin, call.part)
            _apply(added, program, shipped=False)
            call.effects |= added.effects
            call.flags |= added.flags
            call.subcommand = (not shipped.name and added.subcommand) or call.subcommand
    finally:  # what is known of a command still counts when a limit cuts its analysis short
        findings.accesses.insert(place, Access(Action.EXEC, call.command(), call.part, call.note))


def _script(call: Call) -> None:
    if "/" in call.words[0]:
        call.script = call.path(call.words[0])
        running.run_written_file(call, call.words, None)


def _apply(call: Call, program: Program, *, shipped: bool) -> None:
    entry = program.entry
    words = call.words[1:]
    if shipped and (own_syntax := handlers.OWN_SYNTAX.get(program.name)):
        call.operands = list(words)
        own_syntax(call)
        return
    if shipped and (respell := handlers.RESPELL.get(program.name)):
        words = respell(words)
    arguments = program.read(words, _changed_variables(call))
    _describe(call, program, arguments)
    dry = arguments.has_any(entry.dry_run) and not arguments.has("--no-dry-run")
    _behave(call, arguments, acts=not dry and not arguments.ask_for_help(words))
    for directory in (option.value for option in arguments.options if option.use is Use.DIRECTORY):
        call.enter(directory or ".")
    _use_arguments(call, arguments, dry=dry)
    running.run_arguments(call, arguments, entry)
    if shipped and not program.name:
        running.run_wrapped(call, arguments)
    if call.output is None and call.state.output is not None:
        call.output = _output(call, arguments)
    if shipped and not dry and (handler := handlers.AFTER_ENTRY.get(program.name)):
        handler(call, arguments)


def _changed_variables(call: Call) -> set[str]:
    """Those that a program would not get as the shell inherited them."""
    inherited = call.findings.scene.env
    return {name for name in call.state.exported if call.state.get(name) != inherited.get(name)}


def _describe(call: Call, program: Program, arguments: Arguments) -> None:
    call.subcommand = " ".join(arguments.subcommand)
    call.flags = set(arguments.flags)
    call.operands = arguments.operands + arguments.rest
    if not program.name:
        call.subcommand = "".join(word for word in arguments.operands[:1] if word.replace("-", "").isalpha())
    elif UNKNOWN in "".join(arguments.subcommand[:1]) and program.has_effects:
        call.effects.add(Effect.UNDETERMINED)


def _behave(call: Call, arguments: Arguments, *, acts: bool) -> None:
    for behaviour in arguments.behaviours:
        if acts:
            call.effects.update(behaviour.effects)
            for name in behaviour.writes:
                call.write(call.at_home(name))
        if behaviour.credential:
            call.use(behaviour.credential)


def _use_arguments(call: Call, arguments: Arguments, *, dry: bool) -> None:
    for use, word in arguments.given():
        if verb := _READS.get(use) or (None if dry else _CHANGES.get(use)):
            verb(call, word)
    if not arguments.uses:
        for word in arguments.subcommand:
            call.mention(word)


def _output(call: Call, arguments: Arguments) -> str | None:
    kind = arguments.output
    filters = kind == "lines" and not any(word != "-" for word in _inputs(arguments))
    if filters and call.stdin and all(map(SELECTED.fullmatch, call.stdin.split())):
        # Some of the paths that `find` printed. Of an unnamed lot, nothing says which.
        selections = [(mark, call.selection(mark)) for mark in call.stdin.split()]
        return "".join(f"{mark if not one or one.named else f'{one.root}/{UNKNOWN}'}\n" for mark, one in selections)
    if kind in {"lines", "pieces"}:
        return derived([call.stdin, *map(call.content, call.operands)])
    return {"nothing": "", "download": DOWNLOADED, "name": NUMBER + "\n", "settings": ":\n"}.get(kind)


def _inputs(arguments: Arguments) -> list[str]:
    """The operands of a filter that name its input. grep's begin with its pattern, unless an option gave that."""
    patterned = Use.TEXT in arguments.uses and not arguments.has("--regexp", "--file")
    return arguments.operands[patterned:]


def _upload(call: Call, value: str) -> None:
    """Read the file in `@file`, `name=@file;type=x` or `name=<file`."""
    name, equals, rest = value.partition("=")
    source = rest if equals and "@" not in name else value[max(name.find("@"), 0) :]
    if source.startswith(("@", "<")) and not value.startswith(("{", "[")):
        call.read(source[1:].partition(";")[0].strip('"'))


_READS: dict[Use, Callable[[Call, str], None]] = {
    Use.MENTION: Call.mention,
    Use.READ: Call.read,
    Use.READ_TREE: lambda call, word: call.read(word, tree=True),
    Use.SEARCH: Call.search,
    Use.UPLOAD: _upload,
    Use.URL: Call.fetch,
    Use.HOST: lambda call, word: call.fetch(word, "ssh" if call.program in {"ssh", "sftp"} else "tcp"),
}
_CHANGES: dict[Use, Callable[[Call, str], None]] = {
    Use.WRITE: Call.write,
    Use.TOUCH: Call.touch,
    Use.TOUCH_TREE: lambda call, word: call.touch(word, tree=True),
    Use.WRITE_INTO: Call.write_into,
    Use.EDIT: Call.edit,
    Use.MAKE_DIRECTORY: Call.make_directory,
    Use.DELETE: Call.delete,
    Use.DELETE_TREE: lambda call, word: call.delete(word, tree=True),
}
