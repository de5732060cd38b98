"""What every replica has: the store, the keys, and the hub's own chain of governance events."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import Connection, delete, insert, select

from authz.errors import InputError
from authz.files import secret
from authz.hub.bundles import Bundle
from authz.hub.certificates import HUB, PEM, Authority
from authz.places import Places
from authz.store.database import Database
from authz.store.hub_tables import bundles, hub_settings
from authz.store.log import Entry, last_link
from authz.store.tables import checkpoints, records


def setting(connection: Connection, name: str) -> str | None:
    value: str | None = connection.scalar(select(hub_settings.c.value).where(hub_settings.c.name == name))
    return value


def set_setting(connection: Connection, name: str, value: str) -> None:
    connection.execute(delete(hub_settings).where(hub_settings.c.name == name))
    connection.execute(insert(hub_settings), {"name": name, "value": value})


class Hub:
    def __init__(self, places: Places, database: Database, address: str) -> None:
        """`address` is the one that members dial. Raises InputError without the key that the database was made with."""
        self.places, self.database, self.address = places, database, address
        self.insert_records = database.inserter(records)
        with database.write() as connection:
            known, path = setting(connection, "certificate"), places.key(HUB)
            if known and not os.path.exists(path):
                raise InputError(f"the database belongs to a hub, and `{path}` is missing: copy it from a replica")
            self.authority = Authority(secret(path), known)
            self.certificate = self.authority.certificate.public_bytes(PEM)
            set_setting(connection, "certificate", self.certificate.decode())
            if not known:
                # So that a machine can tell "nothing is published" from a bundle that was taken out of its copy.
                self.keep(connection, Bundle(version=0, group="", origin="", files={}))

    def keep(self, connection: Connection, bundle: Bundle) -> None:
        text, signature = bundle.signed(self.authority.bundle_key)
        row = {"version": bundle.version, "group": bundle.group, "text": text, "signature": signature}
        connection.execute(insert(bundles), row)

    @contextmanager
    def entry(self) -> Iterator[Entry]:
        """As `Log.entry`. Any replica may have written last, so the head is read under the lock, and signed at once."""
        with self.database.write() as connection:
            entry = Entry(connection, HUB, last_link(connection, HUB))
            yield entry
            self.commit(entry)

    def commit(self, entry: Entry) -> None:
        if entry.rows:
            self.insert_records(entry.rows)
            entry.connection.execute(insert(checkpoints), self.authority.log_key.sign(entry.head)._asdict())
