"""Durations and moments as options and in tables."""

from datetime import UTC, datetime
from typing import Annotated

import typer

from authz.errors import InputError
from cedargate.moments import parse_moment, parse_seconds


def duration(text: str) -> int:
    """In seconds."""
    if not (seconds := parse_seconds(text)):
        raise typer.BadParameter("give a duration such as 30m, 1h or 2d")
    return seconds


def moment(text: str) -> int:
    """In microseconds since 1970."""
    try:
        return parse_moment(text, datetime.now(UTC))
    except InputError as error:
        raise typer.BadParameter(str(error)) from None


def described(since_us: int | None, until_us: int | None) -> str:
    """The time zone, and the moments that the user's words came to."""
    given = (("from", since_us), ("before", until_us))
    bounds = [f"{word} {datetime.fromtimestamp(us / 1e6, UTC).astimezone():%F %T %Z}" for word, us in given if us]
    return (
        f"Times are local, now {datetime.now().astimezone():%Z (UTC%z)}" + f": {', '.join(bounds)}" * bool(bounds) + "."
    )


Moment = Annotated[
    int | None, typer.Option(parser=moment, metavar="TIME", help="Such as yesterday, 2h, 14:00 or 2027-01-31.")
]


def local(stamp: str) -> str:
    return f"{datetime.fromisoformat(stamp).astimezone():%Y-%m-%d %H:%M:%S}" if stamp else ""
