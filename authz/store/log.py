"""Writing the decision log."""

import itertools
import os
import secrets
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Protocol

from sqlalchemy import Connection, Table, insert, select, update

from authz import clock
from authz.clock import now_us
from authz.store import bodies, chain
from authz.store.chain import Body, Link, Signer
from authz.store.database import Database
from authz.store.tables import approvals, checkpoints, records
from authz.text import timestamp

RECORD_VERSION = 1

_SCATTER = 40503
"""Odd, and 2**16 over the golden ratio."""

_serial = itertools.count(secrets.randbits(32))


def new_id() -> str:
    """Each 256 share their first four digits, so that the index of ids grows in one place and not on a page for each.

    The next four differ for each of those, and lie far apart, so that a mistyped id does not find a neighbour.
    """
    serial = next(_serial)
    return f"{serial >> 8 & 0xFFFF:04x}{serial * _SCATTER & 0xFFFF:04x}{os.urandom(4).hex()}"


class Entry:
    """One transaction: the records, and whatever else must be committed with them or not at all."""

    def __init__(self, connection: Connection, machine: str, head: Link) -> None:
        self.connection, self.head = connection, head
        self.rows: list[dict[str, object]] = []
        self.then: list[Callable[[], None]] = []
        """Run once it is committed, and before the next entry starts."""

        self._machine, self.now_us = machine, now_us()
        self._time = timestamp(self.now_us)

    def append(self, kind: str, fields: Body, record_id: str = "") -> None:
        body = {"version": RECORD_VERSION, "id": record_id or new_id(), "kind": kind, "time": self._time, **fields}
        row, text, salt, seq = chain.columns(body), bodies.encoded(body), os.urandom(16).hex(), self.head.seq + 1
        digest = chain.digest(chain.preface(salt, row), text)
        self.head = head = Link(seq, chain.link_hash(self._machine, seq, self.head.hash, digest))
        row.update(machine=self._machine, seq=seq, hash=head.hash, salt=salt, digest=digest, body=text)
        self.rows.append(row)


class Journal(Protocol):
    """A machine's log, or the hub's own."""

    database: Database

    def entry(self) -> AbstractContextManager[Entry]: ...


def last_link(connection: Connection, machine: str, table: Table = records) -> Link:
    newest = select(table.c.seq, table.c.hash).where(table.c.machine == machine).order_by(table.c.seq.desc())
    return Link(*connection.execute(newest.limit(1)).first() or ())


def _shorten(entry: Entry, lost_us: int) -> None:
    """A clock that is set back must neither lengthen an approval nor revive one."""
    expiry = approvals.c.expires_us
    entry.connection.execute(update(approvals).where(expiry > entry.now_us).values(expires_us=expiry - lost_us))
    entry.append("clock-set-back", {"summary": f"by {lost_us / 1e6:,.0f} s"})


class Log:
    def __init__(self, database: Database, signer: Signer) -> None:
        self.database, self.signer = database, signer
        self.delivered: int | None = None
        """On an enrolled machine, the last record that the hub is known to have. No later one is pruned."""

        self._insert = database.inserter(records)
        self._order, self._signing = threading.Lock(), threading.Lock()
        with database.read() as connection:
            written, signed = (last_link(connection, signer.machine, table) for table in (records, checkpoints))
            newest_us = connection.scalar(select(records.c.time_us).order_by(records.c.n.desc()).limit(1))
        self.known_us: int = newest_us or now_us()
        """The time of the last record from before this start."""

        self.when_set_back: list[Callable[[Entry, int], None]] = [_shorten]
        """Each brings some expiries forward by the microseconds that the clock has lost."""

        self._offset_us = self.known_us - clock.uptime_us()
        anchor = signer.anchor()
        self._signed = max(signed.seq, anchor.seq if anchor else 0)
        # Going on from the furthest link known leaves a cut tail as a gap, where new records would have hidden it.
        self.head = max(written, signed, Link(anchor.seq, anchor.hash) if anchor else Link())
        if not anchor and self.head.seq:
            with self.entry() as entry:
                entry.append("anchor-lost", {})
        elif not anchor:
            signer.set_anchor(signer.sign(self.head))

    @contextmanager
    def entry(self) -> Iterator[Entry]:
        """Committed when the block ends.

        Raises:
            StoreError: nothing of it was kept.

        """
        ordered = False
        try:
            with self.database.write() as connection:
                # Held past the commit, so that the next entry starts from this one's head.
                ordered = self._order.acquire()
                entry = Entry(connection, self.signer.machine, self.head)
                lost_us, offset_us = clock.set_back(self._offset_us)
                for shorten in self.when_set_back if lost_us else ():
                    shorten(entry, lost_us)
                yield entry
                if entry.rows:
                    self._insert(entry.rows)
            self.head, self._offset_us = entry.head, offset_us
            for step in entry.then:
                step()
        finally:
            if ordered:
                self._order.release()

    def checkpoint(self) -> None:
        """Sign the head, if it has moved."""
        with self._signing:
            head = self.head
            if head.seq <= self._signed:
                return
            signed = self.signer.sign(head)
            with self.database.write() as connection:
                connection.execute(insert(checkpoints), signed._asdict())
            self._signed = head.seq
            self.database.flush()
            self.signer.set_anchor(signed)
