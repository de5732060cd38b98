"""A human grants and revokes leases, each on a directory of its own. Every write that passes is held against them."""

import math
import random
import time
from dataclasses import dataclass, field

STANDING = 6


@dataclass
class Terms:
    """Noted before the grant is sent, as one whose answer is lost may still stand."""

    directory: str
    holder: str
    uses: int | None
    revoked: float = math.inf
    """When the human was told so."""

    calls: list[str] = field(default_factory=list)


class Leases:
    name = "a leased write"

    def __init__(self, office, evidence):
        self._office, self._evidence, self._chance = office, evidence, random.Random(0)
        self._granted, self._standing = [], {}

    def work(self, stopping):
        while not stopping.is_set():
            self._grant()
            if len(self._standing) > STANDING:
                self._revoke(self._chance.choice(list(self._standing)))
            stopping.wait(1)

    def _grant(self):
        holder, uses = self._chance.choice(["*", "python", "python", "claude"]), self._chance.choice([None, 1, 2, 4])
        self._granted.append(terms := Terms(f"leased/{len(self._granted)}", holder, uses))
        (self._office.machine.workspace / terms.directory).mkdir(parents=True)
        wanted = {"write": [f"{terms.directory}/**"], "to": holder, "uses": uses, "seconds": 86_400}
        if lease := self._office.human("lease.grant", **wanted):
            self._standing[lease["id"]] = terms

    def _revoke(self, lease):
        if self._office.human("lease.revoke", lease=lease):
            self._standing.pop(lease).revoked = time.monotonic()
            self._evidence.count("revoked")

    def choose(self, chance):
        """One of the latest, be it fresh, used up, revoked or another's. Or a directory that is never leased."""
        return chance.choice([*self._granted[-2 * STANDING :], *self._granted[-2:], Terms("src", "nobody", None)])

    def passed(self, terms, call, host, began):
        wrong = self._evidence.wrong
        with self._evidence.lock:
            terms.calls.append(call)
            self._evidence.served[self.name] = began
            self._evidence.counts["used up"] += len(terms.calls) == terms.uses
            if terms.holder not in {"*", host}:
                wrong.append(f"{call}: wrote in {terms.directory}/ without a lease")
            if began > terms.revoked:
                wrong.append(f"{call}: wrote in {terms.directory}/ after its lease was revoked")
            if terms.uses and len(terms.calls) == terms.uses + 1:
                wrong.append(f"a lease with {terms.uses} uses let through {terms.calls}")
