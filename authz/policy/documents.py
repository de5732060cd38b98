"""Reading TOML and YAML into models, with the line of whatever is wrong."""

import re
import tomllib
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError

from authz.errors import PolicyError

Location = tuple[int | str, ...]


class Document(BaseModel):
    """A part of one of our own files. An unknown key is a mistake that must not pass for a setting."""

    model_config = ConfigDict(extra="forbid", frozen=True)


OneOrMore = BeforeValidator(lambda given: [given] if isinstance(given, str) else given)
"""A single text may stand for a list of one."""

D = TypeVar("D", bound=Document)


def read_toml(model: type[D], text: str, path: str) -> D:
    try:
        data = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        position = re.search(r" \(at line (\d+), column \d+\)", str(error))
        line = int(position[1]) if position else text.rstrip().count("\n") + 1
        raise PolicyError(f"not valid TOML: {str(error).partition(' (at ')[0]}", path, line) from None
    return _validate(model, data, path, lambda location: _toml_line(text, location))


def read_yaml(model: type[D], text: str, path: str) -> tuple[D | None, Callable[[Location], int]]:
    """The document, or None if it is empty, and a way to find the line of any part of it."""
    try:
        loader = _Loader(text)
        root = loader.get_single_node()
        data = None if root is None else loader.construct_document(root)
    except yaml.MarkedYAMLError as error:
        hint = "; put a glob in quotes" if "alias" in f"{error.context} {error.problem}" else ""
        line = error.problem_mark.line + 1 if error.problem_mark else 0
        raise PolicyError(f"not valid YAML: {error.problem}{hint}", path, line) from None
    except (yaml.YAMLError, RecursionError) as error:
        raise PolicyError(f"not valid YAML: {str(error).splitlines()[0]}", path) from None

    def line_of(location: Location) -> int:
        return _yaml_line(root, location)

    return (_validate(model, data, path, line_of) if data else None), line_of


class _Loader(yaml.BaseLoader):
    """Leaves every scalar a string, so `reason: no` stays text, and refuses a key that would hide an earlier one."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:  # noqa: FBT001, FBT002 - PyYAML's signature
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=f"`{key.value}` is given twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def _validate(model: type[D], data: object, path: str, line_of: Callable[[Location], int]) -> D:
    try:
        return model.model_validate(data)
    except ValidationError as invalid:
        cause, location = complaint(invalid)
        raise PolicyError(cause, path, line_of(location)) from None


def complaint(invalid: ValidationError) -> tuple[str, Location]:
    # A mistyped key is also a missing one, and the typing mistake is the more useful to hear of.
    error = min(invalid.errors(), key=lambda error: error["type"] != "extra_forbidden")
    key = ".".join(part for part in error["loc"] if isinstance(part, str))
    causes = {
        "extra_forbidden": f"unknown key `{key}`",
        "missing": f"`{key}` is missing",
        "model_type": f"`{key or 'the file'}` must hold keys and values",
        "dict_type": f"`{key}` must hold keys and values",
        "tuple_type": f"`{key}` must be a list",
        "string_pattern_mismatch": f"`{key.removesuffix('.[key]')}` is empty, or has a character that it may not",
    }
    said = error["msg"].removeprefix("Value error, ")
    return causes.get(error["type"]) or (f"`{key}`: {said}" if key else said), error["loc"]


def _yaml_line(node: yaml.Node | None, location: Location) -> int:
    line = node.start_mark.line if node else 0
    for step in location:
        if isinstance(node, yaml.MappingNode):
            key, node = next((pair for pair in node.value if pair[0].value == step), (None, None))
            line = key.start_mark.line if key else line
        elif isinstance(node, yaml.SequenceNode) and isinstance(step, int):
            node = node.value[step]
            line = node.start_mark.line if node else line
    return line + 1


def _toml_line(text: str, location: Location) -> int:
    """Follow the keys down the text: `tomllib` keeps no positions."""
    offset, key = 0, ""
    for step in location:
        key, skip = (step, 0) if isinstance(step, str) else (key, step)
        pattern = re.compile(rf"""^[^#\n]*?(?<![\w-]){re.escape(key)}["']?\s*[=.\]]""", re.MULTILINE)
        found = list(pattern.finditer(text, offset))
        offset = found[skip].start() if skip < len(found) else offset
    return text.count("\n", 0, offset) + 1
