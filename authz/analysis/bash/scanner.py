"""Reads words: quotes, escapes and the expansions inside them. The grammar of commands is the parser's."""

import re
from abc import ABC, abstractmethod
from typing import NoReturn, Self

from authz.analysis.bash.escapes import unescape
from authz.analysis.bash.syntax import Arithmetic, Node, Parameter, Part, Parts, Process, Substitution, Text, Word
from authz.analysis.limits import AnalysisError, Budget

_BARE = re.compile(r"""[^ \t\n|&;()<>'"\\$`]+""")
_BARE_IN_BRACES = re.compile(r"""[^}'"\\$`]+""")
_BARE_IN_INDEX = re.compile(r"""[^\]'"\\$`]+""")
_BARE_IN_PATTERN = re.compile(r"""[^()'"\\$`]+""")
_IN_QUOTES = re.compile(r'[^"\\$`]+')
_IN_DOCUMENT = re.compile(r"[^\\$`]+")
_ANSI = re.compile(r"\$'((?:[^'\\]|\\.)*+)'", re.DOTALL)
_BACKTICKS = re.compile(r"`((?:[^`\\]|\\.)*+)`", re.DOTALL)
_NAME = re.compile(r"[A-Za-z_]\w*|[\d@*#?$!-]", re.ASCII)
_BRACED_NAME = re.compile(r"([#!](?=[\w@*]))?([A-Za-z_]\w*|\d+|[@*#?$!-])", re.ASCII)
_OPERATOR = re.compile(r":?[-=+?]|##?|%%?|//?|\^\^?|,,?|[:@*]|")
_PARENTHESES = re.compile(r"[()]")


class Scanner(ABC):
    def __init__(self, text: str, budget: Budget) -> None:
        self.text = text
        self.at = 0
        self.budget = budget
        self.nested: list[tuple[int, int, Self]] = []
        """The readers of text that had to be unescaped first. One for backticks has the stretch between them."""

    @abstractmethod
    def program(self) -> Node:
        """Parse the whole text."""

    @abstractmethod
    def parenthesised(self) -> Node:
        """Parse commands up to and including a closing parenthesis."""

    def fail(self, expected: str) -> NoReturn:
        line = self.text.count("\n", 0, self.at) + 1
        raise AnalysisError(f"it cannot be parsed: expected {expected} on line {line}")

    def take(self, token: str) -> bool:
        found = self.text.startswith(token, self.at)
        if found:
            self.at += len(token)
        return found

    def need(self, token: str) -> None:
        if not self.take(token):
            self.fail(f"`{token}`")

    def word(self) -> Word | None:
        start = self.at
        parts = self._unquoted(_BARE)
        while True:
            if self.text.startswith(("<(", ">("), self.at):
                feeds = self.text[self.at] == "<"
                self.at += 2
                parts.append(Process(self.parenthesised(), feeds))
            elif parts and self.text.startswith("(", self.at) and self.text[self.at - 1] in "?*+@!":
                parts += self._pattern_group()
            else:
                return Word(tuple(parts), start, self.at) if parts else None
            parts += self._unquoted(_BARE)

    def index(self) -> Parts | None:
        if not self.take("["):
            return None
        with self.budget.nesting:
            parts = self._unquoted(_BARE_IN_INDEX)
        self.need("]")
        return tuple(parts)

    def document(self, text: str) -> Parts:
        """The expansions in text where quotes are ordinary characters, as in a heredoc."""
        with self.budget.nesting:
            return tuple(self._inner(text)._quoted(_IN_DOCUMENT, "$`\\"))  # noqa: SLF001 - of this class

    def arithmetic(self) -> Arithmetic | None:
        """Read `((...))`. Two parentheses that do not close together open subshells instead."""
        if not self.text.startswith("((", self.at):
            return None
        depth = 0
        for found in _PARENTHESES.finditer(self.text, self.at + 2):
            depth += 1 if found[0] == "(" else -1
            self.budget.words.spend()
            if depth < 0:
                if not self.text.startswith("))", found.start()):
                    return None
                inside, self.at = self.text[self.at + 2 : found.start()], found.end() + 1
                return Arithmetic(self.document(inside))
        return None

    def _inner(self, text: str, start: int = 0, end: int = 0) -> Self:
        self.budget.characters.spend(len(text))
        inner = type(self)(text, self.budget)
        self.nested.append((start, end, inner))
        return inner

    def _pattern_group(self) -> list[Part]:
        """The parenthesised part of an extended glob such as `!(a|b)`."""
        self.need("(")
        parts: list[Part] = [Text("(", quoted=False)]
        with self.budget.nesting:
            parts += self._unquoted(_BARE_IN_PATTERN)
            while not self.take(")"):
                parts += self._pattern_group() + self._unquoted(_BARE_IN_PATTERN)
        return [*parts, Text(")", quoted=False)]

    def _unquoted(self, bare: re.Pattern[str]) -> list[Part]:
        text = self.text
        parts: list[Part] = []
        while True:
            if found := bare.match(text, self.at):
                parts.append(Text(found[0], quoted=False))
                self.at = found.end()
            character = text[self.at : self.at + 1]
            self.budget.words.spend()
            if character == "'":
                end = text.find("'", self.at + 1)
                if end < 0:
                    self.fail("a closing `'`")
                parts.append(Text(text[self.at + 1 : end], quoted=True))
                self.at = end + 1
            elif character == '"' or (character == "$" and text.startswith('$"', self.at)):
                self.at = text.index('"', self.at) + 1
                parts += self._quoted(_IN_QUOTES, '$`\\"') or [Text("", quoted=True)]
                self.need('"')
            elif character == "\\":
                escaped = text[self.at + 1 : self.at + 2]
                self.at += 1 + len(escaped)
                if escaped != "\n":
                    parts.append(Text(escaped or "\\", quoted=True))
            elif character == "$" and (found := _ANSI.match(text, self.at)):
                parts.append(Text(unescape(found[1]).partition("\0")[0], quoted=True))
                self.at = found.end()
            elif character in {"$", "`"}:
                parts.append(self._expansion(quoted=False))
            else:
                return parts

    def _quoted(self, ordinary: re.Pattern[str], escapable: str) -> list[Part]:
        text = self.text
        parts: list[Part] = []
        while True:
            if found := ordinary.match(text, self.at):
                parts.append(Text(found[0], quoted=True))
                self.at = found.end()
            character = text[self.at : self.at + 1]
            self.budget.words.spend()
            if character == "\\":
                escaped = text[self.at + 1 : self.at + 2]
                self.at += 1 + len(escaped)
                if escaped != "\n":
                    parts.append(Text(escaped if escaped and escaped in escapable else "\\" + escaped, quoted=True))
            elif character in {"$", "`"}:
                parts.append(self._expansion(quoted=True))
            else:
                return parts

    def _expansion(self, *, quoted: bool) -> Part:
        if not self.take("$"):
            found = _BACKTICKS.match(self.text, self.at) or self.fail("a closing backtick")
            self.at = found.end()
            inside = re.sub(r'\\([$`\\"])' if quoted else r"\\([$`\\])", r"\1", found[1])
            return Substitution(self._inner(inside, *found.span(1)).program(), quoted)
        while self.take("\\\n"):
            pass
        if arithmetic := self.arithmetic():
            return arithmetic
        if self.take("("):
            return Substitution(self.parenthesised(), quoted)
        if self.take("{"):
            return self._braced(quoted=quoted)
        if name := _NAME.match(self.text, self.at):
            self.at = name.end()
            return Parameter(name[0], quoted)
        return Text("$", quoted)

    def _braced(self, *, quoted: bool) -> Parameter:
        name = _BRACED_NAME.match(self.text, self.at) or self.fail("a name after `${`")
        self.at = name.end()
        index = self.index()
        operator = _OPERATOR.match(self.text, self.at) or self.fail("an operator")
        self.at = operator.end()
        start = self.at
        with self.budget.nesting:
            argument = tuple(self._unquoted(_BARE_IN_BRACES))
        if quoted and operator[0].lstrip(":") in {"-", "=", "+"} and self.text.startswith("'", start):
            # Inside double quotes these single quotes are ordinary, and what they hold is expanded.
            argument = self.document(self.text[start : self.at])
        self.need("}")
        return Parameter(name[2], quoted, name[1] or "", index, operator[0], argument)
