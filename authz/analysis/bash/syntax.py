"""The syntax tree of a shell command."""

from __future__ import annotations

from dataclasses import dataclass

DECLARERS = frozenset({"declare", "export", "local", "readonly", "typeset"})
"""The builtins whose arguments are assignments."""


@dataclass(slots=True)
class Text:
    text: str
    quoted: bool


@dataclass(slots=True)
class Parameter:
    """`$name`, or `${<prefix>name[index]<operator><argument>}`."""

    name: str
    quoted: bool
    prefix: str = ""
    index: Parts | None = None
    operator: str = ""
    argument: Parts = ()


@dataclass(slots=True)
class Substitution:
    """`$(body)` and backticks."""

    body: Node
    quoted: bool


@dataclass(slots=True)
class Process:
    """`<(body)` and `>(body)`."""

    body: Node
    feeds: bool


@dataclass(slots=True)
class Arithmetic:
    parts: Parts


Part = Text | Parameter | Substitution | Process | Arithmetic
Parts = tuple[Part, ...]


@dataclass(slots=True)
class Word:
    parts: Parts
    start: int
    end: int

    @property
    def literal(self) -> str | None:
        """The word without its quotes, when it holds no expansion."""
        texts = [part.text for part in self.parts if isinstance(part, Text)]
        return "".join(texts) if len(texts) == len(self.parts) else None


@dataclass(slots=True)
class Assignment:
    name: str
    value: Parts
    append: bool = False
    index: Parts | None = None
    array: list[Word] | None = None

    word: Word | None = None
    """The value, with its place in the text."""


@dataclass(slots=True)
class Redirect:
    descriptor: str
    operator: str
    target: Parts
    """For a heredoc, its body."""


@dataclass(slots=True)
class Simple:
    assignments: list[Assignment]
    words: list[Word]
    redirects: list[Redirect]
    text: str = ""


@dataclass(slots=True)
class Sequence:
    items: list[Node]


@dataclass(slots=True)
class Pipeline:
    stages: list[Node]


@dataclass(slots=True)
class Negation:
    body: Node


@dataclass(slots=True)
class Logical:
    first: Node
    rest: list[tuple[bool, Node]]
    """Each command with the outcome that leads to it: true for `&&`."""


@dataclass(slots=True)
class Subshell:
    body: Node


@dataclass(slots=True)
class If:
    branches: list[tuple[Node, Node]]
    otherwise: Node


@dataclass(slots=True)
class While:
    condition: Node
    body: Node


@dataclass(slots=True)
class For:
    name: str
    words: list[Word]
    body: Node


@dataclass(slots=True)
class Case:
    subject: Test
    bodies: list[Node]
    falls_through: bool
    exhaustive: bool
    """Whether a pattern is `*`, so that some body always runs."""


@dataclass(slots=True)
class Test:
    """Words that are expanded and only compared: `[[ ]]`, `(( ))` and the patterns of `case`."""

    parts: Parts


@dataclass(slots=True)
class Function:
    name: str
    body: Node


@dataclass(slots=True)
class Redirected:
    body: Node
    redirects: list[Redirect]
    text: str = ""


Node = (
    Simple
    | Sequence
    | Pipeline
    | Negation
    | Logical
    | Subshell
    | If
    | While
    | For
    | Case
    | Test
    | Function
    | Redirected
)
