"""LedgerService: what a human asks of the ledger."""

import json
import os
import threading
from collections.abc import Iterator
from itertools import islice

from authz.client import session_for
from authz.connection import Connection
from authz.errors import InputError, ServiceError, StoreError
from authz.v1 import authz_pb2
from authz.v1 import ledger_pb2 as pb
from authz.v1.admin_pb2 import GovernRequest, GovernResponse
from enforcement.ledger import diffs, records
from enforcement.ledger.applying import Journal
from enforcement.ledger.calls import Actor, OpenCall
from enforcement.ledger.planning import Plan
from enforcement.ledger.records import Record
from enforcement.ledger.writer import Event, Writer, opened

_DECLINED = {pb.ANSWER_REJECT: "rejected", pb.ANSWER_DEFER: "deferred"}


class LedgerService:
    # ruff: noqa: N802

    def __init__(self, writer: Writer, host: Connection, admin: Connection) -> None:
        self._writer, self._store, self._host, self._admin = writer, writer.store, host, admin
        self._lock = threading.Lock()

    def recover(self) -> None:
        """Complete or clear a rollback that was cut off, and record what became of it."""
        if not os.path.exists(self._store.path):
            return
        with self._lock:
            for journal in Journal.left_over(self._store):
                journal.resume()
            for call in self._writer.calls.listed():
                if call.undoes is not None:
                    call.notes.append("The service was cut off during this rollback, and completed it as it started.")
                    self._writer.finish(call, "ran")

    def ListChanges(self, request: pb.ListChangesRequest) -> Iterator[pb.ListChangesResponse]:
        for record in islice(records.find(self._store, request.filter), request.limit or None):
            if request.diffs and "damaged" not in record:
                try:
                    record["diff"] = diffs.of_record(self._store, record)
                except StoreError as error:
                    record |= {"diff": "", "damaged": True, "notes": [*record["notes"], str(error)]}
            yield pb.ListChangesResponse(record=json.dumps(record))

    def Rollback(self, request: pb.RollbackRequest) -> pb.RollbackResponse:
        with self._lock:
            changes = self._selected(request.filter)
            call = self._call(changes)
            with self._writer.copier(call) as copier:
                plan = Plan(copier, changes, request.include_uncertain)
                shown = plan.shown(diff=not request.answer)
                if request.answer in _DECLINED:
                    self._govern(changes, _DECLINED[request.answer])
                elif request.answer == pb.ANSWER_ACCEPT:
                    shown["record"] = self._apply(plan, call, request.digest)
        return pb.RollbackResponse(plan=json.dumps(shown))

    def _selected(self, wanted: pb.ChangeFilter) -> list[Record]:
        if not (wanted.id or wanted.turn or wanted.session or wanted.task):
            raise InputError("name a change, a turn, a session or a task")
        found = list(records.find(self._store, wanted))
        if damaged := [record["id"] for record in found if "damaged" in record]:
            raise StoreError(f"the ledger is damaged: record {damaged[0]} is not as it was written")
        standing = [record for record in found if not record["undone_by"]]
        if not standing:
            raise InputError(
                f"that was rolled back already, by {found[0]['undone_by']}" if found else "no change matches"
            )
        if len({record["workspace"] for record in standing}) > 1:
            raise InputError("those changes are in several projects: choose one with `--workspace`")
        return standing

    def _call(self, changes: list[Record]) -> OpenCall:
        """A rollback is a call like any other, of a human, that names every path it changes."""
        session = authz_pb2.OpenSessionRequest(session=session_for("cli", changes[0]["workspace"], {}))
        token = self._host.call("OpenSession", session).token
        limits = self._host.call("GetCapabilities", authz_pb2.GetCapabilitiesRequest(token=token))
        if limits.policy_error:
            raise ServiceError(f"a rollback needs a valid policy: {limits.policy_error}")
        footprint = authz_pb2.Footprint(project=limits.workspace, root=changes[0]["root"], limits=limits.ledger_limits)
        return opened(Event("", Actor(), token, "rollback"), authz_pb2.Decision(footprint=footprint))

    def _govern(self, changes: list[Record], declined: str = "") -> GovernResponse:
        """Once for each task that the changes belong to."""
        answers = [
            self._admin.call(
                "Govern",
                GovernRequest(
                    action="rollback",
                    workspace=changes[0]["workspace"],
                    task=task,
                    summary=" ".join(record["id"] for record in changes if record["task"] == task),
                    declined=declined,
                ),
            )
            for task in dict.fromkeys(record["task"] for record in changes)
        ]
        first: GovernResponse = answers[0]
        return first

    def _apply(self, plan: Plan, call: OpenCall, accepted: str) -> str | None:
        if plan.conflicts:
            raise InputError(f"nothing was rolled back: `{plan.conflicts[0]['path']}` has a later edit in the way")
        if plan.digest != accepted:
            raise InputError("nothing was rolled back: the files have changed since the rollback was shown")
        if not plan.steps:
            return None
        allowed, ids = self._govern(plan.changes), [record["id"] for record in plan.changes]
        partial = {skipped["record"] for skipped in plan.skipped if skipped.get("uncertain")}
        call.key, call.actor, call.decision = call.id, Actor(user=allowed.user), allowed.id
        call.undoes = [record_id for record_id in ids if record_id not in partial]
        call.intent = f"Roll back {', '.join(ids[:5])}" + (f" and {len(ids) - 5} more" if len(ids) > 5 else "")
        call.named = [path for path, _, _ in plan.steps]
        self._writer.begin(call)
        try:
            Journal(self._store, call.id, plan.steps).apply()
        finally:
            record = self._writer.finish(call, "ran")
        return call.id if record else None
