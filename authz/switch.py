"""Where a human has turned the sandbox off. Wherever nothing is recorded, it is on."""

import json
import os

from authz.files import Watch, watched

_EVERY_PROJECT = "*"


def switch_path(state: str) -> str:
    return os.path.join(state, "sandbox.json")


@watched
def _choices(watch: Watch, state: str) -> dict[str, bool]:
    if watch.see(switch_path(state)) is None:
        return {}
    with open(switch_path(state), encoding="utf-8") as file:
        try:
            return dict(json.load(file)["sandbox"])
        except (ValueError, KeyError, TypeError):
            return {}


def sandboxed(state: str, project: str | None) -> bool:
    """A project's own choice comes before the user's, which is the one for no project."""
    choices = _choices(state)
    return choices.get(project or _EVERY_PROJECT, choices.get(_EVERY_PROJECT, True))


def switched(state: str, project: str | None, *, on: bool) -> str:
    """The text of the file with this choice made."""
    return json.dumps({"version": 1, "sandbox": _choices(state) | {project or _EVERY_PROJECT: on}}, indent=2) + "\n"
