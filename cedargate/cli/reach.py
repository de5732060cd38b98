"""Whom a command asks: this machine's service, or under `cedargate hub` the hub."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING

from authz.errors import InputError
from authz.places import Places
from authz.text import encodable
from cedargate.cli import terminal

if TYPE_CHECKING:
    from cedargate.admin import Admin

MIN_PREFIX_LENGTH = 8
"""A shorter one, such as `job-1`, is more likely a whole id that was never logged."""

fleet = ContextVar("fleet", default=False)


@contextmanager
def whole_fleet() -> Iterator[None]:
    before = fleet.set(True)
    try:
        yield
    finally:
        fleet.reset(before)


def admin() -> "Admin":
    from cedargate.admin import Admin, HubAdmin

    return (HubAdmin if fleet.get() else Admin)(Places.from_environment())


def project(directory: str) -> str:
    """A path on another machine is taken as it is written."""
    from cedargate.asking import project_of

    return directory if fleet.get() else project_of(directory)


def session(given: str) -> str:
    """The whole id of the logged session that starts so, else `given`. Raises InputError if there are several."""
    from authz.v1.admin_pb2 import RecordFilter

    name = encodable(given)
    if len(name) < MIN_PREFIX_LENGTH or any((log := admin()).records(RecordFilter(session=name), 1)):
        return name
    found = sorted(whole for whole in log.counts(RecordFilter(), "session") if whole.startswith(name))
    if len(found) > 1:
        raise InputError(f"{len(found)} sessions start with `{name}`, such as `{found[0]}` and `{found[1]}`")
    if not found:
        return name
    terminal.say(f"`{name}` is session {found[0]}.", error=True)
    return found[0]
