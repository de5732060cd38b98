"""The hook as it is written into a host's settings."""

import os
import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from authz.errors import InputError
from hooks.rescue import NOTED

SHIM = os.path.join(os.path.dirname(os.path.abspath(__file__)), "cedargate_shim.py")

TIMEOUT_S = 15
"""For the host. The shim gives up, and denies, well before."""

_NO_PYTHON = shlex.quote("Cedargate denied this call: its Python is missing. A human must run cedargate init again.")

Phase = Literal["before", "after", "start", "prompt", "rest"]
Scope = Literal["all", "known"]
"""Whether the hook governs every project that it fires in, or only those set up for Cedargate."""


@dataclass(frozen=True)
class Hook:
    python: str
    state: str
    host: str
    scope: Scope
    host_fails_closed: bool = False

    def arguments(self, phase: Phase) -> list[str]:
        return [self.python, "-IS", SHIM, self.state, self.host, self.scope, phase]

    def command(self, phase: Phase) -> str:
        """For a shell. Left to itself, a host lets the call run on most statuses but 2.

        If the host is set to block when a hook is killed, the shell need not stay to see that, which is quicker.
        """
        shim, failing = shlex.join(self.arguments(phase)), f"exit {0 if phase in NOTED else 2}"
        if self.host_fails_closed and phase not in NOTED:
            return f"test -x {shlex.quote(self.python)} || {{ echo {_NO_PYTHON} >&2; {failing}; }}; exec {shim}"
        return f"{shim} || {failing}"


@dataclass(frozen=True)
class Target:
    """Whose settings: a project's, or with no project the user's."""

    home: str
    environment: Mapping[str, str]
    project: str | None = None


def is_ours(entry: object) -> bool:
    """Whichever install wrote it."""
    return os.path.basename(SHIM) in str(entry)


def set_nested_hooks(
    settings: dict[str, Any],
    handlers: Mapping[str, dict[str, Any]],
    path: str,
    *,
    last: bool = False,
) -> None:
    """Make `handlers`, by event, our only entries in `{"hooks": {EVENT: [{"hooks": [HANDLER]}]}}`."""
    events = settings.get("hooks", {})
    if not isinstance(events, dict) or not all(isinstance(events.get(event, []), list) for event in handlers):
        if not handlers:
            return
        raise InputError(f"{path}: `hooks` must map each event to a list. Nothing was changed")
    had_ours = is_ours(events)
    for event in dict.fromkeys([*events, *handlers]):
        groups = events.get(event, [])
        wanted = [{"hooks": [handlers[event]]}] if event in handlers else []
        if not isinstance(groups, list) or [group for group in groups if is_ours(group)] == wanted:
            continue
        others = list(filter(None, map(_without_ours, groups)))
        events[event] = [*others, *wanted] if last else [*wanted, *others]
        if not events[event]:
            del events[event]
    if events:
        settings["hooks"] = events
    elif had_ours:
        del settings["hooks"]


def _without_ours(group: object) -> object:
    if not is_ours(group) or not isinstance(group, dict) or not isinstance(group.get("hooks"), list):
        return group
    others = [handler for handler in group["hooks"] if not is_ours(handler)]
    return group | {"hooks": others} if others else None
