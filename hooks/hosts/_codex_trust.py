"""Codex skips a hook unless `config.toml` holds its hash, under a key made of its position in `hooks.json`."""

import hashlib
import json
import re
from collections.abc import MutableMapping
from typing import Any, NamedTuple

import tomlkit
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import InlineTable

from authz.errors import InputError
from hooks.plan import Plan
from hooks.registration import is_ours


class Handler(NamedTuple):
    event: str
    entry: dict[str, Any]

    def digest(self) -> str:
        identity = {"event_name": self.event, "hooks": [{"async": False, **self.entry}]}
        text = json.dumps(identity, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
        return f"sha256:{hashlib.sha256(text.encode()).hexdigest()}"


def handlers(settings: dict[str, Any], path: str) -> dict[str, Handler]:
    """By trust key. Raises InputError for a file that Codex would drop as a whole."""
    found = {}
    try:
        for name, groups in settings.get("hooks", {}).items():
            event = re.sub(r"(?<=.)(?=[A-Z])", "_", name).lower()
            for row, group in enumerate(groups):
                for column, entry in enumerate(group.get("hooks", [])):
                    found[f"{path}:{event}:{row}:{column}"] = Handler(event, {**entry})
    except (AttributeError, TypeError):
        raise InputError(f"{path}: `hooks` must map each event to a list of groups. Nothing was changed") from None
    return found


def void(handler: Handler) -> bool:
    """Whether Codex would drop the whole file for it."""
    return handler.entry.get("type") in {"http", None} or not isinstance(handler.entry.get("timeout") or 0, int)


def update(plan: Plan, path: str, before: dict[str, Handler], after: dict[str, Handler]) -> None:
    """Trust our handlers, and let the user's keep their trust where they have moved."""
    text = (plan.read(path) or "").removeprefix("\ufeff")
    try:
        document = tomlkit.parse(text)
        old = document.unwrap().get("hooks", {}).get("state", {}).copy()
    except (TOMLKitError, AttributeError) as error:
        raise InputError(f"{path}: not valid settings: {error}. Nothing was changed") from None
    theirs = ([key for key, handler in side.items() if not is_ours(handler)] for side in (before, after))
    new = {key: state for key, state in old.items() if key not in before}
    new |= {moved: old[key] for key, moved in zip(*theirs, strict=True) if key in old}
    new |= {key: {"trusted_hash": handler.digest()} for key, handler in after.items() if is_ours(handler)}
    if new == old:
        return
    hooks = _table(document, "hooks")
    states = _table(hooks, "state")
    for key in old.keys() - new.keys():
        del states[key]
    for key, state in new.items():
        if old.get(key) != state:
            _table(states, key).clear()
            states[key].update(state)
    if not new:
        del hooks["state"]
        if not document["hooks"]:
            del document["hooks"]
    edited = tomlkit.dumps(document).rstrip() + "\n"
    plan.write(path, (re.sub(r"\r?\n", "\r\n", edited) if "\r\n" in text else edited) if edited.strip() else None)


def _table(parent: MutableMapping[str, Any], key: str) -> MutableMapping[str, Any]:
    if key not in parent:
        parent[key] = {} if key.startswith("/") or isinstance(parent, InlineTable) else tomlkit.table(True)  # noqa: FBT003
    table: MutableMapping[str, Any] = parent[key]
    return table
