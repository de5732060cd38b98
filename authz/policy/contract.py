"""The file contract: per-path rules in YAML, compiled to Cedar forbids, so that it can only tighten."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from authz.errors import PolicyError
from authz.policy import globs
from authz.policy.documents import Document, read_yaml
from authz.policy.phrases import quote
from authz.policy.rules import Rule, parse_rules

_LEVELS = ("allow", "ask", "deny")
_SCOPES = {"read": '== Action::"read"', "write": 'in Action::"change"', "execute": '== Action::"exec"'}


def _valid_glob(glob: str) -> str:
    try:
        globs.parse(glob)
    except PolicyError as error:
        raise ValueError(error.cause) from None
    return glob


_Glob = Annotated[str, AfterValidator(_valid_glob)]
_Level = Annotated[Literal["allow", "ask", "deny"], BeforeValidator(lambda level: str(level).lower())]


class Levels(Document):
    read: _Level | None = None
    write: _Level | None = None
    execute: _Level | None = None


class Entry(Levels):
    glob: _Glob
    exceptions: Annotated[list[_Glob], BeforeValidator(lambda one: [one] if isinstance(one, str) else one)] = Field(
        default=[], alias="except"
    )
    owner: str = ""
    reason: str = ""

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if not (self.read or self.write or self.execute):
            raise ValueError(f"the rule for `{self.glob}` needs `read`, `write` or `execute`")
        return self


class Contract(Document):
    version: Literal["1"]
    # A key with nothing below it, as is left when its entries are commented out, is empty text.
    defaults: Annotated[Levels, BeforeValidator(lambda given: given or {})] = Levels()
    rules: Annotated[tuple[Entry, ...], BeforeValidator(lambda given: given or ())] = ()


@lru_cache(maxsize=32)
def compile_contract(text: str, path: str, schema: str) -> tuple[tuple[Rule, ...], tuple[str, ...]]:
    """The contract's rules, and a notice for each entry that can never apply.

    Raises:
        PolicyError: with the file, the line and the cause.

    """
    contract, line_of = read_yaml(Contract, text, path)
    if contract is None:
        return (), ()
    lines = [line_of(("rules", position)) for position in range(len(contract.rules))]
    compiled = [
        (line, forbid)
        for line, entry in zip(lines, contract.rules, strict=True)
        for kind in _SCOPES
        if (forbid := _entry_forbid(entry, kind))
    ]
    compiled += [(line_of(("defaults", k)), forbid) for k in _SCOPES if (forbid := _default_forbid(contract, k))]
    rules = parse_rules("\n".join(forbid for _, forbid in compiled), path, schema)
    return (
        tuple(replace(rule, line=line) for rule, (line, _) in zip(rules, compiled, strict=True)),
        tuple(f"{path}:{lines[position]}: {notice}" for position, notice in _overruled(contract.rules)),
    )


def effective_order(contract: Contract) -> Iterator[tuple[str, str, Entry | None]]:
    """For each kind of access, the levels in the order in which they win. The default comes last, with no entry."""
    for kind in _SCOPES:
        for level in reversed(_LEVELS):
            yield from ((kind, level, entry) for entry in contract.rules if getattr(entry, kind) == level)
        yield kind, getattr(contract.defaults, kind) or "allow", None


def _member(of: Sequence[str]) -> str:
    return f"resource in [{', '.join(f'Glob::{quote(glob)}' for glob in of)}]"


def _forbid(annotations: dict[str, str], kind: str, level: str | None, glob: str, unless: list[str]) -> str:
    if level in {None, "allow"}:
        return ""
    head = " ".join(f"@{name}({quote(value)})" for name, value in annotations.items() if value)
    conditions = "".join(f" unless {{ {c} }}" for c in [*unless, *(["context.approved"] if level == "ask" else [])])
    return f"{head} forbid (principal, action {_SCOPES[kind]}, resource in Glob::{quote(glob)}){conditions};"


def _entry_forbid(entry: Entry, kind: str) -> str:
    annotations = {
        "id": f"contract:{kind}:{entry.glob}",
        "reason": entry.reason or f"The file contract restricts `{entry.glob}`.",
        "instead": f"Ask its owner, {entry.owner}." if entry.owner else "",
    }
    unless = [_member(entry.exceptions)] if entry.exceptions else []
    return _forbid(annotations, kind, getattr(entry, kind), entry.glob, unless)


def _default_forbid(contract: Contract, kind: str) -> str:
    """A default holds for the workspace's files that no rule of this kind covers."""
    entries = [entry for entry in contract.rules if getattr(entry, kind)]
    plain = [entry.glob for entry in entries if not entry.exceptions]
    unless = [_member(plain)] if plain else []
    unless += [f"{_member([e.glob])} && !({_member(e.exceptions)})" for e in entries if e.exceptions]
    annotations = {"id": f"contract:{kind}:default", "reason": "No rule of the file contract covers this path."}
    return _forbid(annotations, kind, getattr(contract.defaults, kind), "**", unless)


def _overruled(entries: Sequence[Entry]) -> Iterator[tuple[int, str]]:
    """Entries that a stricter one covers whole, going by the least particular paths that they match."""
    every = globs.GlobSet(p for entry in entries for g in (entry.glob, *entry.exceptions) for p in globs.parse(g))
    by_glob: dict[str, list[Entry]] = {}
    for entry in entries:
        by_glob.setdefault(entry.glob, []).append(entry)
    for position, entry in enumerate(entries):
        matched = [every.match(path, roots, "/~") for path, roots in _specimens(entry.glob)]
        for other in (other for glob in sorted(set.intersection(*matched)) for other in by_glob.get(glob, ())):
            if any(found.intersection(other.exceptions) for found in matched):
                continue
            for kind in _SCOPES:
                mine, theirs = getattr(entry, kind), getattr(other, kind)
                if mine and theirs and _LEVELS.index(mine) < _LEVELS.index(theirs):
                    notice = f"`{kind}: {mine}` on `{entry.glob}` never applies, because `{other.glob}` is stricter"
                    yield position, f"{notice}; add it to that rule's `except`"


def _specimens(glob: str) -> Iterator[tuple[str, list[str]]]:
    for pattern in globs.parse(glob):
        text = pattern.text if "/" in pattern.text.rstrip("/") else f"**/{pattern.text}"
        path = re.sub(r"\[[^]]*\]|[*?]", "\1", text.replace("**", "*/*").removesuffix("/") + "/" * text.endswith("/"))
        start = {globs.Base.HOME: "/~", globs.Base.ROOT: ""}.get(pattern.base, "/w")
        yield f"{start}/{path.lstrip('/')}", ["/w"] if start == "/w" else []
