"""Working out a rollback. Nothing here changes the workspace."""

import json
import os
from dataclasses import dataclass, field

from enforcement.ledger import diffs, merging, records, states
from enforcement.ledger.closing import UNCONFIRMED
from enforcement.ledger.records import Record
from enforcement.ledger.states import Copier, State
from enforcement.ledger.store import digest

Step = tuple[str, State | None, State | None]
"""A path, what is there now, and what is to be."""

_NEW_DIRECTORY = State("directory", 0o755)


@dataclass
class Plan:
    """Undoes `changes`, which come newest first, on top of what is on disk now."""

    copier: Copier
    changes: list[Record]
    include_uncertain: bool
    skipped: list[Record] = field(default_factory=list)
    conflicts: list[Record] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.root = self.changes[0]["root"]
        paths = {records.absolute(record, name) for record in self.changes for name in record["paths"]}
        self._now = self.copier.copied({path: states.look(path) for path in paths})
        self._wanted = dict(self._now)
        for record in self.changes:
            self._undo_record(record)
        self._keep_directories_in_use()
        self._make_parents()
        self.steps: list[Step] = [
            (path, self._now[path], state)
            for path, state in sorted(self._wanted.items())
            if not states.same(self._now[path], state)
        ]

    @property
    def digest(self) -> str:
        return digest(
            json.dumps([[path, *(side and side[:3] for side in sides)] for path, *sides in self.steps]).encode()
        )

    def shown(self, *, diff: bool) -> Record:
        steps = [(records.shown(path, self.root), now, wanted) for path, now, wanted in self.steps]
        return {
            "version": 1,
            "root": self.root,
            "records": [
                {key: record[key] for key in ("id", "time", "summary", "intent", "notes")} for record in self.changes
            ],
            "steps": [{"path": name, "action": "restore" if wanted else "remove"} for name, _, wanted in steps],
            "diff": diffs.joined(self.copier.store, steps) if diff else "",
            "skipped": self.skipped,
            "conflicts": self.conflicts,
            "digest": self.digest,
        }

    def _undo_record(self, record: Record) -> None:
        paths = record["paths"].items()
        gone = (name for name, e in paths if not (e["restorable"] or e["after"]) and e["before"]["kind"] == "file")
        lost = next(gone, "")
        doubts = {name: why for name, entry in paths if (why := self._obstacle(record, entry, lost))}
        # What is not in the store could not be brought back, so it is never replaced.
        for name in record["paths"].keys() - doubts.keys():
            if (now := self._wanted[path := records.absolute(record, name)]) and now.uncopied:
                self._conflict(path, f"it cannot be copied now, as {now.uncopied}", record["id"])
                return
        moves = {name: entry["from"] for name, entry in record["paths"].items() if "from" in entry}
        moves = {name: source for name, source in moves.items() if not doubts.keys() & {name, source}}
        done = set(doubts)
        for name, source in moves.items():
            if self._move_back(record, name, source):
                done |= {name, source}
        self.skipped += [{"record": record["id"], "path": name} | why for name, why in doubts.items()]
        for name, entry in record["paths"].items():
            if name not in done:
                self._undo(record, name, *records.sides(entry))

    def _obstacle(self, record: Record, entry: Record, lost: str) -> Record:
        if not entry["restorable"]:
            return {"why": f"it cannot be {'brought back' if entry['before'] else 'removed'}, as {entry['why']}"}
        if self.include_uncertain:
            return {}
        if others := ", ".join(entry.get("shared_with", ())) or "a person" * (record["outcome"] == UNCONFIRMED):
            return {"why": f"{others} may have made this change", "uncertain": True}
        if lost and entry["change"] == "created" and entry["after"]["kind"] == "file":
            return {"why": f"it may be all that is left of {lost}", "uncertain": True}
        return {}

    def _move_back(self, record: Record, name: str, source: str) -> bool:
        """With whatever was written into the file since."""
        target, origin = records.absolute(record, name), records.absolute(record, source)
        now, after = self._wanted[target], records.sides(record["paths"][name])[1]
        before = records.sides(record["paths"][source])[0]
        if (
            not (now and after and before and before.hash == after.hash and now.kind == after.kind == before.kind)
            or self._wanted[origin]
        ):
            return False
        self._wanted[origin] = now._replace(mode=before.mode if now.mode == after.mode else now.mode)
        self._wanted[target] = None
        return True

    def _undo(self, record: Record, name: str, before: State | None, after: State | None) -> None:
        path, store = records.absolute(record, name), self.copier.store
        now = self._wanted[path]
        if states.same(now, before):
            return
        if states.same(now, after) or (before is None and after and now and now.kind == after.kind == "directory"):
            self._wanted[path] = before
            return
        if before and after and now and before.kind == after.kind == now.kind != "link":
            mode = before.mode if now.mode == after.mode else now.mode
            texts = [store.copy(state.hash) if state.hash else b"" for state in (before, after, now)]
            if (merged := merging.undone(*texts)) is not None or before.hash == after.hash:
                content = now.hash if before.hash == after.hash or merged is None else store.keep(merged)
                self._wanted[path] = State(now.kind, mode, content)
                return
        if not (before and now and before.kind == now.kind == "directory"):
            since = diffs.between(store, name, after, now)
            self._conflict(path, "it was changed since, in the same place", record["id"], since)

    def _conflict(self, path: str, why: str, record: str = "", diff: str = "") -> None:
        self.conflicts.append({"record": record, "path": records.shown(path, self.root), "why": why, "diff": diff})

    def _keep_directories_in_use(self) -> None:
        """A directory goes only if all that it holds does."""
        for path, now in sorted(self._now.items(), reverse=True):
            wanted = self._wanted[path]
            if not now or now.kind != "directory" or (wanted and wanted.kind == "directory"):
                continue
            if any(self._wanted.get(f"{path}/{name}", now) for name in os.listdir(path)):
                self._wanted[path] = now
                if wanted:
                    self._conflict(path, "a directory with other files has taken its place")
                else:
                    why = "it holds files that are not part of this rollback"
                    self.skipped.append({"record": "", "path": records.shown(path, self.root), "why": why})

    def _make_parents(self) -> None:
        pending = [path for path, state in self._wanted.items() if state and not states.same(state, self._now[path])]
        while pending:
            parent = os.path.dirname(path := pending.pop())
            if parent not in self._now:
                self._now[parent] = self._wanted[parent] = states.look(parent)
            holder, now = self._wanted[parent], self._now[parent]
            if holder is None:
                self._wanted[parent] = now if now and now.kind == "directory" else _NEW_DIRECTORY
                pending.append(parent)
            elif holder.kind != "directory":
                self._conflict(path, "its directory has been replaced")
