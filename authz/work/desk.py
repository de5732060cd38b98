"""One command, and what it is carried out with. Each is put to Cedar, and changes all or nothing."""

import secrets
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, ExitStack
from functools import cached_property, partial
from typing import Any, TypeVar

from pydantic import ConfigDict, validate_call

from authz.errors import InputError, ServiceError
from authz.facts.ground import Ground
from authz.facts.snapshots import Snapshots
from authz.policy import records
from authz.policy.compile import Settings
from authz.policy.config import Check
from authz.policy.engine import Ruling
from authz.policy.query import Agent, Context, Human, Principal, Query
from authz.service.gate import Gate
from authz.v1.authz_pb2 import Command
from authz.verdict import Verdict
from authz.work.books import Sheet
from authz.work.standing import Standing
from authz.work.tasks import holds
from authz.work.tasks.events import Writer
from authz.work.tasks.model import Task

V = TypeVar("V", bound=Callable[..., Any])

VERBS: dict[str, Callable[..., Any]] = {}


def verb(name: str) -> Callable[[V], V]:
    """The function takes a Desk, then the command's arguments as keywords, and returns JSON."""

    def register(function: V) -> V:
        VERBS[name] = validate_call(config=ConfigDict(arbitrary_types_allowed=True))(function)
        return function

    return register


Runner = Callable[[str, list[str], str, Mapping[str, str], int], tuple[int, str]]
"""From a token, arguments, a directory, an environment and a limit in seconds, to a confined run's result."""


class RefusedError(ServiceError):
    """It is logged, and nothing is changed."""

    def __init__(self, cause: str, task: str = "", ruling: Ruling | None = None) -> None:
        super().__init__(cause)
        self.task, self.causes = task, ruling.causes if ruling else ()


class BaseDesk(ABC):
    """All that the commands on locks and budgets need. A hub has no more than this."""

    def __init__(self, project: str, settings: Settings, asker: tuple[Principal, Standing]) -> None:
        self.project, self.settings = project, settings
        self.principal, self.standing = asker
        self.transaction = ExitStack()
        self.written: Sheet | None = None

    @property
    def name(self) -> str:
        return self.standing.name

    @property
    def by_human(self) -> bool:
        return isinstance(self.principal, Human)

    @property
    def view(self) -> Sheet:
        return self.written or self._reading()

    @property
    def sheet(self) -> Sheet:
        """Locks the store until the command ends, so whatever is slow comes before."""
        if self.written is None:
            self.written = self.transaction.enter_context(self._writing())
            self.written.end_expired()
        return self.written

    def new(self, prefix: str) -> dict[str, Any]:
        """The fields of a new fact."""
        return {"id": f"{prefix}-{secrets.token_hex(4)}", "workspace": self.project, "created": self.view.now}

    def note(self, kind: str, summary: str, **fields: object) -> None:
        self.sheet.note(kind, summary, **self._logged | fields)

    @abstractmethod
    def perform(self, command: Command, arguments: dict[str, Any]) -> object: ...

    @abstractmethod
    def ask(self, action: str, task_id: str = "", **about: Mapping[str, object]) -> None:
        """Raises RefusedError unless Cedar allows it."""

    @abstractmethod
    def supervised(self) -> None:
        """Raises ServiceError where no rule would read what the command changes."""

    @abstractmethod
    def _reading(self) -> Sheet: ...

    @abstractmethod
    def _writing(self) -> AbstractContextManager[Sheet]: ...

    @property
    @abstractmethod
    def _logged(self) -> dict[str, object]:
        """Who asks, as the log has it."""


class Desk(BaseDesk):
    def __init__(self, gate: Gate, ground: Ground, asker: tuple[Principal, Standing], name: str, run: Runner) -> None:
        super().__init__(ground.site.project, ground.policy.settings, asker)
        self.gate, self.ground, self.policy, self.verb, self.run = gate, ground, ground.policy, name, run

    def _reading(self) -> Sheet:
        return Sheet(self.gate.books, self.project)

    def _writing(self) -> AbstractContextManager[Sheet]:
        return self.gate.books.writing(self.project)

    def perform(self, command: Command, arguments: dict[str, Any]) -> object:
        named = command.verb.startswith("task.") and command.verb not in {"task.propose", "task.cancel"}
        if named and (task := self.view.find(Task, str(arguments.get("task")).strip())):
            self.hold_to(task)
        here = partial(VERBS[command.verb], self, **arguments)
        return self.gate.hub.sharing.perform(self, command, arguments, here) if self.gate.hub else here()

    @cached_property
    def repository(self) -> Snapshots:
        """For questions about what is committed."""
        return Snapshots(self.project, self.gate.places.task_files("none"), self.ground.home)

    def gate_named(self, name: str) -> Check:
        if name not in self.settings.gates:
            raise InputError(f"there is no `[gates.{name}]`: the policy has {', '.join(self.settings.gates) or 'none'}")
        return self.settings.gates[name]

    def hold_to(self, task: Task) -> None:
        """Whoever asks, a task is ruled on under the policy that it began with too."""
        self.ground = self.gate.judge.pinned(self.ground, task.policy_version)
        self.policy = self.ground.policy

    def writer(self, sheet: Sheet | None = None) -> Writer:
        return Writer(sheet or self.sheet, self.name, self._logged)

    def about(self, task: Task) -> dict[str, Any]:
        own = task.id == self.standing.task or (task.state == "proposed" and task.proposed_by == self.name)
        return holds.facts_of(task) | {"own": own, "developer": self.name in task.developers}

    @property
    def _logged(self) -> dict[str, object]:
        who = {"user": self.gate.user, "actor": self.name, "role": self.standing.role}
        return {**who, "policy_version": self.policy.version}

    def ruling(self, query: Query, principal: Agent | None = None, **about: Mapping[str, object]) -> Ruling:
        """A human's command is its own approval. An agent's that would ask is refused."""
        request = {"verb": self.verb, **about.pop("request", {})}
        context = Context(
            "",
            int(self.view.now.timestamp()),
            approver=self.principal if isinstance(self.principal, Human) and not principal else None,
            work=self.standing.work,
            about=records.about(request=request, **about),
        )
        return self.policy.engine.answer(principal or self.principal, query, context).enforced

    def ask(self, action: str, task_id: str = "", **about: Mapping[str, object]) -> None:
        self.insist(self.ruling(Query(action, ("Task", task_id)), None, **about), task_id)

    def insist(self, ruling: Ruling, task: str = "", details: str = "") -> None:
        if ruling.verdict is not Verdict.ALLOW:
            reasons = " ".join(f"{cause.reason} [{cause.id}]".strip() for cause in ruling.causes)
            words = self.verb.replace(".", " ")
            raise RefusedError(f"the policy denies `{words}` to {self.name}: {reasons} {details}".strip(), task, ruling)

    def supervised(self) -> None:
        if not self.policy.engine.supervises:
            raise ServiceError("no rule here reads leases, locks or tasks: run `cedargate init --preset supervised`")
