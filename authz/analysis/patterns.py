"""Shell patterns, and the include and exclude options that programs build on them."""

import fnmatch
import re
from collections.abc import Callable, Iterable
from functools import lru_cache

from authz.access import UNKNOWN
from authz.analysis.bash.braces import expand_braces
from authz.analysis.bash.syntax import Text
from authz.analysis.limits import AnalysisError, Budget
from authz.analysis.values import Select

MAX_PATTERN_CHARS = 4096

MAGIC = re.compile(r"[*?]|\[.+\]|[+@!]\(")

_SPECIAL = re.compile(r"[*?\[(]")
_ESCAPED = re.compile(r"\[([*?\[(])\]")
_GROUP = re.compile(r"([?*+@!])\((.*)\)")
_CLASS = re.compile(r"\[:(\w+):\]")
_CLASSES = {"alpha": "a-zA-Z", "digit": "0-9", "alnum": "a-zA-Z0-9", "upper": "A-Z", "lower": "a-z", "space": " \t\n"}


def escape(text: str) -> str:
    return _SPECIAL.sub(r"[\g<0>]", text)


def unescape(pattern: str) -> str:
    return _ESCAPED.sub(r"\1", pattern)


def has_magic(pattern: str) -> bool:
    return len(pattern) <= MAX_PATTERN_CHARS and MAGIC.search(_ESCAPED.sub("_", pattern)) is not None


@lru_cache(maxsize=1024)
def matcher(pattern: str, *, ignore_case: bool = False) -> Callable[[str], object]:
    """A test for whole strings. An extended glob that it cannot follow exactly matches more, never less."""
    if len(pattern) > MAX_PATTERN_CHARS:
        raise AnalysisError(f"it has a pattern of more than {MAX_PATTERN_CHARS:,} characters")
    if group := _GROUP.search(pattern):
        before, after = pattern[: group.start()], pattern[group.end() :]
        if group[1] not in "@!" or "(" in group[2]:
            return matcher(f"{before}*{after}", ignore_case=ignore_case)
        choices = [matcher(before + choice + after, ignore_case=ignore_case) for choice in group[2].split("|")]
        around = matcher(f"{before}*{after}", ignore_case=ignore_case)
        return lambda text: around(text) and any(choice(text) for choice in choices) == (group[1] == "@")
    pattern = _CLASS.sub(lambda found: _CLASSES.get(found[1], "!-~"), pattern).replace("[^", "[!")
    return re.compile(fnmatch.translate(pattern.replace(UNKNOWN, "*")), re.IGNORECASE if ignore_case else 0).match


def selector(include: Iterable[str], exclude: Iterable[str], budget: Budget) -> Select:
    """Accepts the relative paths that some `include` pattern matches, or all without one, less the excluded."""
    wanted, unwanted = _path_tests(include, budget), _path_tests(exclude, budget)

    def select(relative: str) -> bool:
        names = relative.rstrip("/").split("/")
        tails = ["/".join(names[start:]) for start in range(len(names))]
        if wanted and not any(test(tail) for test, nested in wanted for tail in (tails if nested else names[-1:])):
            return False
        heads = ["/".join(names[:end]) for end in range(1, len(names))]
        return not any(test(piece) for test, _ in unwanted for piece in (*names, *tails, *heads))

    return select


def choices(patterns: Iterable[str], budget: Budget) -> list[str]:
    """The patterns with their braces expanded."""
    return [
        "".join(part.text for part in parts if isinstance(part, Text))
        for pattern in patterns
        for parts in expand_braces((Text(pattern, quoted=False),), budget)
    ]


def sample(pattern: str) -> str:
    """A name to stand in for matches that do not exist yet: `*.key` as it is, and `.env` for `.env*`."""
    return re.sub(r"(?<=.)\*", "", pattern.rpartition("/")[2])


def _path_tests(patterns: Iterable[str], budget: Budget) -> list[tuple[Callable[[str], object], bool]]:
    """Each pattern's test, and whether it spans directories."""
    trimmed = [choice.removeprefix("./").removeprefix("**/").strip("/") for choice in choices(patterns, budget)]
    return [(matcher(pattern.replace("**/", "*")), "/" in pattern) for pattern in trimmed]
