"""The fleet's ledger. Machines send its records inside their logs, and keep the copies of files to themselves."""

import os
from collections.abc import Callable, Iterator

from sqlalchemy import select

from authz.errors import InputError
from authz.policy.globs import within
from authz.store import search
from authz.store.chain import Body
from authz.store.database import Database
from authz.store.tables import records
from authz.v1.admin_pb2 import RecordFilter
from authz.v1.ledger_pb2 import ChangeFilter

_PAGE = 200


def find(database: Database, wanted: ChangeFilter, name_of: Callable[[str], str]) -> Iterator[Body]:
    """As they arrived, newest first. `name_of` gives a machine's name."""
    for record in _candidates(database, wanted):
        try:
            change = record["change"] | {"machine_name": name_of(record["machine"])}
            if _fits(change, wanted):
                yield change | {"undone_by": None, "diff": "", "undo": f"on {change['machine_name']}: {change['undo']}"}
        except (KeyError, TypeError, AttributeError):
            yield {"id": record["id"], "damaged": True}


def _candidates(database: Database, wanted: ChangeFilter) -> Iterator[Body]:
    if wanted.id or wanted.decision:
        about = select(records.c.id).where(records.c.call == wanted.decision, records.c.kind == "change")
        with database.read() as connection:
            ids = [wanted.id] if wanted.id else connection.scalars(about).all()
            found = [search.by_id(connection, one) for one in ids]
        if any(record["kind"] != "change" for record in found):
            raise InputError(f"the ledger has no record `{wanted.id}`")
        yield from found
        return
    indexed = {name: getattr(wanted, name) for name in ("session", "workspace", "since_us", "until_us")}
    before = 0
    while True:
        found, before, _ = search.page(database, RecordFilter(changes=True, **indexed), _PAGE, before)
        yield from found
        if not before:
            return


def _fits(change: Body, wanted: ChangeFilter) -> bool:
    below = os.fsdecode(wanted.path)
    return all(
        [
            wanted.turn in {"", change["turn"]},
            wanted.task in {"", change["task"]},
            wanted.agent in {"", change["session"], *change["actor"].values()},
            change["violations"] or not wanted.violations,
            not below or any(within(os.path.join(change["root"], name), below) for name in change["paths"]),
        ]
    )
