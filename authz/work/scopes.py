"""Globs that name a part of a workspace."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import Annotated

from pydantic import AfterValidator, Field, StringConstraints

from authz.errors import PolicyError
from authz.policy import globs

MAX_PATTERNS = 256

_CHARACTER = re.compile(r"\\.|\[[!^]?\]?[^\]]*\]|.", re.DOTALL)
_ANY = "?"


def _in_workspace(scope: tuple[str, ...]) -> tuple[str, ...]:
    try:
        patterns = _patterns(scope)
    except PolicyError as error:
        raise ValueError(error.cause) from None
    if len(patterns) > MAX_PATTERNS:
        raise ValueError(f"its globs come to over {MAX_PATTERNS} patterns")
    if outside := next((p.glob for p in patterns if p.base in {globs.Base.HOME, globs.Base.ROOT}), None):
        raise ValueError(f"`{outside}` is not relative to the workspace")
    return scope


_Glob = Annotated[str, StringConstraints(strip_whitespace=True, max_length=300, pattern=r"^[^\x00-\x1f]+$")]
Scope = Annotated[tuple[_Glob, ...], Field(max_length=MAX_PATTERNS), AfterValidator(_in_workspace)]


def _patterns(scope: Iterable[str]) -> list[globs.Pattern]:
    return [pattern for glob in scope for pattern in globs.parse(glob)]


def covers(scope: Iterable[str], path: str) -> bool:
    """Whether a file, given below the workspace, is in the scope."""
    return any(pattern.matches(globs.composed(path), directory=False) for pattern in _patterns(scope))


def overlap(one: Iterable[str], other: Iterable[str]) -> bool:
    """Whether some path could be in both. It errs towards yes: `[a-c]` counts as any character."""
    theirs = _patterns(other)
    return any(
        _meet(_names(a.text, fold=fold), _names(b.text, fold=fold), "**", _names_meet)
        for a in _patterns(one)
        for b in theirs
        for fold in [a.ignore_case or b.ignore_case]
    )


@lru_cache(maxsize=8192)
def _names(text: str, *, fold: bool) -> tuple[str, ...]:
    """A pattern with no slash inside matches at any depth, and each matches all that a matching directory holds."""
    text = (text.casefold() if fold else text).rstrip("/")
    return *(() if "/" in text else ("**",)), *text.lstrip("/").split("/"), "**"


@lru_cache(maxsize=8192)
def _names_meet(one: str, other: str) -> bool:
    return _meet(_characters(one), _characters(other), "*", lambda a, b: a == b or _ANY in {a, b})


def _characters(name: str) -> list[str]:
    """A literal is marked, so that an escaped `*` is none."""
    found = _CHARACTER.findall(name)
    return [text if text in "*?" else _ANY if text[0] == "[" and text[1:] else f"={text[-1]}" for text in found]


def _meet(one: Sequence[str], other: Sequence[str], star: str, alike: Callable[[str, str], bool]) -> bool:
    """Walk both at once. `star` stands for any number of parts."""
    pending, seen = [(0, 0)], set()
    while pending:
        if (at := pending.pop()) in seen:
            continue
        seen.add(at)
        i, j = at
        a, b = one[i] if i < len(one) else None, other[j] if j < len(other) else None
        if a is None and b is None:
            return True
        if star in {a, b}:
            pending += [(i + 1, j)] * (a is not None) + [(i, j + 1)] * (b is not None)
        elif a is not None and b is not None and alike(a, b):
            pending.append((i + 1, j + 1))
    return False
