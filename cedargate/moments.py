"""Durations and moments as people write them."""

import re
from datetime import datetime, time, timedelta, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from authz.errors import InputError
from authz.text import microseconds

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}
_AMOUNT = r"([0-9]{1,6}) ?(s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|h(?:(?:ou)?rs?)?|d(?:ays?)?|w(?:eeks?)?) ?"
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")


def parse_seconds(text: str) -> int | None:
    if not re.fullmatch(f"(?:{_AMOUNT}){{1,5}}", text):
        return None
    return sum(int(count) * _UNITS[unit[0]] for count, unit in re.findall(_AMOUNT, text))


def parse_moment(text: str, now: datetime) -> int:
    """In microseconds since 1970. A time is local unless it has an offset, or ends in a zone such as `Asia/Tokyo`.

    Raises:
        InputError: it is no time, or could be two.

    """
    words, zone = text.split(), None
    try:
        if len(words) > 1 and re.fullmatch(r"UTC|[A-Z]\w+(/[\w+-]+)+", words[-1]):
            zone = ZoneInfo(words.pop())
        return max(1, microseconds(_moment(" ".join(words).lower(), now, zone)))
    except (ValueError, OverflowError, ZoneInfoNotFoundError):
        raise InputError(
            f"`{text}` is not a time: write one such as 2h, yesterday, monday 14:00, 2027-01-31 or 2027-01-31 14:00 UTC"
        ) from None


def _moment(text: str, now: datetime, zone: tzinfo | None) -> datetime:
    if (seconds := 0 if text == "now" else parse_seconds(text.removesuffix(" ago"))) is not None:
        return now - timedelta(seconds=seconds)
    today = now.astimezone(zone).date()
    days_back = {"today": 0, "yesterday": 1} | {name: (today.weekday() - n) % 7 for n, name in enumerate(_WEEKDAYS)}
    if named := re.fullmatch(rf"(?=.)({'|'.join(days_back)})? ?(\d?\d:\d\d(?::\d\d)?)?", text):
        clock = time(*map(int, (named[2] or "0").split(":")))  # type: ignore[arg-type]
        return datetime.combine(today - timedelta(days_back[named[1] or "today"]), clock, zone)
    found = datetime.fromisoformat(text.upper())
    return found if found.tzinfo else found.replace(tzinfo=zone)
