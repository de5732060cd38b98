"""The variables of a command that carry contents or secrets, going by its text alone."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from authz.analysis.bash.parser import Parser
from authz.analysis.bash.syntax import For, Parameter, Redirected, Simple, Text, Word
from authz.redact import redact

_REFERENCE = re.compile(r"\$\{([A-Za-z_]\w*)\}|\$\{?([A-Za-z_]\w*)", re.ASCII)
_ACT_ON_NOTHING = frozenset("[ [[ : test true echo printf export declare local readonly typeset".split())  # noqa: SIM905
_SETTING = re.compile(r"([A-Za-z_]\w*)=", re.ASCII)


class Value(NamedTuple):
    """What a variable is given, and where that stands in the text."""

    name: str
    start: int
    end: int
    literal: str

    assigned: bool = True
    """False for a loop's words, and for an argument such as those of `env`."""


def values(parser: Parser) -> Iterator[Value]:
    for stage in parser.stages:
        node = stage.node.body if isinstance(stage.node, Redirected) else stage.node
        if isinstance(node, For) and node.words:
            yield _value(node.name, node.words)._replace(assigned=False)
        elif isinstance(node, Simple):
            for one in node.assignments:
                if words := one.array or ([] if one.word is None else [one.word]):
                    yield _value(one.name, words)
            for word in node.words[1:]:
                if found := _SETTING.match(parser.text, word.start, word.end):
                    literal = _value("", [word]).literal[len(found[0]) :]
                    yield Value(found[1], found.end(), word.end, literal, assigned=False)


def _value(name: str, words: list[Word]) -> Value:
    texts = ("".join(part.text for part in word.parts if isinstance(part, Text)) for word in words)
    return Value(name, words[0].start, words[-1].end, " ".join(texts))


def lost(text: str, shown: str) -> set[str]:
    """The variables that are used less often in what is shown of a text."""
    return set(_references(text) - _references(shown))


def arguments(parser: Parser) -> set[str]:
    """The variables that say what some program acts on."""
    commands = (stage.node.words for stage in parser.stages if isinstance(stage.node, Simple) and stage.node.words)
    return {
        part.name
        for program, *words in commands
        if parser.text[program.start : program.end] not in _ACT_ON_NOTHING
        for word in words
        if not _SETTING.match(parser.text, word.start, word.end)
        for part in word.parts
        if isinstance(part, Parameter)
    }


def secret(text: str, names: set[str]) -> set[str]:
    """Those of these variables that are used where a value would be redacted, as after `--password`."""
    stand_ins = {name: f"x7Qv{number}Zk9w" for number, name in enumerate(names)}
    filled = _REFERENCE.sub(lambda found: stand_ins.get(found[1] or found[2], found[0]), text)
    if filled == text:
        return set()
    before, after = (Counter(re.findall(r"x7Qv\d+Zk9w", one)) for one in (filled, redact(filled)))
    return {name for name, stand_in in stand_ins.items() if after[stand_in] < before[stand_in]}


def feeding(text: str, given: Iterable[Value], names: set[str]) -> list[Value]:
    """The values of these variables, and of those that they are made from."""
    by_name = defaultdict[str, list[Value]](list)
    for value in given:
        by_name[value.name].append(value)
    found, pending = [], list(names)
    while pending:
        for value in by_name.pop(pending.pop(), ()):
            found.append(value)
            pending += _references(text[value.start : value.end])
    return found


def _references(text: str) -> Counter[str]:
    return Counter(braced or bare for braced, bare in _REFERENCE.findall(text))
