"""Reads a command line the way its program would: options in their normal spelling, operands, and the use of each."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, repeat
from typing import NamedTuple

from authz.analysis.entry import ProgramEntry, Rule, Use
from authz.analysis.patterns import matcher

MAX_COMMAND_WORDS = 8

_TAKES_THE_REST = frozenset({Use.COMMAND, Use.REMOTE, Use.SCRIPT, Use.MODULE, Use.JOINED, Use.ARGUMENTS})
_COMMON_OPTIONS = dict.fromkeys(["--exclude", "--ignore", "--ignore-pattern", "--message", "--title"], Use.TEXT)
"""What these name is not opened, whatever the program."""
_HELP = frozenset({"--help", "-help", "-h"})
_NEGATIVE_NUMBER = re.compile(r"-\d+")

_Table = Mapping[str, tuple[str, Use]]


class Option(NamedTuple):
    name: str
    use: Use
    value: str | None


@dataclass(slots=True)
class Arguments:
    options: list[Option] = field(default_factory=list)
    flags: set[str] = field(default_factory=set)
    subcommand: list[str] = field(default_factory=list)
    operands: list[str] = field(default_factory=list)
    uses: Sequence[Use] = ()
    behaviours: list[ProgramEntry | Rule] = field(default_factory=list)
    """The program's entry, and those of its rules that hold."""

    after_dashes: list[str] | None = None
    """The operands that follow `--`."""

    rest: list[str] = field(default_factory=list)
    """A command, script or module with its own arguments, which are not this program's to read."""

    rest_use: Use | None = None

    @property
    def keeps_input(self) -> bool:
        return any(behaviour.keeps_input for behaviour in self.behaviours)

    @property
    def output(self) -> str:
        return next((one.output for one in reversed(self.behaviours) if one.output != "unknown"), "unknown")

    def ask_for_help(self, words: Sequence[str]) -> bool:
        """Whether the program will only explain itself. After another option, `--help` may be that one's value."""
        if len(self.flags) != 1 or self.after_dashes is not None or self.rest:
            return False
        return list(words) == ["--version"] or words[-1] in self.flags & _HELP

    def values(self, *names: str) -> list[str]:
        return [option.value for option in self.options if option.name in names and option.value is not None]

    def value(self, *names: str) -> str | None:
        return next(reversed(self.values(*names)), None)

    def has(self, *names: str) -> bool:
        return not self.flags.isdisjoint(names)

    def has_any(self, conditions: Iterable[str]) -> bool:
        """Whether a `--flag` or `--flag=pattern` is given. A flag that is set to false is not."""
        for condition in conditions:
            name, _, pattern = condition.partition("=")
            if name in self.flags:
                values = self.values(name)
                if pattern and any(matcher(pattern, ignore_case=True)(value) for value in values):
                    return True
                if not pattern and not (values and values[-1] in {"false", "none"}):
                    return True
        return False

    def given(self) -> list[tuple[Use, str]]:
        """Every option's value and every operand, with its use."""
        uses = chain(self.uses, repeat(self.uses[-1] if self.uses else Use.MENTION))
        return [(use, value) for _, use, value in self.options if value] + list(zip(uses, self.operands, strict=False))


class _Scan(NamedTuple):
    arguments: Arguments
    positions: list[int]
    """Where each operand stands in the command line."""

    doubtful: set[int]
    """The operands that follow an undeclared option, and may be its value."""


class _Match(NamedTuple):
    rule: Rule
    options: _Table
    positions: list[int]
    """Where the words of its `command` stand."""


class Program:
    """An entry, made ready for reading command lines."""

    def __init__(self, name: str, entry: ProgramEntry) -> None:
        self.name = name
        self.entry = entry
        self.has_effects = any(rule.effects for rule in entry.rules)
        """Whether some ways of running it have effects that others lack."""
        self._table = {**_table(_COMMON_OPTIONS), **_table(entry.options)}
        self._rules = [(rule, _command_pattern(rule.command), _table(rule.options)) for rule in entry.rules]

    def read(self, words: Sequence[str], exported: Collection[str]) -> Arguments:
        table = self._table
        scan = self._scan(words, table)
        matches = self._matches(scan) if self._rules else []
        for match in matches:
            table = {**table, **match.options} if match.options else table
        boundary = min((match.positions[0] for match in matches if match.positions), default=0)
        if table is not self._table:
            scan = self._scan(words, table, boundary)
        arguments = self._assign(scan, matches, exported)
        for use, start in zip(arguments.uses, scan.positions, strict=False):
            if use in _TAKES_THE_REST:
                own = self._assign(self._scan(words[:start], table, boundary), matches, exported)
                if use is Use.SCRIPT and any(option.use is Use.CODE for option in own.options):
                    own.operands, own.uses = list(words[start:]), ()  # inline code takes the script's place
                else:
                    own.rest, own.rest_use = list(words[start:]), use
                return own
        return arguments

    def _matches(self, scan: _Scan) -> list[_Match]:
        """The rules whose `command` the operands begin with, with or without those that may be an option's value."""
        operands = scan.arguments.operands[:MAX_COMMAND_WORDS]
        orders = [list(range(len(operands)))]
        if scan.doubtful:
            orders.append([index for index in orders[0] if index not in scan.doubtful])
        readings = [(order, "".join(operands[at][:100].replace("\n", " ") + "\n" for at in order)) for order in orders]
        matches = []
        for rule, pattern, options in self._rules:
            for order, lines in readings:
                if found := pattern.match(lines):
                    matches.append(_Match(rule, options, [scan.positions[at] for at in order[: found[0].count("\n")]]))
                    break
        return matches

    def _assign(self, scan: _Scan, matches: list[_Match], exported: Collection[str]) -> Arguments:
        """Keep the rules whose conditions hold, take the operands' uses from them, and split off the subcommand."""
        arguments, positions, _ = scan
        arguments.uses, arguments.behaviours = self.entry.operands, [self.entry]
        named = positions[: self.entry.subcommands]
        for rule, _, matched in matches:
            if (
                (not rule.flags or arguments.has_any(rule.flags))
                and not arguments.has_any(rule.unless)
                and (not rule.env or not rule.env.isdisjoint(exported))
            ):
                arguments.behaviours.append(rule)
                if rule.operands:
                    arguments.uses, named = rule.operands, matched or named
        if named:
            by_position = dict(zip(positions, arguments.operands, strict=True))
            arguments.subcommand = [by_position[at] for at in named if at in by_position]
            positions[:] = [at for at in positions if at > named[-1]]
            arguments.operands = [by_position[at] for at in positions]
        return arguments

    def _scan(self, words: Sequence[str], table: _Table, boundary: int = 0) -> _Scan:
        """Read the options. Those before `boundary` belong to the program and not to its subcommand."""
        scan = _Scan(Arguments(), [], set())
        arguments = scan.arguments
        undeclared = False
        remaining = iter(enumerate(words))
        for position, word in remaining:
            known = {**table, **self._table} if position < boundary else table
            if arguments.after_dashes is None and word == "--":
                arguments.after_dashes, undeclared = [], False
            elif arguments.after_dashes is not None or not (word in known or (word[:1] == "-" and word != "-")):
                if undeclared:
                    scan.doubtful.add(len(arguments.operands))
                if arguments.after_dashes is not None:
                    arguments.after_dashes.append(word)
                arguments.operands.append(word)
                scan.positions.append(position)
                undeclared = False
            else:
                for name, use, attached in self._options(word, known):
                    needs_value = attached is None and use not in {None, Use.FLAG, Use.ATTACHED}
                    value = next(remaining, (0, None))[1] if needs_value else attached
                    arguments.flags.add(name)
                    if use in _TAKES_THE_REST and value is not None:
                        arguments.rest, arguments.rest_use = [value, *(word for _, word in remaining)], use
                    else:
                        arguments.options.append(Option(name, use or Use.MENTION, value))
                    undeclared = use is None and attached is None
        return scan

    def _options(self, word: str, table: _Table) -> list[tuple[str, Use | None, str | None]]:
        """The options in one word, each with its use where it is declared, and any value attached to it."""
        name, equals, attached = word.partition("=")
        if self.entry.long_options and name not in table:
            name = next((other for other in (name[1:], "-" + name) if other in table), name)
        if name.startswith("--") and name not in table and self.entry.abbreviations:
            longer = {table[spelling][0] for spelling in table if spelling.startswith(name)}
            name = longer.pop() if len(longer) == 1 else name
        if name in table or name.startswith("--") or self.entry.long_options or _NEGATIVE_NUMBER.fullmatch(word):
            normal, use = table.get(name, (name, None))
            return [(normal, use, attached if equals else None)]
        options: list[tuple[str, Use | None, str | None]] = []
        for end, letter in enumerate(word[1:64], 2):
            normal, use = table.get("-" + letter, ("-" + letter, None))
            if use not in {None, Use.FLAG}:
                return [*options, (normal, use, word[end:] or None)]
            if use is None and not letter.isalnum():
                return [*options[:-1], (options[-1][0] if options else word[:end], None, word[end - 1 :].lstrip("="))]
            options.append((normal, use, None))
        return options


def _table(options: Mapping[str, Use]) -> _Table:
    return {spelling: (key.split()[-1], use) for key, use in options.items() for spelling in key.split()}


def _command_pattern(command: str) -> re.Pattern[str]:
    """Matches operands that are each followed by a line break."""
    words = [
        r"(?:.*\n)*?" if word == "**" else "(?:{})\n".format("|".join(map(_wildcards, word.split("|"))))
        for word in command.split()
    ]
    return re.compile("".join(words), re.IGNORECASE)


def _wildcards(word: str) -> str:
    return ".*".join(map(re.escape, word.split("*")))
