"""`find` and `xargs`: a set of paths, and the commands that are run on it.

The tree is not walked here. Tests of names, types and depth become a `select` for the service, and any other
test may go either way.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

from authz.access import UNKNOWN
from authz.analysis import running
from authz.analysis.arguments import Arguments
from authz.analysis.call import Call
from authz.analysis.patterns import matcher, sample
from authz.analysis.values import Selection, derived

_RUNS = frozenset({"-exec", "-execdir", "-ok", "-okdir"})
_PRINTS_TO_FILE = frozenset({"-fprint", "-fprint0", "-fprintf", "-fls"})
_ACTIONS = _RUNS | _PRINTS_TO_FILE | {"-print", "-print0", "-printf", "-ls", "-delete"}
_SETTINGS = frozenset({"-depth", "-xdev", "-mount", "-follow", "-noleaf", "-daystart", "-true", "-quit"})
_BARE_TESTS = frozenset({"-empty", "-false", "-readable", "-writable", "-executable", "-nouser", "-nogroup"})
_ENDING_REGEX = re.compile(r"\.\*\\\.(\w+|\\?\(\w+(?:\\?\|\w+)*\\?\))\$?")
_PLAIN_REGEX = re.compile(r"(\^?)((?:[\w-]|\\?\.)++)(\$?)")
_LEADING_OPTION = re.compile(r"-[HLPEsx]|-O\d")


class _Entry(NamedTuple):
    spelled: str
    path: str
    directory: bool


@dataclass
class _Trace:
    """What evaluating the expression for one entry led to."""

    reached: set[int] = field(default_factory=set)
    pruned: bool = False


_Test = Callable[[_Entry, _Trace, bool], bool | None]
"""None is maybe. The last argument says whether the test is sure to be reached."""


@dataclass
class _Action:
    words: list[str]
    names: list[str]
    """The name patterns that lead to it."""

    narrowed: bool


class _Expression:
    def __init__(self, call: Call, words: Sequence[str]) -> None:
        self._call = call
        self._words = list(reversed(words))
        self._names: list[str] = []
        self._narrowed = False
        self.depths = {"-mindepth": 0, "-maxdepth": 1 << 30}
        self.prunes = "-prune" in words and "-delete" not in words and "-depth" not in words
        self.actions: list[_Action] = []
        self.test = self._either()
        if not self.actions:
            self.test = _chain([self.test, self._action(["-print"])], stop=False)

    def _next(self) -> str:
        self._call.findings.budget.steps.spend()
        return self._words.pop() if self._words else ""

    def _either(self) -> _Test:
        outer = len(self._names)
        choices = [self._all()]
        while self._words and self._words[-1] in {"-o", "-or", ","}:
            if self._next() == ",":
                choices[-1] = _chain([choices[-1], lambda *_: False], stop=False)
            if self.actions:
                del self._names[outer:]
            choices.append(self._all())
        return _chain(choices, stop=True)

    def _all(self) -> _Test:
        tests = []
        outer = len(self._names)
        while self._words and self._words[-1] not in {"-o", "-or", ",", ")"}:
            if self._words[-1] == "-prune" and self._words[-2:-1] in (["-o"], ["-or"]):
                del self._names[outer:]
            tests.append(self._unary())
        return _chain(tests, stop=False)

    def _unary(self) -> _Test:
        word = self._next()
        if word not in {"(", "!", "-not"}:
            return self._primary(word)
        outer = len(self._names)
        with self._call.findings.budget.nesting:
            inner = self._either() if word == "(" else self._unary()
        if word == "(":
            self._next()
            return inner
        del self._names[outer:]
        self._narrowed = True
        return lambda *given: None if (result := inner(*given)) is None else not result

    def _primary(self, word: str) -> _Test:
        if word in _ACTIONS:
            return self._action([word, *self._action_operands(word)])
        if word == "-prune":
            return _prune
        if word in _SETTINGS or word in {"-a", "-and"}:
            return lambda *_: True
        value = "" if word in _BARE_TESTS else self._next()
        self._narrowed |= word not in {"-mindepth", "-type"} or value == "l"
        if word in self.depths and value.isdecimal():
            self.depths[word] = int(value[:9])
            return lambda *_: True
        return self._test(word, value)

    def _test(self, word: str, value: str) -> _Test:
        if word == "-regex" and (ending := _ENDING_REGEX.fullmatch(value)):
            return _chain([self._test("-name", "*." + one) for one in re.findall(r"\w+", ending[1])], stop=True)
        return self._plain_test(word, value)

    def _plain_test(self, word: str, value: str) -> _Test:
        if word in {"-name", "-iname", "-path", "-ipath", "-wholename"} and UNKNOWN not in value:
            matches = matcher(value, ignore_case=word[1] == "i")
            self._names += [value] if value.rpartition("/")[2].strip("*") else []
            if word in {"-name", "-iname"}:
                return lambda entry, *_: bool(matches(entry.spelled.rpartition("/")[2]))
            return lambda entry, *_: bool(matches(entry.spelled))
        if word == "-type" and value in {"d", "f"}:
            return lambda entry, *_: entry.directory == (value == "d")
        disk = self._call.disk
        if word == "-type" and value == "l":
            return lambda entry, *_: disk.link_target(entry.path) is not None
        if word == "-empty" or (word, value) == ("-size", "0"):
            return lambda entry, *_: disk.is_empty(entry.path)
        return lambda *_: None

    def _action_operands(self, word: str) -> list[str]:
        if word not in _RUNS:
            return [self._next() for _ in range((word in _PRINTS_TO_FILE) + word.endswith("printf"))]
        command: list[str] = []
        while self._words and (following := self._next()) != ";" and [*command[-1:], following] != ["{}", "+"]:
            command.append(following)
        return command

    def _action(self, words: list[str]) -> _Test:
        number = len(self.actions)
        self.actions.append(_Action(words, self._names[:16], self._narrowed))

        def reach(_: _Entry, trace: _Trace, __: bool) -> bool | None:  # noqa: FBT001 - the signature of a test
            trace.reached.add(number)
            return None if words[0] in _RUNS else True

        return reach


def _prune(_: _Entry, trace: _Trace, sure: bool) -> bool:  # noqa: FBT001 - the signature of a test
    trace.pruned |= sure
    return True


def _chain(tests: list[_Test], *, stop: bool) -> _Test:
    """Evaluate in turn until one gives `stop`: true for `-o`, false for `-a`."""

    def evaluate(entry: _Entry, trace: _Trace, sure: bool) -> bool | None:  # noqa: FBT001 - the signature of a test
        result: bool | None = not stop
        for test in tests:
            outcome = test(entry, trace, sure and result is not None)
            if outcome is stop:
                return stop
            result = None if outcome is None else result
        return result

    return tests[0] if len(tests) == 1 else evaluate


def _found(call: Call, expression: _Expression, number: int, root: str) -> list[str]:
    """Words that stand for the paths at and below `root` which reach one action."""
    action, path, top = expression.actions[number], call.path(root), root.rstrip("/")
    lowest, deepest = expression.depths.values()

    def trace(relative: str) -> _Trace:
        result, name = _Trace(), relative.rstrip("/")
        expression.test(_Entry(f"{top}/{name}", f"{path}/{name}", name != relative), result, True)  # noqa: FBT003
        return result

    @cache
    def is_entered(directory: str) -> bool:
        return not directory or (is_entered(directory.rpartition("/")[0]) and not trace(directory + "/").pruned)

    def select(relative: str) -> bool:
        name = relative.rstrip("/")
        if not lowest <= name.count("/") + 1 <= deepest or (
            expression.prunes and not is_entered(name.rpartition("/")[0])
        ):
            return False
        return number in trace(relative).reached

    if UNKNOWN in root or (call.disk.exists(path) and not call.disk.is_directory(path)):
        return [root]
    own = _Trace()
    expression.test(_Entry(top, path, directory=True), own, True)  # noqa: FBT003
    words = [root] if number in own.reached and not lowest and (not deepest or action.names) and top != "." else []
    if not deepest:
        return words or [root]
    spelled = f"{top}/{sample(action.names[0]) if action.names else '*'}"
    return [*words, call.findings.mark(Selection(path, spelled, select, bool(action.names), not action.narrowed))]


def find(call: Call) -> None:
    words = list(call.words[1:])
    start = next((at for at, word in enumerate(words) if not _LEADING_OPTION.fullmatch(word)), len(words))
    end = next((at for at, word in enumerate(words[start:], start) if word[:1] in "-(!"), len(words))
    call.operands = words[start:end]
    call.flags = {word for word in words[end:] if word in _ACTIONS}
    _find(call, call.operands, words[end:])


def _find(call: Call, roots: Sequence[str], words: Sequence[str]) -> None:
    expression = _Expression(call, words)
    printed = []
    for number, action in enumerate(expression.actions):
        verb, *operands = action.words
        if verb in _PRINTS_TO_FILE:
            call.write(operands[0])
        if verb == "-delete" or verb in _RUNS or call.state.output is not None:
            for path in (path for root in roots or ["."] for path in _found(call, expression, number, root)):
                printed.append(path if verb in {"-print", "-print0"} else UNKNOWN)
                if verb == "-delete":
                    call.delete(path)
                elif verb in _RUNS:
                    _run(call, operands, "{}", path)
    call.output = "".join(path + "\n" for path in printed)


def fd(call: Call, arguments: Arguments) -> None:
    """`fd PATTERN ROOT -x COMMAND`, as the `find` that picks the same files."""
    pattern, *roots = arguments.operands or [""]
    tests = [] if arguments.has("--hidden", "--unrestricted") else ["-name", ".?*", "-prune", "-o"]
    if pattern.strip(".*"):
        tests += ["-iname", pattern if arguments.has("--glob") else _as_glob(pattern)]
    if extensions := arguments.values("--extension"):
        choices = [word for one in extensions for word in ("-o", "-name", "*." + one.lstrip("."))]
        tests += ["(", *choices[1:], ")"]
    if kind := arguments.value("--type"):
        tests += ["-type", kind[0]]
    command = [re.sub(r"\{[/.]+\}", UNKNOWN, word) for word in arguments.rest if word != ";"]
    action = ["-exec", *command, *["{}"] * ("{}" not in "".join(command)), ";"] if command else ["-print"]
    _find(call, roots, [*tests, *action])


def _as_glob(regex: str) -> str:
    """A glob for a plain regular expression. Any other is unknown."""
    found = _PLAIN_REGEX.fullmatch(regex)
    if not found:
        return UNKNOWN
    return "*" * (not found[1]) + found[2].replace("\\", "") + "*" * (not found[3])


def _run(call: Call, command: Sequence[str], placeholder: str, item: str) -> None:
    call.findings.budget.characters.spend(sum(len(word) + word.count(placeholder) * len(item) for word in command))
    running.run_command(call, [word.replace(placeholder, item) for word in command])


def xargs(call: Call, arguments: Arguments) -> None:
    source = arguments.value("--arg-file")
    text = (call.content(source) if source else call.stdin) or UNKNOWN
    call.stdin = None
    command = arguments.rest or ["echo"]
    placeholder = arguments.value("-I", "--replace") or ("{}" if arguments.has("--replace") else None)
    if arguments.has("--delimiter"):
        items = [derived([text])]
    elif placeholder or arguments.has("--null"):
        items = [line.strip() for line in text.split("\n") if line.strip()]
    else:
        items = [word.strip("'\"") for word in text.split()]
    if placeholder:
        for item in items:
            _run(call, command, placeholder, item)
        call.output = derived([text])
    else:
        running.run_command(call, command + items)


def parallel(call: Call, arguments: Arguments) -> None:
    words = arguments.rest
    cut = words.index(":::") if ":::" in words else len(words)
    items = [word for word in words[cut:] if word != ":::"] or (call.stdin or UNKNOWN).splitlines()
    template = " ".join(words[:cut])
    for item in items:
        running.run_code(call, "shell", template.replace("{}", item) if "{}" in template else f"{template} {item}")
