"""Durations and moments as people write them."""

import re
from datetime import UTC, datetime, timedelta
from typing import Annotated

import typer

from authz.text import microseconds

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}


def _seconds(text: str) -> int | None:
    if not re.fullmatch(r"([0-9]{1,6}[smhdw]){1,5}", text):
        return None
    return sum(int(count) * _UNITS[unit] for count, unit in re.findall(r"(\d+)(\w)", text))


def duration(text: str) -> int:
    """In seconds."""
    if not (seconds := _seconds(text)):
        raise typer.BadParameter("give a duration such as 30m, 1h or 2d")
    return seconds


def moment(text: str) -> int:
    """In microseconds since 1970. A time without an offset is local."""
    seconds = _seconds(text)
    try:
        found = datetime.fromisoformat(text) if seconds is None else datetime.now(UTC) - timedelta(seconds=seconds)
        return max(1, microseconds(found))
    except (ValueError, OverflowError):
        raise typer.BadParameter("give a time such as 2027-01-31 or 2027-01-31T14:00, or an age such as 2h") from None


def local(stamp: str) -> str:
    return f"{datetime.fromisoformat(stamp).astimezone():%Y-%m-%d %H:%M:%S}" if stamp else ""


Moment = Annotated[int | None, typer.Option(parser=moment, metavar="TIME", help="A date, a time, or an age: 2h.")]
