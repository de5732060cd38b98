"""Programs that run something else: a wrapped command, inline code, a script, or their standard input."""

import re
from collections.abc import Sequence
from dataclasses import replace

from authz.access import UNKNOWN, Command, Effect
from authz.analysis import inline
from authz.analysis.arguments import MAX_COMMAND_WORDS, Arguments
from authz.analysis.call import URL, Call
from authz.analysis.entry import Language, ProgramEntry, Use
from authz.analysis.values import DOWNLOADED, plain, unread_path

_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.DOTALL)
_INTERPRETER = re.compile(r"#! *(?:\S*/env +)?(?:\S*/)?(\S+)")
_HERE_ONLY = frozenset({Effect.UNDETERMINED, Effect.GOVERN, Effect.REQUEST, Effect.SKIP_HOOKS})


def mark_undetermined(call: Call, text: str) -> None:
    call.effects.add(Effect.RUN_DOWNLOAD if DOWNLOADED in text else Effect.UNDETERMINED)


def run_arguments(call: Call, arguments: Arguments, entry: ProgramEntry) -> None:
    given, language = arguments.given(), entry.language
    for use, text in given:
        if use is Use.SHELL:
            run_code(call, "shell", text)
    if language == "shell" and _only_checks_syntax(call.words[1:]):
        for word in arguments.rest[:1]:
            call.read(word)
        return
    if language:
        code = [text for use, text in given if use is Use.CODE]
        if code:
            run_code(call, language, (";\n" if language == "sql" else "\n").join(code), arguments.operands)
        elif not arguments.rest and not entry.subcommands:
            run_written_file(call, ["-"], language)
    if arguments.rest:
        _run_rest(call, arguments.rest_use, arguments.rest, language)


def _only_checks_syntax(words: Sequence[str]) -> bool:
    """Another option, such as `+n` or `-i`, may make the shell run the text after all."""
    return list(words[:1]) == ["-n"] and not any(word.startswith(("-", "+")) for word in words[1:])


def run_wrapped(call: Call, arguments: Arguments) -> None:
    """A program that is not known is taken for a wrapper when a known one follows it.

    Without `--` before that one it is less sure, and only the effects count, as those of `retry git push`.
    """
    catalog, words = call.findings.scene.catalog, arguments.after_dashes
    if words and catalog.program(words[0]).name:
        run_command(call, words)
        return
    for at, word in enumerate(call.words[1:-1][:MAX_COMMAND_WORDS], 1):
        if word in arguments.operands[:MAX_COMMAND_WORDS] and catalog.program(word).has_effects:
            _run_for_effects(call, call.words[at:], as_text=False, dropped=frozenset({Effect.UNDETERMINED}))
            return


def run_code(call: Call, language: Language, text: str, arguments: Sequence[str] = ()) -> None:
    with call.findings.budget.nesting:
        if language != "sql" and plain(text).strip() == UNKNOWN:
            mark_undetermined(call, text)
        elif language == "shell":
            call.start_shell(text, arguments)
        else:
            inline.analyse(call, language, text)


def run_command(call: Call, words: Sequence[str]) -> None:
    """Run a wrapped command, which may begin with assignments as it does after `env` and `sudo`."""
    for position, word in enumerate(words):
        if assignment := _ASSIGNMENT.fullmatch(word):
            call.state = call.state.export(assignment[1], assignment[2])
            call.findings.budget.steps.spend()
        elif word not in {"-", "--"}:
            with call.findings.budget.nesting:
                call.start(words[position:])
            return


def run_elsewhere(call: Call, words: Sequence[str], *, as_text: bool = False) -> None:
    """Run a command in a container or on another machine. Its files are not ours, but its effects are real."""
    _run_for_effects(call, words, as_text=as_text, dropped=_HERE_ONLY)


def _run_for_effects(call: Call, words: Sequence[str], *, as_text: bool, dropped: frozenset[Effect]) -> None:
    accesses = call.findings.accesses
    first, state = len(accesses), call.state
    call.state = state.moved(UNKNOWN).assign("HOME", UNKNOWN)._replace(exported=state.exported - {"HOME"})
    if as_text:
        run_code(call, "shell", " ".join(words))
    else:
        run_command(call, words)
    call.state = state
    accesses[first:] = [
        replace(access, resource=replace(command, script=None, effects=command.effects - dropped))
        for access in accesses[first:]
        if isinstance(command := access.resource, Command)
    ]


def written_script(call: Call, word: str) -> str | None:
    """The text of a script that this very command wrote or piped. One that was already there is the sandbox's."""
    text = call.content(word)
    if word == "-" or word.startswith("/dev/"):
        call.stdin = None
        piped = unread_path(text or "")
        if piped and UNKNOWN not in piped:  # `bash < script` is `bash script`
            call.script = piped
            return None
        return text
    if text and DOWNLOADED in text:
        call.effects.add(Effect.UNDETERMINED)  # saved, but run before anyone could read it
    return None if not text or text.startswith(UNKNOWN) else text


def name_script(call: Call, word: str, language: Language | None) -> None:
    """Note the file that runs. A shell script of which nothing is known is like a program of which nothing is."""
    call.script = None if word == "-" else call.path(word)
    call.read(word)
    if URL.match(word):
        call.fetch(word)
        call.effects.add(Effect.RUN_DOWNLOAD)
    elif language == "shell" and plain(word) == UNKNOWN and not call.selection(word):
        call.effects.add(Effect.UNDETERMINED)


def run_written_file(call: Call, words: Sequence[str], language: Language | None) -> None:
    text = written_script(call, words[0])
    if text is None:
        return
    if language is None:
        named = _INTERPRETER.match(text)
        language = call.findings.scene.catalog.program(named[1]).entry.language if named else "shell"
    if language:
        run_code(call, language, text, words)


def _run_rest(call: Call, use: Use | None, words: list[str], language: Language | None) -> None:
    if use is Use.JOINED:
        run_code(call, "shell", " ".join(words))
    elif use is Use.REMOTE:
        run_elsewhere(call, words, as_text=call.program == "ssh")
    elif use is Use.SCRIPT:
        name_script(call, words[0], language)
        run_written_file(call, words, language)
        name = words[0].rpartition("/")[2]
        program = call.findings.scene.catalog.program(name)
        installed = program.name and words[0].endswith(f"bin/{name}")
        if language != "shell" and name != call.program and (program.has_effects or installed):
            run_command(call, [name, *words[1:]])  # `php artisan`, `python manage.py`
            return
        for word in words[1:]:
            call.mention(word)
    elif use is not Use.ARGUMENTS:
        run_command(call, words)
