"""Reads a command line the way its program would: options in their normal spelling, operands, and the use of each."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from authz.analysis.entry import ProgramEntry, Rule, Use
from authz.analysis.patterns import matcher

MAX_COMMAND_WORDS = 8

_TAKES_THE_REST = frozenset({Use.COMMAND, Use.REMOTE, Use.SCRIPT, Use.MODULE})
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
    rules: list[Rule] = field(default_factory=list)

    after_dashes: list[str] | None = None
    """The operands that follow `--`."""

    rest: list[str] = field(default_factory=list)
    """A command, script or module with its own arguments, which are not this program's to read."""

    rest_use: Use | None = None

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

    def use_of(self, position: int) -> Use:
        return self.uses[min(position, len(self.uses) - 1)] if self.uses else Use.MENTION


class _Scan(NamedTuple):
    arguments: Arguments
    positions: list[int]
    """Where each operand stands in the command line."""

    doubtful: set[int]
    """The operands that follow an undeclared option, and may be its value."""


class Program:
    """An entry, made ready for reading command lines."""

    def __init__(self, name: str, entry: ProgramEntry) -> None:
        self.name = name
        self.entry = entry
        self._table = _table(entry.options)
        self._rules = [(rule, _command_pattern(rule.command), _table(rule.options)) for rule in entry.rules]

    def read(self, words: Sequence[str], exported: Collection[str]) -> Arguments:
        table = self._table
        scan = self._scan(words, table)
        skipped: list[int] = []
        rules = []
        operands = scan.arguments.operands[:MAX_COMMAND_WORDS]
        readings = [list(range(len(operands)))]
        if scan.doubtful:
            readings.append([index for index in readings[0] if index not in scan.doubtful])
        lines = ["".join(operands[index][:100].replace("\n", " ") + "\n" for index in order) for order in readings]
        for rule, pattern, options in self._rules:
            for order, line in zip(readings, lines, strict=True):
                if found := pattern.match(line):
                    rules.append(rule)
                    table = {**table, **options} if options else table
                    if rule.operands or "**" not in rule.command:
                        skipped = max(skipped, order[: found[0].count("\n")], key=len)
                    break
        named = [scan.positions[index] for index in skipped]
        if table is not self._table:
            scan = self._scan(words, table, boundary=(named[0] if named else 0, self._table))
        arguments = self._assign(scan, named, rules, exported)
        for position in range(min(len(arguments.operands), len(arguments.uses))):
            if arguments.rest_use is None and (use := arguments.uses[position]) in _TAKES_THE_REST:
                start = scan.positions[position]
                arguments = self._assign(self._scan(words[:start], table), named, rules, exported)
                arguments.rest, arguments.rest_use = list(words[start:]), use
                break
        return arguments

    def _assign(self, scan: _Scan, named: list[int], rules: list[Rule], exported: Collection[str]) -> Arguments:
        """Split off the subcommand, keep the rules whose conditions hold, and take the operands' uses from them."""
        arguments, positions, _ = scan
        arguments.rules = [
            rule
            for rule in rules
            if (not rule.flags or arguments.has_any(rule.flags))
            and not arguments.has_any(rule.unless)
            and (not rule.env or not rule.env.isdisjoint(exported))
        ]
        deciding = next((rule for rule in reversed(arguments.rules) if rule.operands), None)
        arguments.uses = deciding.operands if deciding else self.entry.operands
        if self.entry.subcommands:
            if not (deciding and deciding.command):
                named = named + [at for at in positions if not named or at > named[-1]]
                named = named[: self.entry.subcommands]
            by_position = dict(zip(positions, arguments.operands, strict=True))
            arguments.subcommand = [by_position[at] for at in named if at in by_position]
            positions[:] = [at for at in positions if not named or at > named[-1]]
            arguments.operands = [by_position[at] for at in positions]
        return arguments

    def _scan(self, words: Sequence[str], table: _Table, boundary: tuple[int, _Table] | None = None) -> _Scan:
        """Read the options. Those before `boundary` belong to the program and not to its subcommand."""
        scan = _Scan(Arguments(), [], set())
        arguments = scan.arguments
        undeclared = False
        remaining = iter(enumerate(words))
        for position, word in remaining:
            known = {**table, **boundary[1]} if boundary and position < boundary[0] else table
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
                    needs_value = attached is None and use not in {None, Use.FLAG}
                    value = next(remaining, (0, None))[1] if needs_value else attached
                    arguments.flags.add(name)
                    if use is Use.MODULE and value is not None:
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
        if name.startswith("--") and name not in table and self.entry.output != "download":
            # GNU programs and git take any unambiguous beginning of an option.
            longer = {table[spelling][0]: spelling for spelling in table if spelling.startswith(name)}
            name = longer.popitem()[1] if len(longer) == 1 and table[min(longer.values())][1] is Use.FLAG else name
        if name in table or name.startswith("--") or self.entry.long_options or _NEGATIVE_NUMBER.fullmatch(word):
            return [(*table.get(name, (name, None)), attached if equals else None)]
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
