"""Globs: gitignore patterns, plus braces, `(?i)`, `~/` and `//`.

A `GlobSet` files each pattern under one literal that any matching path must contain, so the cost of a
match does not grow with the number of patterns.
"""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property, lru_cache

from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

from authz.errors import PolicyError
from authz.nesting import within

MAX_ALTERNATIVES = 1024

_INNERMOST_BRACES = re.compile(r"\\.|\{((?:\\.|[^{}\\])*)\}")
_COMMA = re.compile(r"(?<!\\),")
_WILDCARDS = re.compile(r"[*?\[].*[*?\]]|[*?]")


class Base(Enum):
    """What a pattern is relative to."""

    WORKSPACE = auto()
    ANYWHERE = auto()
    HOME = auto()
    ROOT = auto()


@dataclass(frozen=True, eq=False)
class Pattern:
    """One alternative of a glob."""

    glob: str
    base: Base
    text: str
    ignore_case: bool

    @cached_property
    def regex(self) -> re.Pattern[str]:
        source, _ = GitIgnoreSpecPattern.pattern_to_regex(self.text.casefold() if self.ignore_case else self.text)
        if not isinstance(source, str):
            raise ValueError("a `[` is not closed")  # noqa: TRY004 - pathspec's way to refuse a pattern
        return re.compile(source, re.DOTALL)

    def matches(self, relative: str, *, directory: bool) -> bool:
        # The slash makes `a/**` match `a` itself: removing or replacing `a` is a change to all that it holds.
        subject = relative + "/" if directory or self.text[-1] != "/" else relative
        return self.regex.search(subject.casefold() if self.ignore_case else subject) is not None

    def literals(self) -> Iterator[tuple[str, str]]:
        """What some segment of every matching path equals, starts with or ends with."""
        for segment in reversed(self.text.casefold().split("/")):
            if not segment or "\\" in segment:
                continue
            wild = _WILDCARDS.search(segment)
            if wild is None:
                yield "equals", segment
                continue
            if wild.start():
                yield "starts", segment[: wild.start()]
            if wild.end() < len(segment):
                yield "ends", segment[wild.end() :]


@lru_cache(maxsize=16384)
def parse(glob: str) -> tuple[Pattern, ...]:
    """Split a glob into plain gitignore patterns.

    Raises:
        PolicyError: it is malformed, or could never match.

    """
    text = unicodedata.normalize("NFC", glob)
    try:
        return tuple(
            _pattern(glob, alternative.strip(), ignore_case=text.startswith("(?i)"))
            for alternative in _expand(text.removeprefix("(?i)"))
        )
    except (ValueError, re.error) as error:
        raise PolicyError(f"glob `{glob}` is invalid: {error}") from None


def _expand(text: str) -> list[str]:
    done: dict[str, None] = {}
    pending = [text]
    seen = {text}
    while pending:
        current = pending.pop()
        braces = next((found for found in _INNERMOST_BRACES.finditer(current) if found[1] is not None), None)
        if braces is None:
            done[current] = None
            continue
        # As in a shell, braces without a comma are literal: `{{cookiecutter.name}}` is a real directory.
        choices = _COMMA.split(braces[1]) if _COMMA.search(braces[1]) else [rf"\{{{braces[1]}\}}"]
        fresh = {current[: braces.start()] + choice + current[braces.end() :] for choice in choices} - seen
        seen |= fresh
        pending += sorted(fresh)
        if len(done) + len(pending) > MAX_ALTERNATIVES:
            raise ValueError(f"its braces give more than {MAX_ALTERNATIVES} patterns")
    if any(re.search(r"(?<!\\)[{}]", alternative) for alternative in done):
        raise ValueError("its braces do not pair up")
    return list(done)


def _pattern(glob: str, text: str, *, ignore_case: bool) -> Pattern:
    if text.startswith("!"):
        raise ValueError("`!` does not negate here; use `unless`, or `except` in a file contract")
    if re.search(r"\\\w", text):
        raise ValueError("write `/` between directories, not `\\`")
    if text.startswith(("~/", "//")):
        base, text = Base.HOME if text[0] == "~" else Base.ROOT, text[1:]
    else:
        base = Base.ANYWHERE if text.startswith("**/") else Base.WORKSPACE
        text = text[1:] if text.startswith("./") else text
    if not text or text == "/" or "//" in text or {".", ".."} & set(text.split("/")):
        raise ValueError("it has an empty, `.` or `..` part; `~/` starts at home, `//` at the root, and `**` is all")
    pattern = Pattern(glob, base, "\\" + text if text[0] == "#" else text, ignore_case)
    if "[" in text or "\\" in text:
        _ = pattern.regex  # only these can fail to compile; the rest wait until a path needs them
    return pattern


class GlobSet:
    def __init__(self, patterns: Iterable[Pattern]) -> None:
        literals = {pattern: list(pattern.literals()) for pattern in patterns}
        uses = Counter(literal for found in literals.values() for literal in found)
        self._filed: defaultdict[tuple[str, str], list[Pattern]] = defaultdict(list)
        for pattern, found in literals.items():
            rarest = min(found, key=lambda literal: (uses[literal], literal[0] != "equals"), default=("any", ""))
            self._filed[rarest].append(pattern)
        self._starts, self._ends = self._lengths("starts", 0), self._lengths("ends", -1)
        self._for_directory = lru_cache(maxsize=4096)(self._candidates_below)

    def match(self, path: str, roots: Sequence[str], home: str, *, directory: bool = False) -> set[str]:
        """The globs that match a normalised absolute path. `roots` are the workspace roots that hold it."""
        parent, _, name = composed(path).rpartition("/")
        found: set[str] = set()
        for pattern in self._for_directory(parent) + self._candidates_for(name):
            if pattern.base is Base.HOME:
                tops: Sequence[str] = [home] if within(path, home) else []
            elif pattern.base is Base.WORKSPACE:
                tops = roots
            else:
                # Inside the workspace, the names of the directories above it have no say.
                tops = roots if roots and pattern.base is Base.ANYWHERE else [""]
            for top in tops:
                if pattern.matches(composed(path[len(top) :].lstrip("/")), directory=directory):
                    found.add(pattern.glob)
        return found

    def _lengths(self, kind: str, edge: int) -> dict[str, set[int]]:
        """How long the literals of a kind are, by the character at their edge."""
        lengths = defaultdict(set)
        for text in (text for filed_as, text in self._filed if filed_as == kind):
            lengths[text[edge]].add(len(text))
        return lengths

    def _candidates_below(self, directory: str) -> list[Pattern]:
        found = [pattern for segment in set(directory.split("/")) for pattern in self._candidates_for(segment)]
        return self._filed.get(("any", ""), []) + found

    def _candidates_for(self, segment: str) -> list[Pattern]:
        segment, filed = segment.casefold(), self._filed.get
        found = [*filed(("equals", segment), ())]
        for length in self._starts.get(segment[:1], ()):
            found += filed(("starts", segment[:length]), ())
        for length in self._ends.get(segment[-1:], ()):
            found += filed(("ends", segment[-length:]), ())
        return found


def composed(text: str) -> str:
    return text if text.isascii() else unicodedata.normalize("NFC", text)
