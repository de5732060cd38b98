"""One module for each host, named as the host is. Each defines `ADAPTER`."""

import importlib
import pkgutil
from functools import cache

from pydantic_core import from_json

from authz.errors import InputError
from hooks.adapter import Adapter, Invocation
from hooks.plan import Plan
from hooks.registration import Target

NAMES = tuple(module.name for module in pkgutil.iter_modules(__path__) if not module.name.startswith("_"))


@cache
def adapter(name: str) -> Adapter:
    if name not in NAMES:
        raise InputError(f"there is no host `{name}`: choose from {', '.join(NAMES)}")
    found: Adapter = importlib.import_module(f"{__name__}.{name}").ADAPTER
    return found


def sender(invocation: Invocation) -> Adapter:
    """The host that ran the hook, which may be a guest of the one that it was registered with."""
    registered = adapter(invocation.host)
    guests = [guest for guest in map(adapter, registered.guests) if guest.mark in invocation.payload]
    try:
        fields = from_json(invocation.payload) if guests else None
    except ValueError:
        return registered
    return next((guest for guest in guests if isinstance(fields, dict) and guest.sent(fields)), registered)


def has_own_hook(guest: Adapter, invocation: Invocation) -> bool:
    """If so, that one decides. Two checks of one call would need two approvals."""
    home, plan = invocation.environment.get("HOME", "/"), Plan()
    try:
        guest.register(plan, Target(home, invocation.environment), None)
    except InputError:
        return False
    here = Target(home, invocation.environment, guest.started_in(invocation))
    return bool(plan.changes) and not any(guest.obstacles(here))


def is_managed(name: str) -> bool:
    """Whether an administrator has registered the hook for every user."""
    from hooks.hosts._settings import setting
    from hooks.registration import is_ours

    path = adapter(name).managed
    return bool(path) and is_ours(setting(path, "hooks"))


def managed_command(name: str) -> str:
    """What an administrator has the host run before every call. Empty if that is not our hook."""
    from hooks.hosts._settings import listed
    from hooks.registration import is_ours

    for group in listed(adapter(name).managed, "hooks", adapter(name).checking):
        match group:
            case {"hooks": [*handlers]} if group.get("matcher") in (None, "", "*", ".*"):
                for handler in handlers:
                    if isinstance(handler, dict) and is_ours(command := handler.get("command")):
                        return str(command)
    return ""
