"""One Cedar query, as hashable values, and its translation into Cedar's JSON."""

import json
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from authz.policy.rules import Uid

Value = bool | int | str | frozenset[str]
Attributes = tuple[tuple[str, Value], ...]


class Agent(NamedTuple):
    host: str
    kind: str = ""
    """A subagent's type."""

    role: str = ""
    """Only an agent that Cedargate started has one."""

    task: str = ""

    @property
    def name(self) -> str:
        return f"{self.host}/{self.kind}" if self.kind else self.host

    @property
    def uids(self) -> tuple[Uid, ...]:
        return (("Agent", self.name), ("Role", self.role)) if self.role else (("Agent", self.name),)


class Human(NamedTuple):
    name: str
    roles: frozenset[str] = frozenset()

    @property
    def uids(self) -> tuple[Uid, ...]:
        return ("Human", self.name), *(("Role", role) for role in self.roles)


Principal = Agent | Human


class Work(NamedTuple):
    """How an agent's work stands. The schema says what each field means."""

    state: str = ""
    mode: str = ""
    commits: bool = False
    full_access: bool = False
    out_of_calls: bool = False
    spent_percent: int = 0
    pool_empty: bool = False
    heavy_running: bool = False
    locks: frozenset[str] = frozenset()
    locks_of_others: frozenset[str] = frozenset()
    task_state: str = ""
    held: bool = False
    drift: int = 0
    passed: frozenset[str] = frozenset()

    def plain(self) -> dict[str, Any]:
        """As JSON, without the defaults."""
        return plain(item for item in self._asdict().items() if item[1])

    def unpaused(self) -> "Work":
        at_work = {"state": self.state and "running", "task_state": self.task_state and "implementing"}
        return self._replace(**at_work, out_of_calls=False, spent_percent=0, pool_empty=False, held=False, drift=0)  # type: ignore[arg-type]

    @classmethod
    def of(cls, saved: Mapping[str, Any]) -> "Work":
        return cls(**dict(hashable(saved)))  # type: ignore[arg-type]


class Context(NamedTuple):
    tool: str
    now: int
    unattended: bool = False
    approver: Human | None = None
    via: str = ""
    command: str = ""
    work: Work = Work()

    about: tuple[tuple[str, Attributes], ...] = ()
    """The records that only some actions have: `launch`, `request` and `task`."""


class Query(NamedTuple):
    """An action on a resource. Files, commands and endpoints have no id: policies know them by their groups."""

    action: str
    uid: Uid
    parents: frozenset[Uid] = frozenset()
    attributes: Attributes = ()


@lru_cache(maxsize=1024)
def file_query(action: str, groups: frozenset[Uid], *, directory: bool = False, determined: bool = True) -> Query:
    """`determined` is whether the path is known in full."""
    return Query(action, ("File", ""), groups, (("directory", directory), ("determined", determined)))


def plain(attributes: Iterable[tuple[str, Value]]) -> dict[str, Any]:
    return {name: sorted(value) if isinstance(value, frozenset) else value for name, value in attributes}


def hashable(attributes: Mapping[str, Any]) -> Attributes:
    return tuple((k, frozenset(v) if isinstance(v, list | set | tuple) else v) for k, v in attributes.items())


def cedar_request(agent: Principal, query: Query, context: Context) -> tuple[dict[str, Any], str]:
    """The request, and the entities as JSON text."""
    entities = [_entity(query.uid, plain(query.attributes), query.parents)]
    if isinstance(agent, Agent):
        facts: dict[str, Any] = {"host": agent.host, "kind": "", "launched": bool(agent.role)}
        facts |= {"task": {"__entity": _uid(("Task", agent.task))}} if agent.task else {}
        roles = frozenset(agent.uids[1:])
        entities.append(_entity(("Agent", agent.host), facts, roles))
        if agent.kind:
            parent = {"__entity": _uid(("Agent", agent.host))}
            entities.append(_entity(("Agent", agent.name), {**facts, "kind": agent.kind, "parent": parent}, roles))
    humans = {someone for someone in (agent, context.approver) if isinstance(someone, Human)}
    entities += [_entity(human.uids[0], {}, frozenset(human.uids[1:])) for human in humans]
    given: dict[str, Any] = {
        "approved": context.approver is not None,
        "unattended": context.unattended,
        "tool": context.tool,
        "now": context.now,
        "via": context.via,
        "command": context.command,
        "work": plain(context.work._asdict().items()),
        **{name: plain(attributes) for name, attributes in context.about},
    }
    if context.approver is not None:
        given["approver"] = {"__entity": _uid(context.approver.uids[0])}
    request = {
        "principal": _uid(agent.uids[0]),
        "action": _uid(("Action", str(query.action))),
        "resource": _uid(query.uid),
        "context": given,
    }
    return request, json.dumps(entities)


def _uid(uid: Uid) -> dict[str, str]:
    return {"type": uid[0], "id": uid[1]}


def _entity(uid: Uid, attributes: dict[str, Any], parents: frozenset[Uid] = frozenset()) -> dict[str, Any]:
    return {"uid": _uid(uid), "attrs": attributes, "parents": [_uid(parent) for parent in parents]}
