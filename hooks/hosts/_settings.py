"""Reading a host's settings, to learn whether they switch the hook off."""

import json
import tomllib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import yaml

from authz.errors import InputError
from hooks.hosts import _jsonc
from hooks.plan import Plan

_PARSERS: dict[str, Callable[[str], object]] = {
    ".json": lambda text: json.loads(_jsonc.without_comments(text)),
    ".toml": tomllib.loads,
    ".yaml": yaml.safe_load,
    ".yml": yaml.safe_load,
}


def setting(path: str, *keys: str) -> Any:  # noqa: ANN401 - whatever the user wrote
    """None where the file or the key is missing, or cannot be read."""
    try:
        found = _PARSERS[Path(path).suffix]((Plan().read(path) or "").removeprefix("\ufeff"))
    except (InputError, ValueError, yaml.YAMLError):
        return None
    for key in keys:
        found = found.get(key) if isinstance(found, dict) else None
    return found


def listed(path: str, *keys: str) -> list[Any]:
    found = setting(path, *keys)
    return found if isinstance(found, list) else []


def switched(paths: list[str], *keys: str, off: bool) -> Iterator[str]:
    """An obstacle for each file where the setting has the value `off`."""
    return (switched_off(".".join(keys), path) for path in paths if setting(path, *keys) is off)


def switched_off(what: str, where: str) -> str:
    return f"`{what}` in {where} switches the hook off: remove it"
