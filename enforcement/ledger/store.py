"""The ledger's database. Copies and the records that name them share it, so one commit covers both."""

import hashlib
import os
import sqlite3
import threading
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from authz.errors import StoreError

# One script for each format version. A released one never changes.
_MIGRATIONS = [
    """
    CREATE TABLE copies (hash TEXT PRIMARY KEY, data BLOB NOT NULL);
    CREATE TABLE roots (root TEXT PRIMARY KEY, used_us INTEGER NOT NULL, policy_version TEXT NOT NULL);
    CREATE TABLE files (root TEXT, path BLOB, hash TEXT, state TEXT NOT NULL, PRIMARY KEY (root, path)) WITHOUT ROWID;
    CREATE TABLE turns (session TEXT PRIMARY KEY, time_us INTEGER NOT NULL, turn TEXT NOT NULL, intent TEXT NOT NULL);
    CREATE TABLE calls (id TEXT PRIMARY KEY, body TEXT NOT NULL);
    CREATE TABLE journal (call TEXT PRIMARY KEY, body TEXT NOT NULL);
    CREATE TABLE records (
        n INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE, time_us INTEGER NOT NULL, kind TEXT NOT NULL,
        workspace TEXT NOT NULL, agent TEXT NOT NULL, session TEXT NOT NULL, turn TEXT NOT NULL, task TEXT NOT NULL,
        decision TEXT NOT NULL, violations INTEGER NOT NULL, digest TEXT NOT NULL, body TEXT NOT NULL
    );
    CREATE INDEX records_decision ON records (decision);
    CREATE INDEX records_kind ON records (kind);
    CREATE TABLE touched (
        record INTEGER REFERENCES records ON DELETE CASCADE, path BLOB, before TEXT, after TEXT,
        forgotten INTEGER NOT NULL DEFAULT 0, PRIMARY KEY (record, path)
    ) WITHOUT ROWID;
    """
]
_PRAGMAS = "auto_vacuum=INCREMENTAL journal_mode=WAL synchronous=NORMAL foreign_keys=ON secure_delete=ON".split()  # noqa: SIM905
_WAL_BYTES = 8 << 20


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


class Store:
    """Opened on first use, so that a damaged ledger holds up no call that only reads."""

    def __init__(self, state: str) -> None:
        self.state, self.path = state, os.path.join(state, "ledger.db")
        self._lock = threading.RLock()
        self._connection: sqlite3.Connection | None = None
        self._inode = 0

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """One inside another joins it. Raises StoreError, and then nothing of it was kept."""
        with self._lock:
            try:
                connection = self._connection = self._connection or self._open()
                if connection.in_transaction:
                    yield connection
                    return
                with connection:
                    connection.execute("BEGIN")
                    yield connection
            except sqlite3.Error as error:
                raise StoreError(f"the ledger `{self.path}` cannot be used: {error}") from None

    def rows(self, query: str, values: Sequence[object] = ()) -> list[Any]:
        with self.transaction() as connection:
            return connection.execute(query, values).fetchall()

    def keep(self, data: bytes) -> str:
        name = digest(data)
        with self.transaction() as connection:
            if not connection.execute("SELECT 1 FROM copies WHERE hash = ?", [name]).fetchone():
                connection.execute("INSERT INTO copies VALUES (?, ?)", [name, zlib.compress(data, 1)])
        return name

    def copy(self, name: str) -> bytes:
        """Raises StoreError if it is missing or is not what was kept."""
        found = self.rows("SELECT data FROM copies WHERE hash = ?", [name])
        try:
            if found and digest(data := zlib.decompress(found[0][0])) == name:
                return data
        except (zlib.error, TypeError):
            pass
        raise StoreError(f"the ledger is damaged: the copy {name[:12]} is {'corrupt' if found else 'missing'}")

    def size(self) -> int:
        pages, free, length = (
            self.rows(f"PRAGMA {name}")[0][0] for name in ("page_count", "freelist_count", "page_size")
        )
        return int((pages - free) * length)

    def flush(self) -> None:
        """Give free pages back, and make what is committed outlast a power cut."""
        with self._lock:
            with self.transaction() as connection:
                pass
            try:
                connection.executescript("PRAGMA incremental_vacuum; PRAGMA wal_checkpoint(TRUNCATE);")
            except sqlite3.Error as error:
                raise StoreError(f"the ledger `{self.path}` cannot be written: {error}") from None

    def replaced(self) -> bool:
        """SQLite would go on writing to a file that no longer has a name."""
        return bool(self._connection) and not (os.path.exists(self.path) and os.stat(self.path).st_ino == self._inode)

    def close(self) -> None:
        with self._lock:
            if self._connection:
                self._connection.close()
            self._connection = None

    def _open(self) -> sqlite3.Connection:
        connection = sqlite3.connect(self.path, timeout=2, isolation_level=None, check_same_thread=False)
        connection.text_factory = lambda data: data.decode(errors="replace")
        (version,) = connection.execute("PRAGMA user_version").fetchone()
        if version > len(_MIGRATIONS):
            raise StoreError(f"the ledger `{self.path}` has format {version}, from a newer Cedargate: upgrade")
        for pragma in (*_PRAGMAS, f"journal_size_limit={_WAL_BYTES}"):
            connection.execute(f"PRAGMA {pragma}")
        for number, script in enumerate(_MIGRATIONS[version:], version + 1):
            connection.executescript(f"BEGIN; {script}; PRAGMA user_version={number}; COMMIT;")
        self._inode = os.stat(self.path).st_ino
        return connection
