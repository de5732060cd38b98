"""Keeping an agent's text as text."""

import re
from datetime import UTC, datetime, timedelta

_HIDDEN = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_EPOCH = datetime.fromtimestamp(0, UTC)


def encodable(text: str) -> str:
    """A file name need not be valid UTF-8, but Cedar and protobuf take nothing else."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def visible(text: str) -> str:
    """Spell out whatever could move a terminal's cursor or reorder what a person reads. Lines and tabs stay."""
    return _HIDDEN.sub(lambda found: ascii(found[0])[1:-1], text)


def one_line(text: str) -> str:
    return text if text.isprintable() else visible(text).replace("\n", "\\n").replace("\t", " ")


def shortened(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def timestamp(microseconds: int) -> str:
    """RFC 3339, in UTC."""
    return (_EPOCH + timedelta(microseconds=microseconds)).isoformat(timespec="microseconds").replace("+00:00", "Z")


def microseconds(moment: datetime) -> int:
    return (moment.astimezone() - _EPOCH) // timedelta(microseconds=1)
