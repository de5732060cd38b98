"""The shell's builtins: those that change its state, and those that run text in it."""

import os
import re

from authz.access import UNKNOWN
from authz.analysis import running
from authz.analysis.bash.state import LOCALS, UNKNOWN_VALUE, State
from authz.analysis.call import Call
from authz.analysis.values import derived, plain

_STACK = "DIRSTACK"
_SHORT_OPTIONS = {"e": "errexit", "f": "noglob"}
_NAME = re.compile(r"[A-Za-z_]\w*")


def _split(call: Call) -> tuple[str, list[str]]:
    """The letters of the leading options, and the words after them."""
    words = list(call.words[1:])
    count = next((at for at, word in enumerate(words) if not re.fullmatch(r"-[A-Za-z]+", word)), len(words))
    return "".join(words[:count]), words[count + (words[count : count + 1] == ["--"]) :]


def _leave(call: Call, state: State, *, succeeded: bool | None = None) -> None:
    call.outcomes = [state._replace(succeeded=succeeded)]


def _move(call: Call, target: str, state: State, *, physical: bool = False) -> None:
    path = call.path(target)
    if UNKNOWN not in path:
        path = os.path.realpath(call.disk.through_links(path)) if physical else os.path.normpath(path)
    call.outcomes = [state.moved(path)._replace(succeeded=True)]
    if not call.disk.is_surely_directory(path):
        # It may be there by then. If it is not, what follows a `;` runs where the shell was.
        call.outcomes.append(call.state._replace(succeeded=False))


def cd(call: Call) -> None:
    options, words = _split(call)
    target = words[0] if words else call.state.get("HOME")
    _move(call, call.state.get("OLDPWD") if target == "-" else target, call.state, physical="P" in options)


def pushd(call: Call) -> None:
    _, words = _split(call)
    target = words[0] if words and not re.fullmatch(r"[-+]\d+", words[0]) else UNKNOWN
    _move(call, target, call.state.assign(_STACK, call.state.cwd, *call.state.variables.get(_STACK, ())))


def popd(call: Call) -> None:
    stack = call.state.variables.get(_STACK)
    if stack:
        _leave(call, call.state.assign(_STACK, *stack[1:]).moved(UNKNOWN if call.words[1:] else stack[0]))


def declare(call: Call) -> None:
    """`export` and its kin. The interpreter has made the plain assignments, and passes their names."""
    options, words = _split(call)
    state = call.state
    for word in words:
        name, equals, value = word.partition("=")
        if equals:
            state = state.assign(name, value)
        if set(options) & set("nilu"):  # these change what is stored
            state = state.assign(name, UNKNOWN)
        if call.program == "export" or "x" in options:
            state = state._replace(exported=state.exported | {name})
        elif "g" not in options and LOCALS in state.variables:
            state = state.assign(LOCALS, name, *state.variables[LOCALS])
        call.findings.budget.steps.spend()
    call.operands = [word.partition("=")[0] for word in words]
    _leave(call, state)


def unset(call: Call) -> None:
    options, names = _split(call)
    state = call.state
    functions = {name: body for name, body in state.functions.items() if name not in names}
    variables = {} if "f" in options else dict.fromkeys(names, ())
    _leave(call, state._replace(variables={**state.variables, **variables}, functions=functions))


def read(call: Call) -> None:
    options, names = _split(call)
    line = (call.stdin or UNKNOWN).removesuffix("\n")
    if call.program != "read" or len(names) != 1 or "\n" in line or set(options) - set("-r"):
        forget(call)
    else:
        _leave(call, call.state.assign(names[0], line.strip()))


def forget(call: Call) -> None:
    """For a builtin that may set any variable that it names."""
    names = [name for word in call.words[1:] for name in _NAME.findall(word)]
    unknown = dict.fromkeys([*names, "REPLY"], (derived([call.stdin]),))
    _leave(call, call.state._replace(variables={**call.state.variables, **unknown}))


def set_(call: Call) -> None:
    state = call.state
    words = iter(call.words[1:])
    for word in words:
        if word == "--" or not word.startswith(("-", "+")):
            state = state.assign("@", *([] if word == "--" else [word]), *words)
        else:
            names = {next(words, "") if letter == "o" else _SHORT_OPTIONS.get(letter, "") for letter in word[1:]}
            state = state._replace(options=state.options | names if word[0] == "-" else state.options - names)
    _leave(call, state)


def shopt(call: Call) -> None:
    options, names = _split(call)
    current = call.state.options
    changed = current.union(names) if "s" in options else current.difference(names) if "u" in options else current
    _leave(call, call.state._replace(options=changed))


def shift(call: Call) -> None:
    arguments = call.state.variables.get("@", UNKNOWN_VALUE)
    known = UNKNOWN not in arguments and len(call.words) == 1
    _leave(call, call.state.assign("@", *(arguments[1:] if known else UNKNOWN_VALUE)))


def exit_(call: Call) -> None:
    # What a subshell has printed is still wanted, so there the state lives on.
    call.outcomes = [] if call.state.output is None else [call.state]


def jump(call: Call) -> None:
    call.shell.jump(call.state)
    _leave(call, call.state)


def eval_(call: Call) -> None:
    _run_here(call, " ".join(_split(call)[1]))


def _run_here(call: Call, text: str) -> None:
    if plain(text).strip() == UNKNOWN:
        running.mark_undetermined(call, text)
        return
    with call.findings.budget.nesting:
        call.outcomes = call.shell.run_text(text, call.state, call.stdin)


def source(call: Call) -> None:
    _, words = _split(call)
    if words:
        running.name_script(call, words[0], "shell")
        if text := running.written_script(call, words[0]):
            _run_here(call, text)


def trap(call: Call) -> None:
    _, words = _split(call)
    if len(words) > 1 and words[0] != "-":
        _run_here(call, words[0])
        call.outcomes = None  # it runs later, and leaves the shell as it is until then


def alias(call: Call) -> None:
    """An alias is analysed where it is defined, since whether it will be expanded cannot be known."""
    for word in _split(call)[1]:
        running.run_code(call, "shell", word.partition("=")[2])


def command(call: Call) -> None:
    options, words = _split(call)
    if "v" in options.lower():
        call.output = "".join(f"{UNKNOWN}/{word}\n" for word in words)
    elif words:
        with call.findings.budget.nesting:
            call.outcomes = call.shell.run_program(words, call.state, call.stdin, call.part)
