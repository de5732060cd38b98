"""Shared locks and pools on a machine.

A command that takes or spends one waits for the hub. A call does not: it is ruled on with the facts of the last
exchange, while those are fresh, and otherwise with the worst that they could be.
"""

import json
import re
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from pydantic import TypeAdapter

from authz.connection import Connection
from authz.errors import InputError, ServiceError
from authz.store.log import new_id
from authz.v1.authz_pb2 import Command
from authz.v1.hub_pb2 import SharedFacts, SpendRequest
from authz.work.books import Books, FleetFacts
from authz.work.desk import Desk
from authz.work.fields import Seconds
from authz.work.locks import DEFAULT_S
from authz.work.models import Account, Lock

SHARED_ID = "hub-"
FRESH_S = 10
WAIT_S = 3

_WORKER = re.compile(r"w-[0-9a-f]{8}")


def holder_at_hub(holder: str, machine: str) -> str:
    """A machine's name has no spaces, so no holder can pass for one on another."""
    return f"{holder} on {machine}"


class Sharing:
    def __init__(self, machine: str, connection: Connection) -> None:
        self._machine, self._connection = machine, connection
        self._facts: tuple[float, FleetFacts | None] = 0, None
        self._lock = threading.Lock()
        self.left: set[str] = set()
        """The sessions that have ended since the last exchange."""

    def facts(self) -> FleetFacts | None:
        """None when they are not known."""
        asked, facts = self._facts
        return facts if 0 <= time.time() - asked < FRESH_S else None

    @contextmanager
    def learning(self) -> Iterator[Callable[[SharedFacts], None]]:
        """Around an exchange. One runs at a time, so that no late answer brings back a lock that was released."""
        if not self._lock.acquire(timeout=WAIT_S):
            raise ServiceError("the hub is slow to answer")
        # By the wall clock, which goes on while a laptop sleeps.
        asked = time.time()

        def learn(facts: SharedFacts) -> None:
            locks = [Lock.model_validate_json(body) for body in facts.locks]
            pool = Account.model_validate_json(facts.pool) if facts.pool else None
            self._facts = asked, FleetFacts(locks, pool, holder_at_hub("", self._machine))

        try:
            yield learn
        except InputError:
            raise
        except BaseException:
            self._facts = 0, None
            raise
        finally:
            self._lock.release()

    def perform(self, desk: Desk, command: Command, arguments: dict[str, Any], here: Callable[[], Any]) -> object:
        """Carry a command out at the hub if it is about something shared, and `here` if not."""
        shared, kind, name = (
            desk.settings.shared,
            str(arguments.get("kind")).strip(),
            str(arguments.get("name")).strip(),
        )
        match command.verb:
            case "lock.acquire" if f"{kind}:{name}" in shared.locks:
                seconds = TypeAdapter(Seconds).validate_python(arguments.get("seconds") or DEFAULT_S)
                self.left.discard(desk.name)  # it was resumed
                return self._spend(desk, command, seconds)
            case "lock.release" if str(arguments.get("lock")).startswith(SHARED_ID):
                return self._spend(desk, command)
            case "lock.break" if str(arguments.get("lock")).startswith(SHARED_ID):
                raise InputError("that lock is the hub's: an owner can run `cedargate hub lock break`")
            case "budget.report" if kind in shared.pools:
                if arguments.get("to"):
                    raise InputError(f"`{kind}` is spent at the hub, where a cost is the machine's: leave out `--to`")
                return [*self._listed(desk, command), *(here() if kind in desk.settings.budgets else ())]
            case "lock.list" if shared.locks:
                return [*self._spend(desk, command), *here()]
            case "budget.list" if shared.pools:
                return [*self._listed(desk, command), *here()]
        return here()

    def release_abandoned(self, books: Books) -> None:
        """After an exchange. The hub sees no worker or session end, and may have been down when one did."""
        facts, left = self.facts() or FleetFacts([], None, ""), set(self.left)
        # After the facts, so that a worker which has only just started is among them.
        running = {worker.id for worker in books.workers()}
        for lock in facts.locks:
            holder = lock.holder.removesuffix(facts.suffix)
            if holder != lock.holder and (holder in left or (_WORKER.fullmatch(holder) and holder not in running)):
                # It may have expired, or been broken, meanwhile.
                with suppress(InputError):
                    self._send(holder, Command(verb="lock.release", arguments=json.dumps({"lock": lock.id})))
        self.left -= left

    def _listed(self, desk: Desk, command: Command) -> list[dict[str, Any]]:
        return [row | {"account": f"{row['account']} at the hub"} for row in self._spend(desk, command)]

    def _spend(self, desk: Desk, command: Command, seconds: int = 0) -> Any:  # noqa: ANN401 - JSON
        desk.ask("request", desk.standing.task, request={"seconds": seconds})
        return self._send(desk.name, command)

    def _send(self, holder: str, command: Command) -> Any:  # noqa: ANN401 - JSON
        # With an id, the try that follows a lost answer spends nothing more.
        sent = Command(verb=command.verb, arguments=command.arguments, id=command.id or new_id())
        with self.learning() as learn:
            answer = self._connection.call("Spend", SpendRequest(holder=holder, command=sent))
            learn(answer.shared)
        if answer.refusal:
            raise ServiceError(answer.refusal)
        return json.loads(answer.result)
