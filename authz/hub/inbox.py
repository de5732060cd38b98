"""The fleet's approvals. Each belongs to the machine that opened it, and is spent there alone.

The hub has a copy under the id `ID@MACHINE`. An approver answers the copy, and the machine fetches the answer.
"""

import json
from collections.abc import Iterable

from pydantic import BaseModel
from sqlalchemy import Connection, bindparam, delete, insert, select, update

from authz.clock import now_us
from authz.errors import InputError
from authz.hub.certificates import HUB
from authz.policy.query import Human
from authz.service.approvals import answer
from authz.store.chain import Body
from authz.store.log import Entry
from authz.store.tables import approvals
from authz.text import label
from authz.v1.hub_pb2 import HubAnswer, StoredApproval

_c = approvals.c
_LATEST_US = 1 << 57
_PROGRESS = {"pending": 0, "expired": 1, "approved": 1, "covering": 1, "rejected": 2, "spent": 3}
_ANSWERS = select(_c.id, _c.state, _c.approver, _c.expires_us).where(
    _c.expires_us > bindparam("now"),
    _c.id.like(bindparam("ending")),
    _c.approver.like(f"%@{HUB}"),
    _c.state != "spent",
)


class _Rule(BaseModel):
    id: str
    layer: str
    reason: str


class _Access(BaseModel):
    action: str
    target: str


class _Request(BaseModel):
    """No other field gets through, so a machine cannot make its approval pass for another."""

    machine_name: str = ""
    tool: str
    cwd: str
    risk: str
    roles: list[str]
    rules: list[_Rule]
    summary: str
    accesses: list[_Access]
    command: str
    detail: str


def fleet_id(approval: str, machine: str) -> str:
    return f"{approval}@{machine}"


def mirror(connection: Connection, machine: str, name: str, sent: Iterable[StoredApproval]) -> list[Body]:
    """A state only moves on, so neither a late message nor an answer that is still on its way undoes anything.

    A rejection stays one. Returns, for the hub's chain, each that has turned out to be too late to stop the call.
    """
    overridden = []
    for approval in sent:
        try:
            request = _Request.model_validate_json(approval.request).model_copy(update={"machine_name": name})
        except ValueError:
            continue
        key = fleet_id(approval.id, machine)
        held = connection.execute(select(_c.state, _c.approver, _c.request).where(_c.id == key)).first()
        before = held.state if held else "pending"
        if held and before == "rejected" and _let_through(approval):
            if "overridden_by" not in (kept := json.loads(held.request)):
                by = label(approval.approver)
                connection.execute(
                    update(approvals).where(_c.id == key), {"request": json.dumps(kept | {"overridden_by": by})}
                )
                summary = f"{held.approver} rejected it, but {name} had gone by the approval of {by}"
                overridden.append({"approval": key, "member": machine, "summary": summary})
            continue
        dated = 0 < approval.created_us < _LATEST_US and 0 < approval.expires_us < _LATEST_US
        if dated and _PROGRESS.get(approval.state, -1) >= _PROGRESS[before]:
            row = {field.name: getattr(approval, field.name) for field in approval.DESCRIPTOR.fields}
            row |= {"id": key, "request": request.model_dump_json(), "digest": "", "spent_by": ""}
            connection.execute(delete(approvals).where(_c.id == key))
            connection.execute(insert(approvals), row)
    return overridden


def _let_through(approval: StoredApproval) -> bool:
    """The hub's own cover is no news: a rejection is how it is taken back."""
    return approval.state == "spent" or (approval.state == "covering" and not approval.approver.endswith(f"@{HUB}"))


def drop_waiting(connection: Connection, machine: str) -> None:
    """Should the machine be enrolled again, it sends those that still wait."""
    connection.execute(delete(approvals).where(_c.state == "pending", _c.id.like(fleet_id("%", machine))))


def take_back(entry: Entry, approver: str, by: str) -> None:
    """Reject what someone has approved and is not spent. That also reaches a machine that has fetched the approval."""
    standing = select(_c.id).where(
        _c.approver == approver, _c.state.in_(["approved", "covering"]), _c.expires_us > now_us()
    )
    for key in entry.connection.scalars(standing).all():
        answer(entry, key, Human(by), 0, approve=False)


def answers(connection: Connection, machine: str) -> list[HubAnswer]:
    now = now_us()
    return [
        HubAnswer(approval=key.rpartition("@")[0], state=state, approver=by, seconds=(expires_us - now) // 1_000_000)
        for key, state, by, expires_us in connection.execute(_ANSWERS, {"now": now, "ending": f"%@{machine}"})
    ]


def resolved(connection: Connection, given: str) -> str:
    """The id that an agent was told is enough, unless two machines have it."""
    found = connection.scalars(select(_c.id).where((_c.id == given) | _c.id.startswith(f"{given}@", autoescape=True)))
    if len(ids := found.all()) > 1:
        raise InputError(f"several machines have an approval `{given}`: give one of {', '.join(ids)}")
    return ids[0] if ids else given or "?"
