"""Where a human has turned the sandbox off. Wherever nothing is recorded, it is on."""

import json
import os

from authz.files import Watch, watched

_EVERY_PROJECT = "*"


def switch_path(state: str) -> str:
    return os.path.join(state, "sandbox.json")


@watched
def recorded(watch: Watch, state: str) -> str | None:
    if watch.see(switch_path(state)) is None:
        return None
    with open(switch_path(state), encoding="utf-8", errors="replace") as file:
        return file.read()


def sandboxed(record: str | None, project: str | None) -> bool:
    """A project's own choice comes before the user's, which is the one for no project."""
    choices = _choices(record)
    return choices.get(project or _EVERY_PROJECT, choices.get(_EVERY_PROJECT)) is not False


def switched(record: str | None, project: str | None, *, on: bool) -> str:
    return json.dumps({"version": 1, "sandbox": _choices(record) | {project or _EVERY_PROJECT: on}}, indent=2) + "\n"


def _choices(record: str | None) -> dict[str, object]:
    try:
        return dict(json.loads(record or "")["sandbox"])
    except (ValueError, KeyError, TypeError):
        return {}
