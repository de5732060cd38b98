"""Bash's grammar, by recursive descent. Text that it does not recognise is an error, never skipped."""

import re
from collections.abc import Callable
from typing import NamedTuple

from authz.analysis.bash import syntax
from authz.analysis.bash.scanner import Scanner
from authz.analysis.bash.syntax import Assignment, Node, Parameter, Part, Redirect, Simple, Text, Word
from authz.analysis.limits import Budget

_BLANKS = re.compile(r"(?:[ \t]+|\\\n)*+(?:#[^\n]*)?")
_KEYWORD = re.compile(
    r"(?:if|then|elif|else|fi|for|select|while|until|do|done|case|esac|in|function|time|coproc|[{}!]|\[\[|\]\])"
    r"(?![^ \t\n;&|()<>])"
)
_CLOSERS = frozenset({"then", "elif", "else", "fi", "do", "done", "esac", "}"})
_REDIRECT = re.compile(r"(\d+|\{\w+\})?(<<<|<<-?|&>>?|>>|>\||[<>]&|<>|[<>](?!\())")
_ASSIGNED = re.compile(r"[A-Za-z_]\w*(?=(?:\[[^\]\n]{0,200}\])?\+?=)", re.ASCII)
_FUNCTION_PARENTHESES = re.compile(r"\([ \t]*\)")
_TIME_OPTIONS = re.compile(r"(?:[ \t]+(?:-p|--)(?=\s))*")
_TEST_OPERATOR = re.compile(r"[()<>|&]")


class Stage(NamedTuple):
    """A command of any kind, and where it stands in the text."""

    node: Node
    start: int
    end: int
    pipeline: int
    """Where its pipeline starts."""


class Parser(Scanner):
    def __init__(self, text: str, budget: Budget) -> None:
        super().__init__(text, budget)
        self.stages: list[Stage] = []
        self.inputs: list[tuple[int, int]] = []
        """Where each heredoc's body and each here-string starts and ends."""
        self._heredocs: list[tuple[Redirect, str, bool]] = []
        self._parentheses = 0

    def program(self) -> Node:
        body = self._list()
        if self.at < len(self.text):
            self.fail("a command")
        return body

    def parenthesised(self) -> Node:
        # A line break in here does not start the bodies of the enclosing command's heredocs.
        waiting, self._heredocs = self._heredocs, []
        self._parentheses += 1
        with self.budget.nesting:
            body = self._list()
        self._parentheses -= 1
        self._heredocs = waiting + self._heredocs
        self.need(")")
        return body

    def _blanks(self) -> None:
        if found := _BLANKS.match(self.text, self.at):
            self.at = found.end()

    def _lines(self) -> None:
        self._blanks()
        while self.take("\n"):
            for heredoc in self._heredocs:
                self._heredoc(*heredoc)
            self._heredocs = []
            self._blanks()

    def _keyword(self) -> str:
        found = _KEYWORD.match(self.text, self.at)
        return found[0] if found else ""

    def _take_keyword(self, keyword: str) -> bool:
        return self._keyword() == keyword and self.take(keyword)

    def _list_until(self, keyword: str) -> Node:
        body = self._list()
        if not self._take_keyword(keyword):
            self.fail(f"`{keyword}`")
        return body

    def _list(self) -> Node:
        items: list[Node] = []
        self._lines()
        while self.text[self.at : self.at + 1] not in {"", ")", ";"} and self._keyword() not in _CLOSERS:
            item = self._logical()
            background = self.take("&")
            items.append(syntax.Subshell(item) if background else item)
            if self.text.startswith((";;", ";&"), self.at):
                break
            if not (background or self.take(";") or self.text.startswith("\n", self.at)):
                break
            self._lines()
        return items[0] if len(items) == 1 else syntax.Sequence(items)

    def _logical(self) -> Node:
        first = self._pipeline()
        rest = []
        while (both := self.take("&&")) or self.take("||"):
            self._lines()
            rest.append((both, self._pipeline()))
        return syntax.Logical(first, rest) if rest else first

    def _pipeline(self) -> Node:
        negated = False
        while (keyword := self._keyword()) in {"!", "time", "coproc"}:
            negated ^= keyword == "!"
            self.at += len(keyword)
            if options := _TIME_OPTIONS.match(self.text, self.at):
                self.at = options.end()
            self._blanks()
        start = self.at
        stages = [self._stage(start)]
        while not self.text.startswith("||", self.at) and (self.take("|&") or self.take("|")):
            self._lines()
            stages.append(self._stage(start))
        body = stages[0] if len(stages) == 1 else syntax.Pipeline(stages)
        return syntax.Negation(body) if negated else body

    def _stage(self, pipeline: int) -> Node:
        start = self.at
        node = self._command()
        self.stages.append(Stage(node, start, self.at, pipeline))
        return node

    def _command(self) -> Node:
        keyword = self._keyword()
        if keyword in _COMPOUNDS:
            self.at += len(keyword)
            with self.budget.nesting:
                body = _COMPOUNDS[keyword](self)
        elif arithmetic := self.arithmetic():
            body = syntax.Test((arithmetic,))
        elif self.take("("):
            body = syntax.Subshell(self.parenthesised())
        elif keyword in _CLOSERS:
            self.fail("a command")
        else:
            return self._simple()
        redirects = []
        self._blanks()
        while redirect := self._redirect():
            redirects.append(redirect)
            self._blanks()
        return syntax.Redirected(body, redirects) if redirects else body

    def _simple(self) -> Node:
        start = self.at
        command = Simple([], [], [])
        declares = False
        while True:
            if redirect := self._redirect():
                command.redirects.append(redirect)
            elif (declares or not command.words) and (assignment := self._assignment()):
                command.assignments.append(assignment)
            elif word := self.word():
                command.words.append(word)
                declares = declares or (
                    len(command.words) == 1 and self.text[word.start : word.end] in syntax.DECLARERS
                )
            else:
                break
            self._blanks()
        if self.at == start:
            self.fail("a command")
        if len(command.words) == 1 and _FUNCTION_PARENTHESES.match(self.text, self.at):
            with self.budget.nesting:
                return self._function_body(command.words[0])
        return command

    def _assignment(self) -> Assignment | None:
        name = _ASSIGNED.match(self.text, self.at)
        if not name:
            return None
        self.at = name.end()
        index, append = self.index(), self.take("+")
        self.need("=")
        if not self.take("("):
            word = self.word()
            return Assignment(name[0], word.parts if word else (), append, index, word=word)
        array = self._words(self._lines)
        self.need(")")
        return Assignment(name[0], (), append, index, array)

    def _words(self, gap: Callable[[], None]) -> list[Word]:
        words = []
        gap()
        while word := self.word():
            words.append(word)
            gap()
        return words

    def _next_word(self) -> Word:
        self._blanks()
        return self.word() or self.fail("a word")

    def _redirect(self) -> Redirect | None:
        found = _REDIRECT.match(self.text, self.at)
        if not found:
            return None
        self.at = found.end()
        word = self._next_word()
        if found[2] == "<<<":
            self.inputs.append((word.start, word.end))
        if found[2] not in {"<<", "<<-"}:
            return Redirect(found[1] or "", found[2], word.parts)
        redirect = Redirect(found[1] or "", found[2], ())
        delimiter = word.literal
        if delimiter is None:
            self.fail("a plain heredoc delimiter")
        self._heredocs.append((redirect, delimiter, any(isinstance(p, Text) and p.quoted for p in word.parts)))
        return redirect

    def _heredoc(self, redirect: Redirect, delimiter: str, quoted: bool) -> None:  # noqa: FBT001 - from a tuple
        text = self.text
        lines = []
        first = last = self.at
        while self.at < len(text):
            start = self.at
            line = self._heredoc_line(joined=not quoted)
            line = line.lstrip("\t") if redirect.operator == "<<-" else line
            if line == delimiter:
                break
            if self._parentheses and line.startswith(delimiter + ")"):
                self.at = text.find(")", start + len(delimiter))
                break
            lines.append(line + "\n")
            last = self.at - (text[self.at - 1] == "\n")
        self.inputs.append((first, last))
        body = "".join(lines)
        redirect.target = (Text(body, quoted=True),) if quoted else self.document(body)

    def _heredoc_line(self, *, joined: bool) -> str:
        pieces: list[str] = []
        while True:
            end = self.text.find("\n", self.at)
            line = self.text[self.at : end] if end >= 0 else self.text[self.at :]
            self.at = end + 1 or len(self.text)
            if not (joined and end >= 0 and (len(line) - len(line.rstrip("\\"))) % 2):
                return "".join(pieces) + line
            pieces.append(line[:-1])

    def _group(self) -> Node:
        return self._list_until("}")

    def _if(self) -> Node:
        branches = [(self._list_until("then"), self._list())]
        while self._take_keyword("elif"):
            branches.append((self._list_until("then"), self._list()))
        self._take_keyword("else")
        return syntax.If(branches, self._list_until("fi"))

    def _while(self) -> Node:
        return syntax.While(self._list_until("do"), self._list_until("done"))

    def _until(self) -> Node:
        return syntax.While(syntax.Negation(self._list_until("do")), self._list_until("done"))

    def _for(self) -> Node:
        self._blanks()
        if header := self.arithmetic():
            return syntax.While(syntax.Test((header,)), self._loop_body())
        name = self._next_word().literal or self.fail("a name")
        self._lines()
        words = self._words(self._blanks) if self._take_keyword("in") else [Word((Parameter("@", quoted=True),), 0, 0)]
        return syntax.For(name, words, self._loop_body())

    def _loop_body(self) -> Node:
        self._blanks()
        self.take(";")
        self._lines()
        if self._take_keyword("{"):
            return self._group()
        self.need("do")
        return self._list_until("done")

    def _case(self) -> Node:
        parts = list(self._next_word().parts)
        self._lines()
        self.need("in")
        self._lines()
        bodies, falls_through, exhaustive = [], False, False
        while not self._take_keyword("esac"):
            self.take("(")
            while True:
                pattern = self._next_word().parts
                parts += pattern
                exhaustive |= pattern == (syntax.Text("*", quoted=False),)
                self._blanks()
                if not self.take("|"):
                    break
            self.need(")")
            bodies.append(self._list())
            if self.take(";;&") or self.take(";&"):
                falls_through = True
            elif not self.take(";;") and self._keyword() != "esac":
                self.fail("`;;`")
            self._lines()
        return syntax.Case(syntax.Test(tuple(parts)), bodies, falls_through, exhaustive)

    def _test(self) -> Node:
        parts: list[Part] = []
        self._lines()
        while not self._take_keyword("]]"):
            if word := self.word():
                parts += word.parts
            elif _TEST_OPERATOR.match(self.text, self.at):
                self.at += 1
            else:
                self.fail("`]]`")
            if not self.text.startswith("#", self.at):  # in the middle of a regular expression it starts no comment
                self._lines()
        return syntax.Test(tuple(parts))

    def _function(self) -> Node:
        name = self._next_word()
        self._blanks()
        return self._function_body(name)

    def _function_body(self, name: Word) -> Node:
        if parentheses := _FUNCTION_PARENTHESES.match(self.text, self.at):
            self.at = parentheses.end()
        self._lines()
        return syntax.Function(name.literal or self.fail("a name"), self._stage(self.at))


# ruff: noqa: SLF001 - the table below belongs to the class above
_COMPOUNDS: dict[str, Callable[[Parser], Node]] = {
    "{": Parser._group,
    "if": Parser._if,
    "while": Parser._while,
    "until": Parser._until,
    "for": Parser._for,
    "select": Parser._for,
    "case": Parser._case,
    "[[": Parser._test,
    "function": Parser._function,
}
