"""One Cedar query, as hashable values, and its translation into Cedar's JSON."""

import json
from typing import Any, NamedTuple

from authz.policy.rules import Uid

Value = bool | int | str | frozenset[str]


class Agent(NamedTuple):
    host: str
    kind: str = ""
    """A subagent's type."""

    @property
    def name(self) -> str:
        return f"{self.host}/{self.kind}" if self.kind else self.host

    @property
    def uids(self) -> tuple[Uid, ...]:
        return (("Agent", self.name),)


class Human(NamedTuple):
    name: str
    roles: frozenset[str] = frozenset()

    @property
    def uids(self) -> tuple[Uid, ...]:
        return ("Human", self.name), *(("Role", role) for role in self.roles)


Principal = Agent | Human


class Context(NamedTuple):
    tool: str
    now: int
    unattended: bool = False
    approver: Human | None = None
    via: str = ""
    command: str = ""


class Query(NamedTuple):
    """An action on a resource. Files, commands and endpoints have no id: policies know them by their groups."""

    action: str
    uid: Uid
    parents: frozenset[Uid] = frozenset()
    attributes: tuple[tuple[str, Value], ...] = ()


def cedar_request(agent: Principal, query: Query, context: Context) -> tuple[dict[str, Any], str]:
    """The request, and the entities as JSON text."""
    attributes = {name: sorted(value) if isinstance(value, frozenset) else value for name, value in query.attributes}
    entities = [_entity(query.uid, attributes, query.parents)]
    if isinstance(agent, Agent):
        facts: dict[str, Any] = {"host": agent.host, "kind": "", "launched": False}
        entities.append(_entity(("Agent", agent.host), facts))
        if agent.kind:
            parent = {"__entity": _uid(("Agent", agent.host))}
            entities.append(_entity(("Agent", agent.name), {**facts, "kind": agent.kind, "parent": parent}))
    humans = {someone for someone in (agent, context.approver) if isinstance(someone, Human)}
    entities += [_entity(human.uids[0], {}, frozenset(human.uids[1:])) for human in humans]
    given: dict[str, Any] = {
        "approved": context.approver is not None,
        "unattended": context.unattended,
        "tool": context.tool,
        "now": context.now,
        "via": context.via,
        "command": context.command,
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
