"""Calls that were denied because the log could not be written. Once it can be, one record tells of them."""

import threading

from authz.clock import now_us
from authz.store.log import Journal
from authz.text import timestamp


class Gaps:
    def __init__(self, log: Journal) -> None:
        self._log, self._lock = log, threading.Lock()
        self._calls = self._since_us = 0

    def add(self, calls: int) -> None:
        with self._lock:
            self._since_us = self._since_us if self._calls else now_us()
            self._calls += calls

    def record(self) -> None:
        """From one thread only. Raises StoreError while the log still cannot be written."""
        if calls := self._calls:
            since = timestamp(self._since_us)
            with self._log.entry() as entry:
                entry.append("not-logged", {"calls": calls, "summary": f"calls denied since {since}: {calls:,}"})
            with self._lock:
                self._calls -= calls
