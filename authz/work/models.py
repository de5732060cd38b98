"""The facts, as they are stored. Those of tasks are in `tasks/model.py`."""

from datetime import datetime
from typing import Any, Literal, Self

from pydantic import Field

from authz.policy.config import WorkerProfile
from authz.policy.documents import Document

EVERY_AGENT = "*"
"""As a holder: the workspace's agents that are neither workers nor of a task."""

POOL = "pool"
CALLS = "calls"
HEAVY = "heavy-job"

LockKind = Literal["file", "resource", "contract", "data", "environment"]
LockMode = Literal["read", "write", "intent", "advisory"]


class Fact(Document):
    version: Literal[1] = 1
    id: str
    workspace: str
    created: datetime
    expires: datetime | None = None

    ended: str = ""
    """Why it no longer counts."""

    def stands(self, now: datetime) -> bool:
        return not self.ended and (self.expires is None or now < self.expires)

    def but(self, **changes: object) -> Self:
        return self.model_copy(update=changes)

    def shown(self) -> dict[str, Any]:
        return self.model_dump(mode="json")


class Lease(Fact):
    holder: str
    task: str = ""
    granted_by: str
    write: tuple[str, ...] = ()
    excepted: tuple[str, ...] = ()
    delete: bool = True
    commit: bool = False
    full_access: bool = False
    uses: int | None = None
    used: int = 0

    spenders: dict[str, datetime] = Field(default_factory=dict)
    """The calls that spent a use lately, and until when each may be asked about again."""

    @property
    def used_up(self) -> bool:
        return self.uses is not None and self.used >= self.uses

    def paid_by(self, call: str, now: datetime) -> bool:
        return now < self.spenders.get(call, now)

    def shown(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude={"spenders"})


class Lock(Fact):
    holder: str
    kind: LockKind
    name: str
    """For a file, a glob."""

    mode: LockMode
    waiting: bool = False

    call: str = ""
    """For a heavy job: the call whose end releases it."""

    @property
    def excludes(self) -> bool:
        return not self.waiting and self.mode != "advisory"


class Account(Fact):
    """Its id is that of a task, a worker, `EVERY_AGENT` or `POOL`. Each dictionary is by kind of cost."""

    spent: dict[str, int] = Field(default_factory=dict)
    added: dict[str, int] = Field(default_factory=dict)
    borrowed: dict[str, int] = Field(default_factory=dict)

    def plus(self, field: Literal["spent", "added", "borrowed"], kind: str, amount: int) -> Self:
        before = getattr(self, field)
        return self.but(**{field: before | {kind: before.get(kind, 0) + amount}})


class Process(Document):
    """The start tells it from a later process with the same id."""

    pid: int = Field(gt=1)
    start: str


class Worker(Fact):
    state: Literal["planned", "starting", "running", "recovery", "indeterminate", "ended"] = "planned"
    profile: WorkerProfile
    task: str = ""
    worktree: str

    order: dict[str, Any]
    """What the human asked for, so that it can be planned again and compared."""

    plan: dict[str, Any]
    fingerprint: str
    receipt: dict[str, Any] = Field(default_factory=dict)
    supervisor: Process | None = None
    host: Process | None = None
    stopping: bool = False
    end: dict[str, Any] = Field(default_factory=dict)

    @property
    def writes(self) -> bool:
        return self.profile.mode == "workspace-write"

    def shown(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude={"order"}) | {"state": "ended" if self.ended else self.state}


class Answer(Fact):
    """What a command came to, under its id."""

    result: Any
