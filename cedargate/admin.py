"""The service as a human reaches it."""

import json
import os
import signal
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from authz.autostart import ensure_running, listening, lock_path, take_lock
from authz.connection import START_S, Connection
from authz.errors import ServiceError
from authz.places import INSTALLED_AT, Places
from authz.text import QUARTER_US
from authz.v1 import admin_pb2 as pb
from authz.v1 import ledger_pb2

QUERY_S = 120
FOLLOW_S = 0.5
_POLITE_S = 12


class Admin:
    def __init__(self, places: Places, *, start: bool = True, timeout_s: float = QUERY_S) -> None:
        if start:
            ensure_running(places.state, START_S)
        try:
            with open(places.key("admin"), encoding="ascii") as file:
                key = file.read().strip()
        except OSError as error:
            raise ServiceError(f"the admin key `{places.key('admin')}` cannot be read: {error.strerror}") from None
        self.connection = Connection(places.state, "admin", key=key, start=start, timeout_s=timeout_s)

    def status(self) -> pb.GetStatusResponse:
        found: pb.GetStatusResponse = self.connection.call("GetStatus", pb.GetStatusRequest())
        return found

    def accept(self, project: str, *, withdraw: bool = False) -> None:
        self.connection.call("AcceptProject", pb.AcceptProjectRequest(workspace=project, withdraw=withdraw))

    def record_texts(self, wanted: pb.RecordFilter, limit: int | None = None) -> Iterator[str]:
        """Newest first, each as JSON."""
        request = pb.ListRecordsRequest(filter=wanted)
        while limit is None or limit > 0:
            request.page_size = min(limit or 0, 1000)
            answer = self.connection.call("ListRecords", request)
            yield from answer.records
            if not answer.next_page:
                return
            request.page, limit = answer.next_page, None if limit is None else limit - len(answer.records)

    def records(self, wanted: pb.RecordFilter, limit: int | None = None) -> Iterator[dict[str, Any]]:
        return map(json.loads, self.record_texts(wanted, limit))

    def record(self, prefix: str) -> dict[str, Any]:
        return dict(json.loads(self.connection.call("GetRecord", pb.GetRecordRequest(id=prefix)).record))

    def dossier(self, prefix: str) -> dict[str, Any]:
        """A record, with what belongs to it under `joined`."""
        answer = self.connection.call("GetRecord", pb.GetRecordRequest(id=prefix))
        record = dict(json.loads(answer.record))
        changes = list(self.changes(ledger_pb2.ChangeFilter(decision=record["id"]), diffs=True))
        return record | {"joined": json.loads(answer.joined) | {"changes": changes}}

    def follow(self, wanted: pb.RecordFilter, backlog: int) -> Iterator[list[dict[str, Any]]]:
        """The newest `backlog` records, then each time those that have come since. Oldest first, and without end."""
        request = pb.ListRecordsRequest(filter=wanted, page_size=max(backlog, 1))
        answer = self.connection.call("ListRecords", request)
        texts, head = list(answer.records)[:backlog], answer.head
        while True:
            yield [json.loads(text) for text in reversed(texts)]
            time.sleep(FOLLOW_S)
            request = pb.ListRecordsRequest(filter=wanted, after=head)
            answer = self.connection.call("ListRecords", request)
            texts, head = list(answer.records), answer.head
            while answer.next_page:
                request.page = answer.next_page
                answer = self.connection.call("ListRecords", request)
                texts += answer.records

    def counts(self, wanted: pb.RecordFilter, by: str, limit: int = 0) -> dict[str, int]:
        """The most frequent first."""
        answer = self.connection.call("CountRecords", pb.CountRecordsRequest(filter=wanted, by=by, limit=limit))
        return dict(sorted(answer.counts.items(), key=lambda item: (-item[1], item[0])))

    def timeline(self, wanted: pb.RecordFilter) -> dict[int, int]:
        """The count for each quarter of an hour, by its start in microseconds since 1970."""
        return {int(quarter) * QUARTER_US: count for quarter, count in self.counts(wanted, "time").items()}

    def explain(self, request: pb.ExplainRequest) -> dict[str, Any]:
        return dict(json.loads(self.connection.call("Explain", request).explanation))

    def export(self, request: pb.ExportLogRequest) -> Iterator[pb.ExportLogResponse]:
        return self.connection.stream("ExportLog", request)

    def verify(self) -> Iterator[pb.VerifyLogResponse]:
        return self.connection.stream("VerifyLog", pb.VerifyLogRequest())

    def flush(self) -> int:
        return int(self.connection.call("FlushLog", pb.FlushLogRequest()).records)

    def approvals(self, approval_id: str = "", *, everything: bool = False) -> Iterator[dict[str, Any]]:
        request = pb.ListApprovalsRequest(id=approval_id, all=everything)
        return (json.loads(answer.approval) for answer in self.connection.stream("ListApprovals", request))

    def answer(self, approval_id: str, *, approve: bool, seconds: int = 0) -> dict[str, Any]:
        request = pb.AnswerApprovalRequest(id=approval_id, approve=approve, seconds=seconds)
        return dict(json.loads(self.connection.call("AnswerApproval", request).approval))

    def changes(
        self, wanted: ledger_pb2.ChangeFilter, limit: int = 0, *, diffs: bool = False
    ) -> Iterator[dict[str, Any]]:
        request = ledger_pb2.ListChangesRequest(filter=wanted, limit=limit, diffs=diffs)
        return (json.loads(answer.record) for answer in self.connection.stream("ListChanges", request))

    def rollback(self, request: ledger_pb2.RollbackRequest) -> dict[str, Any]:
        return dict(json.loads(self.connection.call("Rollback", request).plan))


class HubAdmin(Admin):
    """The same questions, put to the hub as the owner, approver or auditor that this account has joined as."""

    def __init__(self, places: Places) -> None:
        from authz.hub.membership import HubConnection, credentials_of

        self.connection = HubConnection(credentials_of(places, "person"), QUERY_S)


def of_this_install(places: Places) -> Admin:
    """A daemon that another install of Cedargate started gives way."""
    if listening(places.state) and Admin(places, timeout_s=_POLITE_S).status().installed_at != INSTALLED_AT:
        stop(places)
    return Admin(places)


def daemon_pid(places: Places) -> int | None:
    """From the lock file, so that a hung daemon is found too. 0 while it is starting."""
    if not os.path.isdir(places.state):
        return None
    if (lock := take_lock(places.state)) is not None:
        os.close(lock)
        return None
    with open(lock_path(places.state), encoding="ascii") as file:
        return int(file.read() or 0)


def stop(places: Places) -> int | None:
    """End the daemon, by force if it is hung. Returns its process id, or None if there was none."""
    started, ended = time.monotonic(), None
    while (pid := daemon_pid(places)) is not None and ended in {None, pid}:
        waited = time.monotonic() - started
        if waited > START_S:
            raise ServiceError(f"the service (process {pid}) does not end")
        if pid and (ended is None or waited > _POLITE_S):
            with suppress(ProcessLookupError):
                for number in (signal.SIGKILL,) if ended else (signal.SIGTERM, signal.SIGCONT):
                    os.kill(pid, number)
            ended = pid
        time.sleep(0.01)
    return ended
