"""Reading Cedar text into rules: validated, placed by file and line, and with what they can depend on."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from functools import lru_cache
from typing import Any

import cedarpy

from authz.errors import PolicyError
from authz.policy import globs

Uid = tuple[str, str]
"""An entity's type and id."""

EVERYTHING = "*"
"""In `Rule.reads`: the rule uses the context as a whole."""

MAX_OPERATORS = 200
"""Cedar's parser recurses, and an overflow of its stack would end the daemon for every workspace."""

_TOKENS = re.compile(
    r'(?P<comment>//[^\n]*)|"(?:\\.|[^"\\])*"|(?P<operator>[(\[{.+*!-]|&&|\|\||\bif\b)|\w+|\S', re.DOTALL
)
_ANNOTATIONS = frozenset(["id", "reason", "instead", "observe", "risk", "approver", "signal"])
_UNNAMED = {"File": 'Glob::"..."', "Command": 'Program::"..."', "Endpoint": 'Domain::"..."'}


@dataclass(frozen=True, eq=False)
class Rule:
    id: str
    path: str
    line: int
    text: str
    permits: bool
    annotations: dict[str, str]

    actions: frozenset[str] | None
    """The actions and action groups in its scope. None for all."""

    guard: frozenset[Uid] | None
    """It can neither match nor fail unless the principal or resource is in one of these. None if it always can."""

    names: frozenset[Uid]
    reads: frozenset[str]
    """Every entity and every attribute that it mentions."""

    @property
    def reason(self) -> str:
        return self.annotations.get("reason", "")

    @property
    def heeds_approval(self) -> bool:
        return not self.reads.isdisjoint(("approved", "approver"))


@lru_cache(maxsize=4)
def parse_schema(text: str) -> cedarpy.Schema:
    return cedarpy.Schema.from_str(text)


@lru_cache(maxsize=256)
def parse_rules(text: str, path: str, schema: str) -> tuple[Rule, ...]:
    """Parse and validate one file.

    Raises:
        PolicyError: with the file, the line and the cause.

    """
    statements = list(split_rules(text, path))
    try:
        parsed = json.loads(cedarpy.policies_to_json_str(text))
    except ValueError as error:
        raise _locate_syntax_error(statements, path) or PolicyError(str(error), path) from None
    for name in parsed["templates"]:
        raise PolicyError("a template does nothing: replace its `?` slot", path, statements[_position(name)][0])
    for fault in cedarpy.validate_policies(text, parse_schema(schema)).errors:
        cause = re.sub(r"^for policy `\w+`[,:] ", "", fault.error)
        if cause.startswith("unable to find an applicable action"):
            cause += '; check the resource type, and write `action in Action::"change"`, not `==`, for the group'
        if cause.endswith("are not compatible"):
            cause += "; a list holds one type, so join two tests with `||`"
        raise PolicyError(cause, path, statements[_position(fault.policy_id)][0] if fault.policy_id else 0)
    return tuple(
        _rule(parsed["staticPolicies"][f"policy{position}"], source, path, line)
        for position, (line, source) in enumerate(statements)
    )


def _position(cedar_id: str) -> int:
    return int(cedar_id.removeprefix("policy"))


def split_rules(text: str, path: str) -> Iterator[tuple[int, str]]:
    """Each policy's first line and text. Cedar itself reports no positions."""
    start, line, counted, operators = None, 1, 0, 0
    for token in _TOKENS.finditer(text):
        if token["comment"]:
            continue
        if start is None:
            start, operators = token.start(), 0
            line, counted = line + text.count("\n", counted, start), start
        operators += bool(token["operator"])
        if operators > MAX_OPERATORS:
            raise PolicyError(f"the rule has over {MAX_OPERATORS} operators: use `in [...]`, or split it", path, line)
        if token[0] == ";":
            yield line, text[start : token.end()]
            start = None
    if start is not None:
        yield line, text[start:].rstrip()


def tokens(text: str) -> list[str]:
    """The text without its layout and comments."""
    return [token[0] for token in _TOKENS.finditer(text) if not token["comment"]]


def _syntax_error(text: str) -> str:
    try:
        cedarpy.PolicySet.from_str(text)
    except ValueError as error:
        return str(error)
    return ""


def _locate_syntax_error(statements: list[tuple[int, str]], path: str) -> PolicyError | None:
    for first_line, source in statements:
        if cause := _syntax_error(source):
            lines = source.split("\n")
            if "end of input" in cause:
                return PolicyError(f"{cause}: is a `;` missing?", path, first_line + len(lines) - 1)
            # The fault is on the first line at which the text so far already fails in the same way.
            offset = next(n for n in range(len(lines)) if _syntax_error("\n".join(lines[: n + 1])) == cause)
            if "token" not in cause and offset == len(lines) - 1:
                offset = 0  # it parses, and Cedar objects to the rule as a whole
            if odd := re.search(r"[\u2018\u2019\u201c\u201d]", lines[offset]):
                cause += f': use straight quotes (") in place of {odd[0]}'
            return PolicyError(cause, path, first_line + offset)
    return None


def _rule(tree: dict[str, Any], text: str, path: str, line: int) -> Rule:
    annotations = {name: value or "" for name, value in tree.pop("annotations", {}).items()}
    names: set[Uid] = set()
    reads: set[str] = set()
    _collect(tree, names, reads)
    try:
        _check(names)
    except PolicyError as error:
        raise PolicyError(error.cause, path, line) from None
    for name in annotations.keys() - _ANNOTATIONS:
        for meant in get_close_matches(name.lower(), _ANNOTATIONS, 1, 0.75):
            raise PolicyError(f"`@{name}` does nothing: did you mean `@{meant}`?", path, line)
    if annotations.get("risk", "high") not in {"high", "normal"}:
        raise PolicyError('`@risk` takes "high" or "normal"', path, line)
    if "observe" in annotations and (tree["effect"] == "permit" or annotations["observe"]):
        raise PolicyError("`@observe` goes on a forbid, and takes no value", path, line)
    actions = _scope(tree["action"])
    first: dict[str, Any] = tree["conditions"][0] if tree["conditions"] else {"kind": None}
    return Rule(
        id=annotations.get("id") or f"{path.rpartition('/')[2]}:{line}",
        path=path,
        line=line,
        text=text,
        permits=tree["effect"] == "permit",
        annotations=annotations,
        actions=None if actions is None else frozenset(name for _, name in actions),
        guard=_scope(tree["resource"])
        or (_guard(first["body"]) if first["kind"] == "when" else None)
        or _scope(tree["principal"]),
        names=frozenset(names),
        reads=frozenset(reads),
    )


def _check(names: set[Uid]) -> None:
    """Refuse names that are valid Cedar but could never match, which would leave a forbid silently idle."""
    for kind, name in names:
        if kind in _UNNAMED:
            raise PolicyError(f'`{kind}::"{name}"` never matches: write `resource in {_UNNAMED[kind]}`')
        if kind == "Glob":
            globs.parse(name)
        if kind == "Domain" and not re.fullmatch(r"[a-z0-9_-]+(\.[a-z0-9_-]+)*|[0-9a-f]*:[0-9a-f]*:[0-9a-f:.]*", name):
            raise PolicyError(f'`Domain::"{name}"` never matches: write a bare host name in lower-case ASCII')
        if kind == "Tool" and name.startswith("mcp__"):
            raise PolicyError(f'`Tool::"{name}"` never matches: write an MCP tool as `Tool::"server/tool"`')
        if kind == "Program" and re.search(r"[/\s]", name):
            raise PolicyError(f'`Program::"{name}"` never matches: write the bare name, and test `resource.subcommand`')


def _uid(entity: dict[str, str]) -> Uid:
    return entity["type"], entity["id"]


def _collect(node: object, names: set[Uid], reads: set[str]) -> None:
    if isinstance(node, list):
        for child in node:
            _collect(child, names, reads)
    elif isinstance(node, dict):
        if isinstance(node.get("type"), str) and isinstance(node.get("id"), str):
            names.add(_uid(node))
        elif node.get("Var") == "context":
            reads.add(EVERYTHING)
        elif isinstance(attribute := node.get("attr"), str | list):
            reads.update([attribute] if isinstance(attribute, str) else attribute)
            if "Var" not in node["left"]:
                _collect(node["left"], names, reads)
        else:
            _collect(list(node.values()), names, reads)


def _scope(constraint: dict[str, Any]) -> frozenset[Uid] | None:
    constraint = constraint.get("in", constraint)
    if "entity" in constraint:
        return frozenset([_uid(constraint["entity"])])
    return frozenset(map(_uid, constraint["entities"])) if "entities" in constraint else None


def _guard(expression: dict[str, Any]) -> frozenset[Uid] | None:
    """The guard of a leading condition. Cedar evaluates from the left and stops at a false `&&`."""
    ((operator, operands),) = expression.items()
    if operator == "&&":
        return _guard(operands["left"])
    if operator == "||":
        left, right = _guard(operands["left"]), _guard(operands["right"])
        return left | right if left and right else None
    if operator in {"in", "=="} and operands["left"].get("Var") in {"resource", "principal"}:
        values = [member.get("Value") for member in operands["right"].get("Set", [operands["right"]])]
        if all(isinstance(value, dict) and "__entity" in value for value in values):
            return frozenset(_uid(value["__entity"]) for value in values)
    return None
