"""What each session's user last asked for, and what the agent has read since."""

import secrets
from dataclasses import dataclass, field
from functools import lru_cache

from authz.redact import redact
from authz.text import one_line, shortened
from enforcement.ledger.store import Store, now_us

INTENT_LENGTH = 200
MAX_READS = 200


@dataclass
class Turn:
    id: str = ""
    reads: dict[str, None] = field(default_factory=dict)


class Turns:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._current = lru_cache(maxsize=512)(lambda _session: Turn())

    def begin(self, session: str, turn: str, prompt: str) -> None:
        """A host that gives its turns no ids gets ours."""
        intent = shortened(one_line(" ".join(redact(prompt[: 50 * INTENT_LENGTH]).split())), INTENT_LENGTH)
        self._current(session).reads = {}
        values = session, now_us(), turn or secrets.token_hex(6), intent
        self._store.rows("REPLACE INTO turns VALUES (?, ?, ?, ?)", values)

    def read(self, session: str, turn: str, paths: list[str]) -> None:
        """In memory alone: a call that only reads pays for nothing."""
        current = self._current(session)
        if turn and turn != current.id:
            current.id, current.reads = turn, {}
        if len(current.reads) < MAX_READS:
            current.reads |= dict.fromkeys(paths[:MAX_READS])

    def context(self, session: str, turn: str) -> tuple[str, str, list[str]]:
        """The turn's id, its intent, and the files read in it so far."""
        found = self._store.rows("SELECT turn, intent FROM turns WHERE session = ?", [session])
        own, intent = found[0] if found else ("", "")
        return turn or own, intent, list(self._current(session).reads)
