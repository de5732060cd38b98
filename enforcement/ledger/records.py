"""Writing and finding the ledger's records. docs/ledger.md has their format."""

import json
import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from authz.clock import now_us
from authz.errors import InputError
from authz.text import encodable, timestamp
from authz.v1.ledger_pb2 import ChangeFilter
from enforcement.ledger import states
from enforcement.ledger.calls import OpenCall, Seen
from enforcement.ledger.states import State
from enforcement.ledger.store import Store, digest

Record = dict[str, Any]

VERSION = 1
_PAGE = 200


def shown(path: str, root: str) -> str:
    return path.removeprefix(root + "/")


def absolute(record: Record, name: str) -> str:
    return os.path.join(record["root"], name)


def sides(entry: Record) -> tuple[State | None, State | None]:
    """A path's states before and after."""
    before, after = (
        side and State(side["kind"], int(side["mode"], 8), side.get("hash", ""))
        for side in (entry["before"], entry["after"])
    )
    return before, after


def _side(state: State | None) -> Record | None:
    return state and {"kind": state.kind, "mode": f"{state.mode:o}"} | ({"hash": state.hash} if state.hash else {})


def _entry(seen: Seen) -> Record:
    before, after = seen.before, seen.after
    if before and after:
        change = "mode" if states.same(before._replace(mode=after.mode), after) else "edited"
    else:
        change = "created" if after else "deleted"
    why = next((state.uncopied for state in (before, after) if state and state.uncopied), "")
    entry = {"change": change, "before": _side(before), "after": _side(after), "restorable": not why}
    return (
        entry | ({"why": why} if why else {}) | ({"shared_with": sorted(seen.shared_with)} if seen.shared_with else {})
    )


def _renames(seen: Mapping[str, Seen]) -> dict[str, str]:
    """For each file that appeared, the one path that it left: by the file's identity, or else by its bytes."""
    sources: dict[str, list[str]] = {}
    for path, change in seen.items():
        if change.before and change.before.hash and not change.after:
            for key in (change.before.mark, change.before.hash):
                sources.setdefault(key, []).append(path)
    found: dict[str, str] = {}
    taken = set()
    for field in ("mark", "hash"):
        for path, change in seen.items():
            named = sources.get(getattr(change.after, field), []) if change.after and not change.before else []
            if len(named) == 1 and path not in found and named[0] not in taken and change.after and change.after.hash:
                found[path] = named[0]
                taken.add(named[0])
    return found


def summary(paths: Mapping[str, Record]) -> str:
    sources = {entry["from"] for entry in paths.values() if "from" in entry}
    listed = {name: entry for name, entry in paths.items() if name not in sources}
    files = {
        name: entry for name, entry in listed.items() if (entry["after"] or entry["before"])["kind"] != "directory"
    }
    listed = {name: entry for name, entry in files.items() if entry["restorable"] or entry["before"]} or files or listed
    if len(listed) > 3:
        counts = Counter(entry["change"] for entry in listed.values())
        return ", ".join(f"{_verb(change)} {count} path{'s' * (count > 1)}" for change, count in counts.items())
    return ", ".join(
        f"{_verb(e['change'])} {e['from'] + ' to ' if 'from' in e else ''}{name}" for name, e in listed.items()
    )


def _verb(change: str) -> str:
    return "changed the mode of" if change == "mode" else change


def write(store: Store, call: OpenCall, outcome: str, violations: list[Record]) -> Record:
    time_us = now_us()
    paths = {shown(path, call.root): _entry(seen) for path, seen in sorted(call.seen.items())}
    for path, source in _renames(call.seen).items():
        paths[shown(path, call.root)] |= {"change": "renamed", "from": shown(source, call.root)}
    actor = call.actor
    record = {
        "version": VERSION,
        "id": call.id,
        "kind": "change" if call.undoes is None else "rollback",
        "time": timestamp(time_us),
        "actor": {"kind": "human" if actor.user else "agent"}
        | actor.model_dump(exclude={"session"}, exclude_defaults=True),
        "session": actor.session,
        **call.model_dump(include={"turn", "task", "tool", "decision", "intent", "derived_from", "notes", "root"}),
        "workspace": call.project,
        "outcome": outcome,
        "summary": summary(paths),
        "paths": paths,
        "violations": violations,
        "undoes": call.undoes or [],
        "undo": f"cedargate ledger rollback {call.id}",
    }
    body = json.dumps(record)
    agent = "".join(f"\n{name}\n" for name in vars(actor).values() if name)
    columns = call.id, time_us, record["kind"], call.project, agent, actor.session, call.turn, call.task, call.decision
    with store.transaction() as connection:
        values = *columns, len(violations), digest(body.encode()), body
        number = connection.execute("INSERT INTO records VALUES (NULL, ?,?,?,?,?,?,?,?,?,?,?,?)", values).lastrowid
        connection.executemany(
            "INSERT INTO touched VALUES (?, ?, ?, ?, 0)",
            [
                (number, os.fsencode(p), s.before and s.before.hash, s.after and s.after.hash)
                for p, s in call.seen.items()
            ],
        )
    return record


def find(store: Store, wanted: ChangeFilter) -> Iterator[Record]:
    """Newest first. A record that is not as it was written has only `id` and `damaged`.

    Raises:
        InputError: an id was given, and not exactly one record has it.

    """
    below = wanted.path.rstrip(b"/")
    given: list[tuple[object, str, list[object]]] = [
        (wanted.id, "id GLOB ?", [_identified(store, wanted.id)] if wanted.id else []),
        *(
            (getattr(wanted, name), f"{name} = ?", [getattr(wanted, name)])
            for name in ("workspace", "session", "turn", "task", "decision")
        ),
        (wanted.agent, "instr(agent, ?)", [f"\n{wanted.agent}\n"]),
        (wanted.since_us, "time_us >= ?", [wanted.since_us]),
        (wanted.until_us, "time_us < ?", [wanted.until_us]),
        (wanted.violations, "violations > 0", []),
        (
            wanted.path,
            "EXISTS (SELECT 1 FROM touched WHERE record = n AND (path = ? OR path > ? AND path < ?))",
            [below, below + b"/", below + b"0"],
        ),
    ]
    conditions = "".join(f" AND {condition}" for present, condition, _ in given if present)
    values = [value for present, _, listed in given if present for value in listed]
    query = f"SELECT n, id, digest, body FROM records WHERE n < ? {conditions} ORDER BY n DESC LIMIT {_PAGE}"  # noqa: S608
    position, undone = 1 << 62, _undone(store)
    while rows := store.rows(query, [position, *values]):
        for position, record_id, written, body in rows:
            record = _parsed(record_id, written, body)
            for (path,) in store.rows("SELECT path FROM touched WHERE record = ? AND forgotten", [position]):
                if "paths" in record:
                    record["paths"][shown(os.fsdecode(path), record["root"])] |= {
                        "restorable": False,
                        "why": states.SECRET,
                    }
            yield record | {"undone_by": undone.get(record_id)}


def after(store: Store, position: int) -> list[tuple[int, Record]]:
    """The next few, oldest first, each with its position."""
    query = "SELECT n, id, digest, body FROM records WHERE n > ? ORDER BY n LIMIT ?"
    rows = store.rows(query, [position, _PAGE]) if os.path.exists(store.path) else []
    return [(row[0], _parsed(*row[1:])) for row in rows]


def _identified(store: Store, prefix: str) -> str:
    valid = re.fullmatch(r"[0-9a-f]+", prefix)
    found = store.rows("SELECT id FROM records WHERE id GLOB ? LIMIT 2", [f"{prefix}*"]) if valid else []
    if len(found) != 1:
        raise InputError(
            f"several ids start with `{prefix}`" if found else f"the ledger has no record `{encodable(prefix)}`"
        )
    return str(found[0][0])


def _parsed(record_id: str, written: str, body: object) -> Record:
    if isinstance(body, str) and digest(body.encode()) == written:
        return dict(json.loads(body))
    return {"id": record_id, "damaged": True}


def _undone(store: Store) -> dict[str, str]:
    """For each record, the rollback that undid it and has not been undone itself."""
    undone: dict[str, str] = {}
    for row in store.rows("SELECT id, digest, body FROM records WHERE kind = 'rollback' ORDER BY n DESC"):
        if row[0] not in undone:
            undone = dict.fromkeys(_parsed(*row).get("undoes", ()), row[0]) | undone
    return undone
