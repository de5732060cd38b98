"""Opening, migrating and transacting."""

import os
import sqlite3
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from operator import itemgetter
from typing import Any

from sqlalchemy import (
    URL,
    Column,
    Connection,
    PoolProxiedConnection,
    Select,
    Table,
    create_engine,
    event,
    insert,
    inspect,
)
from sqlalchemy.exc import SQLAlchemyError

from authz.errors import StoreError
from authz.store.tables import REVISION

BUSY_S = 3

# A replica that hangs, or is cut off, loses the write lock. A commit is on disk whatever the server's default.
_POSTGRESQL = {
    "connect_timeout": BUSY_S,
    "client_encoding": "utf8",
    "tcp_user_timeout": 15_000,
    "options": f"-c lock_timeout={BUSY_S}s -c idle_in_transaction_session_timeout=20s -c synchronous_commit=on"
    " -c jit=off",
}


class Database:
    """One writer at a time, and any number of readers. On PostgreSQL that holds across processes."""

    def __init__(self, url: URL) -> None:
        self._file = url.database if url.get_backend_name() == "sqlite" else None
        self.name = self._file or url.difference_update_query(["password"]).render_as_string()
        self._lock = threading.Lock()
        if self._file:
            # Each length of an `IN` list is a statement of its own, and a large one.
            options = {"timeout": BUSY_S, "check_same_thread": False, "cached_statements": 24}
            self._engine = create_engine(url, connect_args=options)
            event.listen(self._engine, "connect", _configure_sqlite)
        else:
            self._engine = create_engine(url, connect_args=_POSTGRESQL, pool_pre_ping=True, max_overflow=20)
        with self._reporting("opened"):
            self._writer = self._engine.connect()
            self._inode = self._identity()
        with self.write() as connection:
            if not self._file and (encoding := connection.exec_driver_sql("SHOW server_encoding").scalar()) != "UTF8":
                raise StoreError(
                    f"`{self.name}` has the encoding {encoding}: make it with `createdb -E UTF8 -T template0`"
                )
            self._migrate(connection)

    @classmethod
    def local(cls, state: str) -> "Database":
        return cls(URL.create("sqlite", database=os.path.join(state, "cedargate.db")))

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """A transaction, committed when the block ends.

        Raises:
            StoreError: nothing of it was kept.

        """
        if not self._lock.acquire(timeout=BUSY_S):
            raise StoreError(f"`{self.name}` cannot be written: it is busy")
        try:
            if self.replaced():
                raise StoreError(f"`{self.name}` cannot be written: it was removed or replaced")
            with self._reporting("written"):
                if not self._file:
                    # From the pool, which replaces a connection that the server has dropped.
                    self._writer.close()
                    self._writer = self._engine.connect()
                try:
                    if not self._file:
                        self._writer.exec_driver_sql("SELECT pg_advisory_xact_lock(1)")
                    yield self._writer
                    self._transactor().commit()
                except BaseException:
                    # After a commit that failed, SQLAlchemy is in no transaction, and yet refuses all but this.
                    self._writer.rollback()
                    self._writer.connection.rollback()
                    raise
        finally:
            self._lock.release()

    @contextmanager
    def read(self) -> Iterator[Connection]:
        with self._reporting("read"), self._engine.connect() as connection:
            yield connection

    def batches(self, query: Select[*tuple[Any, ...]], position: Column[int], size: int) -> Iterator[Sequence[Any]]:
        """All of a query whose first column is `position`. No read stays open, as that would hold up `flush`."""
        rest = query = query.order_by(position).limit(size)
        while True:
            with self.read() as connection:
                rows = connection.execute(rest).all()
            if rows:
                yield rows
            if len(rows) < size:
                return
            rest = query.where(position > rows[-1][0])

    def inserter(self, table: Table) -> Callable[[Sequence[Mapping[str, object]]], None]:
        """Inserts rows inside `write`, through the driver: SQLAlchemy's own path would take a tenth of a call."""
        columns = [column.name for column in table.columns if column is not table.autoincrement_column]
        if not self._file:
            return lambda rows: self._copy(table, columns, rows)
        compiled = insert(table).inline().compile(self._engine, column_keys=columns)
        statement, shape = str(compiled), itemgetter(*compiled.positiontup or ())
        return lambda rows: self._writer.connection.cursor().executemany(statement, [shape(row) for row in rows])

    def finder(self, query: Select[*tuple[Any, ...]]) -> Callable[..., Sequence[Any] | None]:
        """Gives the first row of a query inside `write`, through the driver for the same reason."""
        compiled = query.compile(self._engine)
        statement, fixed = str(compiled), compiled.params
        shape = itemgetter(*compiled.positiontup) if compiled.positiontup else dict

        def find(**given: object) -> Sequence[Any] | None:
            cursor = self._writer.connection.cursor()
            cursor.execute(statement, shape(fixed | given))
            return next(iter(cursor.fetchall()), None)

        return find

    def replaced(self) -> bool:
        """SQLite would go on writing to a file that no longer has a name."""
        return self._identity() != self._inode

    def flush(self, *, erasing: bool = False) -> None:
        """Make what is committed outlast a power cut. With `erasing`, also wipe what was overwritten from the WAL."""
        if self._file:
            with self.read() as connection:
                connection.exec_driver_sql(f"PRAGMA wal_checkpoint({'TRUNCATE' if erasing else 'PASSIVE'})")

    def close(self) -> None:
        with self._lock:
            self._writer.close()
            self._engine.dispose()

    def _copy(self, table: Table, columns: list[str], rows: Sequence[Mapping[str, object]]) -> None:
        with self._writer.connection.cursor().copy(f"COPY {table.name} ({', '.join(columns)}) FROM STDIN") as copy:
            for values in map(itemgetter(*columns), rows):
                copy.write_row(values)

    def _transactor(self) -> Connection | PoolProxiedConnection:
        """SQLAlchemy knows of no transaction if only an `inserter` has written."""
        return self._writer if self._writer.in_transaction() else self._writer.connection

    def _identity(self) -> int | None:
        try:
            return os.stat(self._file).st_ino if self._file else None
        except OSError:
            return None

    @contextmanager
    def _reporting(self, verb: str) -> Iterator[None]:
        try:
            yield
        except (SQLAlchemyError, self._engine.dialect.loaded_dbapi.Error) as error:
            # The driver's own error, because SQLAlchemy's quotes the statement's values.
            raise StoreError(f"`{self.name}` cannot be {verb}: {getattr(error, 'orig', error)}") from None

    def _migrate(self, connection: Connection) -> None:
        found = None
        if inspect(connection).has_table("alembic_version"):
            found = connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar()
        if found == REVISION:
            return
        from alembic import command, config, util

        if self._file:
            # The driver opens no transaction for DDL, and half a migration would never open again.
            connection.exec_driver_sql("BEGIN IMMEDIATE")
        settings = config.Config(attributes={"connection": connection})
        settings.set_main_option("script_location", "authz.store:migrations")
        try:
            command.upgrade(settings, "head")
        except util.CommandError:
            raise StoreError(f"`{self.name}` has format {found}, from a newer Cedargate: upgrade") from None


def _configure_sqlite(connection: sqlite3.Connection, _record: object) -> None:
    connection.text_factory = lambda data: data.decode(errors="replace")
    connection.execute("PRAGMA journal_mode=WAL")
    connection.execute("PRAGMA synchronous=NORMAL")
    connection.execute("PRAGMA cache_size=-512")  # KiB for each connection; the kernel has the pages too
    connection.execute("PRAGMA secure_delete=ON")
