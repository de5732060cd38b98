"""Keeping an agent's text as text."""

import re
import unicodedata
from collections.abc import Callable
from datetime import UTC, datetime, timedelta

QUARTER_US = 900_000_000
"""Every time zone's hours and days are made of whole quarters of an hour."""

_UNUSUAL = re.compile(r"[^\t\n -~]")
# Unicode counts these as letters, marks and symbols, but they leave no ink.
_BLANK = re.compile("[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef]")
_EPOCH = datetime.fromtimestamp(0, UTC)


def encodable(text: str) -> str:
    """A file name need not be valid UTF-8, but Cedar and protobuf take nothing else."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def visible(text: str) -> str:
    """Spell out what could move a terminal's cursor, or hide or reorder what a person reads. Lines and tabs stay."""
    return _spelled(text, lambda character: character.isprintable() and not _BLANK.match(character))


def unmistakable(text: str) -> str:
    """For what a person is asked to approve: beyond ASCII, only accented Latin and East Asian letters stay."""
    return _spelled(visible(text), _distinct)


def _distinct(character: str) -> bool:
    if not character.isalpha() or unicodedata.normalize("NFKC", character).isascii():
        return False
    return unicodedata.normalize("NFD", character)[0].isascii() or unicodedata.east_asian_width(character) == "W"


def _spelled(text: str, stays: Callable[[str], bool]) -> str:
    return _UNUSUAL.sub(lambda found: found[0] if stays(found[0]) else ascii(found[0])[1:-1], text)


def one_line(text: str) -> str:
    return text if text.isascii() and text.isprintable() else visible(text).replace("\n", "\\n").replace("\t", " ")


def shortened(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def timestamp(microseconds: int) -> str:
    """RFC 3339, in UTC."""
    return (_EPOCH + timedelta(microseconds=microseconds)).isoformat(timespec="microseconds").replace("+00:00", "Z")


def microseconds(moment: datetime) -> int:
    return ((moment if moment.tzinfo else moment.astimezone()) - _EPOCH) // timedelta(microseconds=1)


def label(text: str) -> str:
    """An id or a name that the host gave."""
    return text and one_line(shortened(text, 200))
