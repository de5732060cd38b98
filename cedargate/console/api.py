"""What the page can ask for. Each answer is made of RPCs, with the hidden characters of every text spelled out."""

import json
import os
from collections.abc import Callable
from datetime import UTC, datetime
from operator import itemgetter
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from authz.client import operation, session_for
from authz.directing import direct
from authz.errors import InputError, ServiceError
from authz.text import unmistakable, visible
from authz.v1 import admin_pb2 as pb
from authz.v1.ledger_pb2 import ChangeFilter
from authz.verdict import Verdict
from cedargate import spreadsheet
from cedargate.admin import Admin
from cedargate.moments import parse_moment

PAGE = 50
TOP = 6


class _Request(BaseModel):
    """Each question reads the fields that it needs."""

    model_config = ConfigDict(extra="forbid")

    since: str = ""
    verdict: Verdict | None = None
    agent: str = ""
    rule: str = ""
    path: str = ""
    session: str = ""
    page: int = Field(default=0, ge=0, lt=1 << 62)

    id: str = ""
    approve: bool = False
    seconds: int = Field(default=0, ge=0, lt=1 << 31)

    action: str = ""
    target: str = ""
    workspace: str = ""

    @property
    def filter(self) -> pb.RecordFilter:
        return pb.RecordFilter(
            since_us=parse_moment(self.since, datetime.now(UTC)) if self.since else 0,
            verdicts=[self.verdict] if self.verdict else [],
            **self.model_dump(include={"agent", "rule", "path", "session", "action"}),
        )


class Api:
    def __init__(self, admin: Admin, directory: str) -> None:
        self._admin, self._directory = admin, directory
        self._questions: dict[str, Callable[[_Request], object]] = {
            "status": self._status,
            "summary": self._summary,
            "records": self._records,
            "record": self._record,
            "changes": self._changes,
            "change": self._change,
            "tasks": self._tasks,
            "approvals": self._approvals,
            "answer": self._answer,
            "explain": self._explain,
        }

    def answer(self, question: str, body: bytes) -> object:
        """Raises InputError for a request that is malformed, and ServiceError when the service fails."""
        if question not in self._questions:
            raise InputError("the console has no such question")
        try:
            request = _Request.model_validate_json(body)
        except ValidationError as invalid:
            raise InputError(f"the request is malformed: {invalid.errors()[0]['msg']}") from None
        return _mapped(self._questions[question](request), visible)

    def _status(self, _request: _Request) -> object:
        status = self._admin.status()
        here = [path for path in status.projects if f"{self._directory}/".startswith(f"{path}/")]
        return {
            "head": status.records,
            "frozen": list(status.frozen),
            "projects": list(dict.fromkeys([*(here or [self._directory])[-1:], *status.projects])),
            "pending": [approval["id"] for approval in self._admin.approvals()],
        }

    def _summary(self, request: _Request) -> object:
        def only(*verdicts: Verdict) -> pb.RecordFilter:
            narrowed = request.filter
            narrowed.verdicts[:] = verdicts
            return narrowed

        stopping = request.filter if request.verdict else only(Verdict.ASK, Verdict.DENY)
        return {
            "since_ms": request.filter.since_us // 1000,
            "timeline": {
                verdict: [(start_us // 1000, count) for start_us, count in self._admin.timeline(only(verdict)).items()]
                for verdict in ([request.verdict] if request.verdict else Verdict)
            },
            "rules": list(self._admin.counts(stopping, "rule", TOP).items()),
            "agents": list(self._admin.counts(request.filter, "agent", TOP).items()),
        }

    def _records(self, request: _Request) -> object:
        asked = pb.ListRecordsRequest(filter=request.filter, page_size=PAGE, page=request.page)
        answer = self._admin.connection.call("ListRecords", asked)
        records = [
            record | {"summary": spreadsheet.call(record), "accesses": None}
            for record in map(json.loads, answer.records)
        ]
        return {"records": records, "next_page": answer.next_page}

    def _record(self, request: _Request) -> object:
        record = self._admin.dossier(request.id)
        explained = self._admin.explain(pb.ExplainRequest(id=request.id)) if "accesses" in record else {}
        return {"decision": record, "remedies": explained.get("remedies", [])} | record.pop("joined")

    def _changes(self, _request: _Request) -> object:
        return [change | {"paths": None, "derived_from": None} for change in self._admin.changes(ChangeFilter(), PAGE)]

    def _change(self, request: _Request) -> object:
        return next(self._admin.changes(ChangeFilter(id=request.id or "?"), diffs=True))

    def _tasks(self, _request: _Request) -> object:
        """The newest first. A project whose policy cannot be used has its tasks missing, and says so."""
        tasks, problems = [], []
        for project in filter(os.path.isdir, self._admin.status().projects):
            try:
                tasks += direct(self._admin.connection, project, "task.board")
            except ServiceError as error:
                problems.append(f"{project}: {error}")
        return {"tasks": sorted(tasks, key=itemgetter("created"), reverse=True), "problems": problems}

    def _approvals(self, _request: _Request) -> object:
        return _mapped(list(self._admin.approvals()), unmistakable)

    def _answer(self, request: _Request) -> object:
        return {"state": self._admin.answer(request.id, approve=request.approve, seconds=request.seconds)["state"]}

    def _explain(self, request: _Request) -> object:
        session = session_for(request.agent or "cli", request.workspace or self._directory, {})
        return self._admin.explain(
            pb.ExplainRequest(session=session, operation=operation(request.action, request.target))
        )


def _mapped(value: Any, spell: Callable[[str], str]) -> object:  # noqa: ANN401 - JSON
    if isinstance(value, dict):
        return {key: _mapped(item, spell) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_mapped(item, spell) for item in value]
    return spell(value) if isinstance(value, str) else value
