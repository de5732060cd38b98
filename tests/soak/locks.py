"""Agents contend for write locks. One holds a lock from being told so until it first asks to release it."""

import time

CLOCK_CACHE_S = 3


class Locks:
    name = "a lock"

    def __init__(self, evidence):
        self._evidence = evidence
        self._held, self._releasing = {}, {}

    def turn(self, agent, name):
        """Take the lock, or give it up."""
        with self._evidence.lock:
            if held := self._held.pop((name, agent.name), None):
                self._releasing[agent.name] = held[0]
        if lock := self._releasing.get(agent.name):
            # It takes none until this is settled, or a release that comes late could end that one.
            if agent.request("lock.release", lock=lock):
                del self._releasing[agent.name]
            return
        began = time.monotonic()
        if lock := agent.request("lock.acquire", kind="resource", name=name, seconds=86_400):
            self._taken(agent.name, name, lock["id"], began)

    def _taken(self, holder, name, lock, began):
        evidence = self._evidence
        with evidence.lock:
            for (other_name, other), (_, since) in self._held.items():
                # A clock that is set forward ends a lock early.
                if other_name == name and since > evidence.set_forward + CLOCK_CACHE_S:
                    evidence.wrong.append(f"{holder} and {other} were both told that they hold {name}")
            self._held[name, holder] = lock, began
            evidence.served[self.name] = began
            evidence.counts["locked"] += 1
