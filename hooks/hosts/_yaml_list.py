"""Adding a name to a list in a YAML file, or taking it out, with the rest of the text untouched."""

import re
from collections.abc import Sequence
from typing import Any

import yaml

from authz.errors import InputError
from hooks.plan import Plan


def set_member(plan: Plan, path: str, keys: tuple[str, str], name: str, *, wanted: bool) -> None:
    """Raises InputError if the file is not valid, or is laid out so that the edit would change something else."""
    given = plan.read(path) or ""
    text = given.removeprefix("\ufeff").replace("\r\n", "\n")
    text += "\n" * (text[-1:] not in {"", "\n"})
    try:
        names, rest = _split(text, keys)
        if (name in names) == wanted:
            return
        root = yaml.compose(text, yaml.SafeLoader)
        text = _add(text, root, keys, name) if wanted else _remove(text, root, keys, name)
        found, left = _split(text, keys)
        sound = left == rest and set(found) == set(names) ^ {name}
    except (yaml.YAMLError, AttributeError, TypeError, ValueError):
        sound = False
    if not sound:
        advice = f"add `{name}` to" if wanted else f"take `{name}` out of"
        raise InputError(f"{path}: check that it is valid YAML, and {advice} `{'.'.join(keys)}`. Nothing was changed")
    plan.write(path, (text.replace("\n", "\r\n") if "\r\n" in given else text) or None)


def _split(text: str, keys: tuple[str, str]) -> tuple[list[Any], object]:
    """The list, and all the other settings."""
    settings = yaml.safe_load(text) or {}
    section = dict(settings.pop(keys[0], None) or {})
    return [] + (section.pop(keys[1], None) or []), (settings, section)


def _entry(mapping: yaml.Node | None, key: str) -> tuple[yaml.Node, yaml.Node] | None:
    pairs = mapping.value if isinstance(mapping, yaml.MappingNode) else []
    return next((pair for pair in reversed(pairs) if pair[0].value == key), None)


def _block(keys: Sequence[str], name: str, indent: int) -> str:
    lines = [*(f"{key}:" for key in keys), f"- {name}"]
    return "".join(f"{' ' * (indent + 2 * depth)}{line}\n" for depth, line in enumerate(lines))


def _flow(keys: Sequence[str], name: str) -> str:
    return f"{keys[0]}: {'{' * (len(keys) - 1)}{_flow(keys[1:], name)}{'}' * (len(keys) - 1)}" if keys else f"[{name}]"


def _add(text: str, node: yaml.Node | None, keys: Sequence[str], name: str, depth: int = 0) -> str:
    if keys and (entry := _entry(node, keys[0])):
        return _add(text, entry[1], keys[1:], name, entry[0].start_mark.column + 2)
    if isinstance(node, yaml.CollectionNode) and node.flow_style:
        at = node.start_mark.index + 1
        return f"{text[:at]}{_flow(keys, name) if keys else name}{', ' * bool(node.value)}{text[at:]}"
    if node is None or not depth:
        return text + _block(keys, name, 0)
    start, end = node.start_mark.index, node.end_mark.index
    if isinstance(node, yaml.CollectionNode):
        at = text.rfind("\n", 0, start) + 1
        return text[:at] + _block(keys, name, node.start_mark.column) + text[at:]
    at = text.index("\n", end) + 1
    return text[:start].rstrip(" ") + text[end:at] + _block(keys, name, depth) + text[at:]


def _remove(text: str, node: yaml.Node | None, keys: Sequence[str], name: str) -> str:
    """A key that is left with nothing under it goes too."""
    if not keys and isinstance(node, yaml.SequenceNode):
        item = next(item for item in node.value if item.value == name)
        head, tail = text[: item.start_mark.index], text[item.end_mark.index :]
        if node.flow_style:
            return head + re.sub(r"^\s*, *", "", tail)
        return head[: head.rfind("\n") + 1] + tail.partition("\n")[2]
    if entry := _entry(node, keys[0]):
        text = _remove(text, entry[1], keys[1:], name)
        start = text.rfind("\n", 0, entry[0].start_mark.index) + 1
        line, _, tail = text[start:].partition("\n")
        nested = rf"(?:\s*(?:#.*)?\n)* {{{entry[0].start_mark.column}}}(?: +[^\s#]|- )"
        if line.strip() == f"{keys[0]}:" and not re.match(nested, tail):
            return text[:start] + tail
    return text
