"""Protected files that the sandbox was told to let a command change, which the call itself did not name."""

import time
from collections import deque
from collections.abc import Iterable

from authz.facts import git

KEPT = 256
LIFETIME_S = 3600


class Excuses:
    """Kept in memory: after a restart, such a change is at worst reported as a boundary violation."""

    def __init__(self) -> None:
        self._given: deque[tuple[str, frozenset[str], float]] = deque(maxlen=KEPT)

    def add(self, token: str, trees: Iterable[str]) -> None:
        self._given.append((token, frozenset(trees), time.monotonic() + LIFETIME_S))

    def cover(self, token: str, path: str) -> bool:
        now = time.monotonic()
        live = [trees for holder, trees, end in list(self._given) if holder == token and now < end]
        return any(not trees.isdisjoint(git.ancestors(path)) for trees in live)
