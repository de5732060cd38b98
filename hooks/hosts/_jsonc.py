"""Editing JSON that may hold comments, and keeping them."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from hooks.plan import Plan, json_object

_STRING_OR_COMMENT = re.compile(r'("(?:[^"\\]|\\.)*")|//[^\r\n]*|/\*.*?\*/', re.DOTALL)
_GAP = re.compile(r"[\s,:]*")
_DECODER = json.JSONDecoder()


class _Member(NamedTuple):
    key: str | None
    value: Any
    start: int
    value_start: int
    end: int


def without_comments(text: str) -> str:
    """All else stays at its position."""
    return _STRING_OR_COMMENT.sub(lambda found: found[1] or re.sub(r"[^\r\n]", " ", found[0]), text)


@contextmanager
def edited(plan: Plan, path: str) -> Iterator[dict[str, Any]]:
    """Like `Plan.json`. In a file with comments, what is added to a list goes last."""
    text = (plan.read(path) or "").removeprefix("\ufeff")
    if without_comments(text) == text:
        with plan.json(path) as data:
            yield data
        return
    data = json_object(without_comments(text), path)
    before = json.dumps(data)
    yield data
    if json.dumps(data) != before:
        text += "" if without_comments(text).strip() else "\n{}\n"
        plan.write(path, _change(text, without_comments(text).index("{"), data))


def _members(text: str, opening: int) -> list[_Member]:
    bare, members = without_comments(text), []

    def skip(position: int) -> int:
        return gap.end() if (gap := _GAP.match(bare, position)) else position

    start = skip(opening + 1)
    while bare[start] not in "]}":
        key, end = _DECODER.raw_decode(bare, start) if bare[opening] == "{" else (None, start)
        value, stop = _DECODER.raw_decode(bare, skip(end))
        members.append(_Member(key, value, start, skip(end), stop))
        start = skip(stop)
    return members


def _change(text: str, opening: int, wanted: dict[str, Any] | list[Any]) -> str:
    """Make the object or list that opens at this position hold what is wanted."""
    entries = list(wanted.items()) if isinstance(wanted, dict) else [(None, item) for item in wanted]
    for position, member in reversed(list(enumerate(_members(text, opening)))):
        if (member.key, member.value) in entries:
            continue
        new = wanted.get(member.key or "") if isinstance(wanted, dict) else None
        if isinstance(new, dict | list) and type(new) is type(member.value):
            text = _change(text, member.value_start, new)
        else:
            text = _remove(text, _members(text, opening), position)
    for key, value in entries:
        members = _members(text, opening)
        if all((member.key, member.value) != (key, value) for member in members):
            entry = ("" if key is None else f"{json.dumps(key)}: ") + json.dumps(value, ensure_ascii=False)
            end = members[-1].end if members else opening + 1
            text = f"{text[:end]}{', ' * bool(members)}{entry}{text[end:]}"
    return text


def _remove(text: str, members: list[_Member], position: int) -> str:
    """Take out a member and one comma beside it."""
    bare, member = without_comments(text), members[position]
    if position:
        comma = bare.rindex(",", 0, member.start)
        between = text[comma + 1 : member.start]
        return text[:comma] + (between if between.strip() else "") + text[member.end :]
    comma = bare.index(",", member.end) if len(members) > 1 else len(text)
    return text[: member.start] + text[member.end : comma] + text[comma + 1 :]
