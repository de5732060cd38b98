"""Shared locks and pools at the hub: a machine's own commands, on one sheet for the whole fleet.

The machine's policy has ruled on a command before it gets here. The hub's part is that two never both succeed.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import Connection, select

from authz.errors import InputError
from authz.hub import publishing
from authz.hub.access import Access
from authz.hub.certificates import HUB
from authz.hub.core import Hub
from authz.hub.roster import Caller
from authz.hub.sharing import SHARED_ID, holder_at_hub
from authz.policy.compile import Settings
from authz.policy.query import Agent, Human, Principal
from authz.store.chain import Body
from authz.store.tables import facts
from authz.text import label
from authz.v1.authz_pb2 import Command
from authz.v1.hub_pb2 import SharedFacts
from authz.work.books import Books, Sheet
from authz.work.desk import VERBS, BaseDesk, RefusedError
from authz.work.locks import DEFAULT_S
from authz.work.models import POOL, Account, Lock
from authz.work.standing import Standing

_OF_ALL = {"lock.list", "budget.list"}
_OF_MACHINES = _OF_ALL | {"lock.acquire", "lock.release", "budget.report"}
_OF_PEOPLE = _OF_ALL | {"lock.break", "budget.add"}

_c = facts.c
_LIVE = select(_c.kind, _c.body).where(_c.live, _c.workspace == HUB, (_c.kind == Lock.__name__) | (_c.id == POOL))


def shared_facts(connection: Connection) -> SharedFacts:
    """A lock ends by the hub's clock, whatever a machine's says."""
    found = SharedFacts()
    for kind, body in connection.execute(_LIVE):
        if kind == Account.__name__:
            found.pool = body
        elif Lock.model_validate_json(body).stands(datetime.now(UTC)):
            found.locks.append(body)
    return found


class CommonDesk(BaseDesk):
    def __init__(self, hub: Hub, access: Access, caller: Caller, holder: str = "") -> None:
        asker: tuple[Principal, Standing] = Human(caller.user), Standing(caller.user)
        if caller.role == "machine":
            # Costs are put down to the machine, or to all the runners of one token.
            account = f"machine:{caller.row.pool or caller.name}"
            asker = Agent(HUB), Standing(holder_at_hub(holder, caller.name), worker=account)
        with hub.database.read() as connection:
            shared = publishing.policy_for(connection, caller.row.group).settings.shared
        super().__init__(HUB, Settings(budgets=shared.budgets), asker)
        self._hub, self._access, self._caller = hub, access, caller

    def _reading(self) -> Sheet:
        return Sheet(Books(self._hub), HUB)

    @contextmanager
    def _writing(self) -> Iterator[Sheet]:
        """Any replica may have written last, so the facts are read once the lock is held."""
        with self._hub.entry() as entry:
            yield Sheet(Books(self._hub), HUB, entry)

    @property
    def _logged(self) -> dict[str, object]:
        return {"user": self.name}

    def perform(self, command: Command, arguments: dict[str, Any]) -> object:
        if command.verb not in (_OF_PEOPLE if self.by_human else _OF_MACHINES):
            raise InputError(f"the hub takes no `{label(command.verb)}` from {self._caller.name}")
        if command.verb == "budget.add" and arguments.get("to", POOL) != POOL:
            raise InputError("the hub has only pools: leave out `--to`")
        if command.verb == "lock.acquire":
            # Its machine may never come back to release it.
            arguments = arguments | {"seconds": arguments.get("seconds") or DEFAULT_S}
        return VERBS[command.verb](self, **arguments)

    def new(self, prefix: str) -> Body:
        return super().new(SHARED_ID + prefix)

    def ask(self, action: str, *_: object, **__: object) -> None:
        if action == "grant" and not self._access.allows(self._caller.name, self._caller.role, "Grant"):
            raise RefusedError(self._caller.denial("Grant"))

    def supervised(self) -> None:
        """That is each machine's affair."""
