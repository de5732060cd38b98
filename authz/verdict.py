"""Verdicts, ordered by strictness."""

from collections.abc import Iterable
from enum import StrEnum


class Verdict(StrEnum):
    ALLOW = "allow"
    MODIFY = "modify"
    ASK = "ask"
    DENY = "deny"


_STRICTNESS = {verdict: rank for rank, verdict in enumerate(Verdict)}


def strictest(verdicts: Iterable[Verdict]) -> Verdict:
    """An empty list of checks does not pass."""
    return max(verdicts, key=_STRICTNESS.__getitem__, default=Verdict.DENY)
