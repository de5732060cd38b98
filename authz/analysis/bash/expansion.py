"""Turns words into the arguments that a program would get: braces, `~`, parameters, splitting, then globs."""

import os
import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

from authz.access import UNKNOWN
from authz.analysis import patterns
from authz.analysis.bash.braces import expand_braces
from authz.analysis.bash.operators import apply_operator
from authz.analysis.bash.state import UNKNOWN_VALUE, State, Value
from authz.analysis.bash.syntax import Arithmetic, Parameter, Part, Parts, Process, Substitution, Text, Word
from authz.analysis.disk import Disk
from authz.analysis.limits import Budget
from authz.analysis.values import Matched

NUMBER = "12345"
"""Stands in for a process id, a time or a random number, which can only ever be digits."""

_NUMERIC = frozenset({"$", "!", "RANDOM", "BASHPID", "PPID", "EPOCHSECONDS"})
_ACTIVE = re.compile(r"[*?\[{~(]")
_TILDE = re.compile(r"((?:[A-Za-z_]\w*=)?)~([^/]*)")
_NAME = re.compile(r"[A-Za-z_]\w*")
_CHANGES = re.compile(r"(?<![=!<>])=(?!=)|\+\+|--")
_ALL: Parts = (Text("@", quoted=False),)


class _Piece(NamedTuple):
    text: str
    quoted: bool
    splits: bool = False


_BREAK = _Piece("", quoted=False)
"""Lies between the elements of an array."""


class Expander:
    """Expands the words of one command. Expansion can assign, so `state` may change."""

    def __init__(
        self, state: State, disk: Disk, budget: Budget, run: Callable[[Substitution | Process, State], str]
    ) -> None:
        self.state = state
        self.maybe_unset: list[str] = []
        """Unknown variables for which the command gives a default."""
        self._disk = disk
        self._budget = budget
        self._run = run

    def fields(self, words: Iterable[Word]) -> list[str]:
        fields: list[str] = []
        for word in words:
            parts = word.parts
            if (
                len(parts) == 1
                and isinstance(only := parts[0], Text)
                and (only.quoted or not _ACTIVE.search(only.text))
            ):
                fields.append(only.text)
                continue
            braced = any(isinstance(part, Text) and not part.quoted and "{" in part.text for part in parts)
            for choice in expand_braces(parts, self._budget) if braced else [parts]:
                for field in self._split(self._pieces(choice)):
                    fields += self._glob(field)
        self._budget.characters.spend(sum(map(len, fields)) + 16 * len(fields))
        return fields

    def string(self, parts: Parts) -> str:
        """Expand without splitting or globs, as for an assignment or a heredoc."""
        return "".join(" " if piece is _BREAK else piece.text for piece in self._pieces(parts))

    def _pieces(self, parts: Parts) -> list[_Piece]:
        pieces = [piece for part in parts for piece in self._part(part)]
        self._budget.characters.spend(sum(len(piece.text) + 8 for piece in pieces))
        if parts and isinstance(parts[0], Text) and not parts[0].quoted and (tilde := _TILDE.match(parts[0].text)):
            rest = parts[0].text[tilde.end() :]
            if rest or len(parts) == 1:
                pieces[:1] = [_Piece(tilde[1] + self._home(tilde[2]), quoted=True), _Piece(rest, quoted=False)]
        return pieces

    def _home(self, user: str) -> str:
        if name := {"": "HOME", "+": "PWD", "-": "OLDPWD"}.get(user):
            return self.state.get(name)
        return os.path.expanduser("~" + user) if _NAME.fullmatch(user) else "~" + user

    def _part(self, part: Part) -> list[_Piece]:
        match part:
            case Text():
                return [_Piece(part.text, part.quoted)]
            case Parameter():
                return self._parameter(part)
            case Substitution():
                return [_Piece(self._run(part, self.state).rstrip("\n"), part.quoted, not part.quoted)]
            case Process():
                return [_Piece(self._run(part, self.state), quoted=True)]
            case Arithmetic():
                expression = self.string(part.parts)
                if _CHANGES.search(expression):
                    changed = dict.fromkeys(_NAME.findall(expression), UNKNOWN_VALUE)
                    self.state = self.state._replace(variables={**self.state.variables, **changed})
                return [_Piece(UNKNOWN, quoted=True)]

    def _parameter(self, part: Parameter) -> list[_Piece]:
        value = self._lookup(part)
        if part.operator.lstrip(":") in {"-", "=", "+"}:
            chosen = self._conditional(part, value)
            if chosen is not None:
                return chosen
            value = ("",) if part.operator.endswith("+") else value
        elif part.operator:
            pieces = self._pieces(part.argument)
            argument = "".join(patterns.escape(piece.text) if piece.quoted else piece.text for piece in pieces)
            value = tuple(apply_operator(element, part.operator, argument, self._budget) for element in value)
        if part.name != "@" and part.index != _ALL:
            value = (" ".join(value),)
        return [piece for element in value for piece in (_BREAK, _Piece(element, part.quoted, not part.quoted))][1:]

    def _conditional(self, part: Parameter, value: Value) -> list[_Piece] | None:
        """What `${name:-word}` or its kin gives, when that is not the variable's own value."""
        alternative = part.operator.endswith("+")
        if part.name == "TMPDIR" and part.name not in self.state.variables:
            value = ()  # set or not, it names a temp directory, for which the default can stand in
        elif value == UNKNOWN_VALUE:
            self.maybe_unset.append(part.name)
        missing = not any(value) if part.operator.startswith(":") else not value
        if missing == alternative:
            return None
        pieces = [
            piece if piece is _BREAK else _Piece(piece.text, piece.quoted or part.quoted, not piece.quoted)
            for piece in self._pieces(part.argument)
        ]
        if part.operator.endswith("="):
            self.state = self.state.assign(part.name, "".join(piece.text for piece in pieces))
        return pieces or [_Piece("", part.quoted)]

    def _lookup(self, part: Parameter) -> Value:
        name, variables = part.name, self.state.variables
        index = "0" if part.index is None else self.string(part.index)
        if part.prefix == "!" and part.index is None:
            name = self.state.get(name)
        elif part.prefix:
            return UNKNOWN_VALUE
        if name in _NUMERIC:
            return (NUMBER,)
        if name in {"@", "*"} or (name.isdecimal() and name != "0"):
            name, index = "@", str(int(name[:9]) - 1) if name.isdecimal() else "@"
        value = variables.get(name, UNKNOWN_VALUE)
        if index in {"@", "*"}:
            return value
        if not index.isdecimal() or (index != "0" and UNKNOWN in value):
            return UNKNOWN_VALUE
        return value[int(index[:9]) :][:1]

    def _split(self, pieces: list[_Piece]) -> list[list[_Piece]]:
        separators = self.state.get("IFS") if self.state.variables.get("IFS") else " \t\n"
        fields: list[list[_Piece]] = [[]]
        for piece in pieces:
            if piece is _BREAK:
                fields.append([])
            elif piece.quoted or not piece.splits or not separators:
                fields[-1].append(piece)
            elif UNKNOWN in separators:
                fields[-1].append(_Piece(UNKNOWN, quoted=True))
            else:
                first, *others = re.split(f"[{re.escape(separators)}]+", piece.text)
                self._budget.paths.spend(len(others))
                fields[-1].append(_Piece(first, quoted=False))
                fields += [[_Piece(other, quoted=False)] for other in others]
        return [field for field in fields if any(piece.text or piece.quoted for piece in field)]

    def _glob(self, field: list[_Piece]) -> list[str]:
        text = "".join(piece.text for piece in field)
        pattern = "".join(patterns.escape(piece.text) if piece.quoted else piece.text for piece in field)
        if UNKNOWN in text or "noglob" in self.state.options or not patterns.has_magic(pattern):
            return [text]
        matches = self._disk.glob(pattern, self.state.cwd, self.state.options) or [text]
        directory, slash, last = pattern.rpartition("/")
        if last not in {"*", "**"} or patterns.has_magic(directory):
            return matches
        everything = [Matched(match) for match in matches]
        for match in everything:
            match.directory = patterns.unescape(directory) or slash or "."
        return list(everything)
