"""Who stands in whose way. A lease on files counts as a write lock on them."""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from authz.work import scopes
from authz.work.models import Lease, Lock

_COMPATIBLE = {("read", "read"), ("read", "intent"), ("intent", "read")}


class Hold(NamedTuple):
    id: str
    holder: str
    kind: str
    names: tuple[str, ...]
    mode: str

    @classmethod
    def of(cls, fact: Lease | Lock) -> "Hold":
        if isinstance(fact, Lease):
            return cls(fact.id, fact.holder, "file", fact.write, "write")
        return cls(fact.id, fact.holder, fact.kind, (fact.name,), fact.mode)

    def __str__(self) -> str:
        return f"{self.holder} holds {self.kind} {', '.join(self.names)} ({self.mode}, {self.id})"


def touching(wanted: Hold, held: Iterable[Hold], own: Collection[str] = ()) -> list[Hold]:
    """What others hold of the same things. `own` are further holders that the one who wants it counts as."""
    others = (hold for hold in held if hold.kind == wanted.kind and hold.holder not in {wanted.holder, *own})
    if wanted.kind == "file":
        return [hold for hold in others if scopes.overlap(wanted.names, hold.names)]
    return [hold for hold in others if hold.names == wanted.names]


def blocking(wanted: Hold, held: Iterable[Hold], own: Collection[str] = ()) -> list[Hold]:
    modes = ((hold, (wanted.mode, hold.mode)) for hold in touching(wanted, held, own))
    return [hold for hold, pair in modes if "advisory" not in pair and pair not in _COMPATIBLE]


def cycle(wanted: Hold, waits: Sequence[Hold], held: Sequence[Hold]) -> list[str]:
    """The holders who would wait for each other for ever, from the one who wants and back to it. Empty if none."""
    pending, seen = [([wanted.holder], wanted)], {wanted.holder}
    while pending:
        path, wait = pending.pop()
        for holder in {hold.holder for hold in blocking(wait, held)}:
            if holder == wanted.holder:
                return [*path, holder]
            if holder not in seen:
                seen.add(holder)
                pending += [([*path, holder], further) for further in waits if further.holder == holder]
    return []
