"""Add to a host's settings file without losing what is in it."""

import json

import tomlkit
import yaml

_YAML = (yaml.safe_load, yaml.safe_dump)
_FORMATS = {".json": (json.loads, json.dumps), ".toml": (tomlkit.parse, tomlkit.dumps), ".yaml": _YAML, ".yml": _YAML}


def _fill(settings, defaults):
    for key, value in defaults.items():
        if key not in settings:
            settings[key] = value
        elif isinstance(value, dict):
            _fill(settings[key], value)


def add_settings(path, defaults):
    """Set each key of `defaults` that the file does not set itself."""
    load, dump = _FORMATS[path.suffix]
    text = path.read_text() if path.exists() else ""
    settings = (text.strip() and load(text)) or {}
    _fill(settings, defaults)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(dump(settings))
