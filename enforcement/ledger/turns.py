"""What each session's user last asked for, and what the agent has read since."""

import secrets
from dataclasses import dataclass, field
from functools import lru_cache

from authz.clock import now_us
from authz.redact import redact
from authz.text import one_line, shortened
from enforcement.ledger.store import Store

INTENT_LENGTH = 200
MAX_READS = 200


@dataclass
class Turn:
    id: str = ""
    reads: dict[str, None] = field(default_factory=dict)
    begun: tuple[str, str] | None = None
    """The id and the intent that it began with."""


class Turns:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._current = lru_cache(maxsize=512)(lambda _session: Turn())

    def begin(self, session: str, turn: str, prompt: str) -> None:
        """A host that gives its turns no ids gets ours."""
        intent = shortened(one_line(" ".join(redact(prompt[: 50 * INTENT_LENGTH]).split())), INTENT_LENGTH)
        current = self._current(session)
        current.reads, current.begun = {}, (turn or secrets.token_hex(6), intent)
        self._store.rows("REPLACE INTO turns VALUES (?, ?, ?, ?)", [session, now_us(), *current.begun])

    def read(self, session: str, turn: str, paths: list[str]) -> None:
        """In memory alone: a call that only reads pays for nothing."""
        current = self._current(session)
        if turn and turn != current.id:
            current.id, current.reads = turn, {}
        if len(current.reads) < MAX_READS:
            current.reads |= dict.fromkeys(paths[:MAX_READS])

    def context(self, session: str, turn: str) -> tuple[str, str, list[str]]:
        """The turn's id, its intent, and the files read in it so far."""
        current = self._current(session)
        if current.begun is None:
            found = self._store.rows("SELECT turn, intent FROM turns WHERE session = ?", [session])
            current.begun = found[0] if found else ("", "")
        return turn or current.begun[0], current.begun[1], list(current.reads)
