"""Whom a command asks: this machine's service, or under `cedargate hub` the hub."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING

from authz.places import Places

if TYPE_CHECKING:
    from cedargate.admin import Admin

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
