"""The fleet's ledger. Machines send its records inside their logs, and keep the copies of files to themselves."""

import hashlib
import json
import os
from collections.abc import Callable, Iterable, Iterator

from authz.errors import InputError
from authz.nesting import within
from authz.store import search
from authz.store.chain import Body
from authz.store.database import Database
from authz.store.tables import records
from authz.v1.admin_pb2 import RecordFilter
from authz.v1.ledger_pb2 import ChangeFilter

_PAGE = 200


def distinct(found: Iterable[Body]) -> Iterator[Body]:
    """A machine that starts a new log sends its ledger again. Both chains keep their copy, and it is one change."""
    seen = set()
    for record in found:
        content = record.get("change") if record["kind"] == "change" else [record["machine"], record["seq"]]
        if (key := hashlib.sha256(json.dumps([record["id"], content]).encode()).digest()) not in seen:
            seen.add(key)
            yield record


def find(
    database: Database, wanted: ChangeFilter, name_of: Callable[[str], str], named: Callable[[str], Body]
) -> Iterator[Body]:
    """As they arrived, newest first. `name_of` gives a machine's name, and `named` the record of an id."""
    for record in distinct(_candidates(database, wanted, named)):
        try:
            change = record["change"] | {"machine_name": name_of(record["machine"])}
            if _fits(change, wanted):
                yield change | {"undone_by": None, "diff": "", "undo": f"on {change['machine_name']}: {change['undo']}"}
        except (KeyError, TypeError, AttributeError):
            yield {"id": record["id"], "damaged": True}


def _candidates(database: Database, wanted: ChangeFilter, named: Callable[[str], Body]) -> Iterator[Body]:
    if wanted.id:
        if (record := named(wanted.id))["kind"] != "change":
            raise InputError(f"the ledger has no record `{wanted.id}`")
        yield record
        return
    if wanted.decision:
        with database.read() as connection:
            found = search.where(connection, records.c.call == wanted.decision, records.c.kind == "change")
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
