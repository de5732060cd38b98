"""Where facts are kept. Each change is committed with its log record, and the live ones are in memory too."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, date, datetime, timedelta
from functools import cached_property, partial
from typing import Any, Generic, NamedTuple, TypeVar

from sqlalchemy import Select, delete, insert, select

from authz.errors import InputError
from authz.store.chain import Body
from authz.store.log import Entry, Journal, Log
from authz.store.tables import facts
from authz.text import label, microseconds
from authz.work.lessons import Candidate
from authz.work.models import Account, Answer, Fact, Lease, Lock, Worker
from authz.work.tasks.model import Debt, Task

HEARTBEAT_S = 15
ANSWERS_KEPT = timedelta(days=1)

F = TypeVar("F", bound=Fact)

_KINDS = {kind.__name__: kind for kind in (Lease, Lock, Account, Worker, Answer, Task, Debt, Candidate)}
_c = facts.c


class Shelf(Generic[F]):
    """The live facts of one kind in one workspace. A change makes a new shelf, so its identity is its version."""

    def __init__(self, by_id: Mapping[str, F]) -> None:
        self.by_id = by_id

    @cached_property
    def expiries(self) -> list[datetime]:
        return sorted(fact.expires for fact in self.by_id.values() if fact.expires)


_Shelves = dict[tuple[type[Fact], str], Shelf[Any]]
_EMPTY = Shelf[Any]({})


class FleetFacts(NamedTuple):
    """What a hub keeps for all its machines."""

    locks: list[Lock]
    pool: Account | None

    suffix: str
    """What follows a holder's name there, if it is on this machine."""


class Books:
    def __init__(self, log: Journal) -> None:
        self.log = log
        self.clock = partial(datetime.now, UTC)
        self.fleet: Callable[[], FleetFacts | None] = lambda: None
        self.when_left: list[Callable[[str], None]] = []
        """Each is called with the holder, as a session ends."""

        self.timer = time.monotonic
        self._opened = self.timer()
        self._beats: dict[str, float] = {}
        self._staged: tuple[Entry | None, _Shelves] = None, {}
        found: defaultdict[tuple[type[Fact], str], dict[str, Fact]] = defaultdict(dict)
        with log.database.read() as connection:
            for row in connection.execute(select(facts).where(_c.live).order_by(_c.changed_us)):
                found[_KINDS[row.kind], row.workspace][row.id] = _KINDS[row.kind].model_validate_json(row.body)
        self.shelves: _Shelves = {key: Shelf(by_id) for key, by_id in found.items()}
        if isinstance(log, Log):
            log.when_set_back.append(self._shorten)

    def _shorten(self, entry: Entry, lost_us: int) -> None:
        for (_, workspace), shelf in self.shelves.items():
            sheet = Sheet(self, workspace, entry)
            for fact in shelf.by_id.values():
                if fact.expires:
                    sheet.put(fact.but(expires=fact.expires - timedelta(microseconds=lost_us)))

    def staged(self, entry: Entry) -> _Shelves:
        """The shelves as this entry leaves them."""
        if self._staged[0] is not entry:
            self._staged = entry, dict(self.shelves)
            entry.then.append(partial(setattr, self, "shelves", self._staged[1]))
        return self._staged[1]

    @contextmanager
    def writing(self, workspace: str) -> Iterator["Sheet"]:
        with self.log.entry() as entry:
            yield Sheet(self, workspace, entry)

    def beat(self, worker: str) -> None:
        self._beats[worker] = self.timer()

    def state_of(self, worker: Worker) -> str:
        """A missed heartbeat counts at once, before it is written down."""
        if worker.ended:
            self._beats.pop(worker.id, None)
            return "ended"
        if self.timer() - self._beats.get(worker.id, self._opened) > HEARTBEAT_S:
            return {"starting": "indeterminate", "running": "recovery"}.get(worker.state, worker.state)
        return worker.state

    def workers(self) -> list[Worker]:
        return [one for (kind, _), shelf in self.shelves.items() if kind is Worker for one in shelf.by_id.values()]

    def keep_house(self) -> None:
        """Write down what time alone has changed."""
        now, shelves = self.clock(), self.shelves
        due = {place for (_, place), shelf in shelves.items() if shelf.expiries and shelf.expiries[0] <= now}
        for workspace in due | {worker.workspace for worker in self.workers() if self.state_of(worker) != worker.state}:
            with self.writing(workspace) as sheet:
                sheet.end_expired()
                for worker in sheet.live(Worker):
                    if (state := self.state_of(worker)) != worker.state:
                        sheet.put(worker.but(state=state))
                        sheet.note(f"worker-{state}", worker.id, worker=worker.id, task=worker.task)


class Sheet:
    """The facts of one workspace. With an entry, they can be changed."""

    def __init__(self, books: Books, workspace: str, entry: Entry | None = None) -> None:
        self.books, self.workspace, self.now, self._entry = books, workspace, books.clock(), entry
        self._shelves = books.staged(entry) if entry else books.shelves

    @property
    def today(self) -> date:
        """In the machine's time zone, as people write due dates."""
        return self.now.astimezone().date()

    @property
    def entry(self) -> Entry:
        if self._entry is None:
            raise AssertionError("this sheet is for reading")
        return self._entry

    def shelf(self, kind: type[F]) -> Shelf[F]:
        return self._shelves.get((kind, self.workspace), _EMPTY)

    def live(self, kind: type[F]) -> list[F]:
        return [fact for fact in self.shelf(kind).by_id.values() if fact.stands(self.now)]

    def every(self, kind: type[F]) -> list[F]:
        ended = [kind.model_validate_json(body) for (body,) in self.rows(self._stored(kind).where(~_c.live))]
        return sorted([*ended, *self.shelf(kind).by_id.values()], key=lambda fact: fact.created)

    def find(self, kind: type[F], name: str) -> F | None:
        if found := self.shelf(kind).by_id.get(name):
            return found
        rows = self.rows(self._stored(kind).where(_c.id == label(name)))
        return kind.model_validate_json(rows[0].body) if rows else None

    def get(self, kind: type[F], name: str) -> F:
        """Raises InputError if there is none."""
        if found := self.find(kind, name):
            return found
        raise InputError(f"there is no {kind.__name__.lower()} `{label(name)}` in `{self.workspace}`")

    def account(self, name: str) -> Account:
        return self.shelf(Account).by_id.get(name) or Account(id=name, workspace=self.workspace, created=self.now)

    def rows(self, query: Select[*tuple[Any, ...]]) -> list[Any]:
        if self._entry:
            return list(self._entry.connection.execute(query))
        with self.books.log.database.read() as connection:
            return list(connection.execute(query))

    def put(self, fact: F) -> F:
        kind, connection = type(fact), self.entry.connection
        key = {"kind": kind.__name__, "workspace": self.workspace, "id": fact.id}
        connection.execute(delete(facts).filter_by(**key))
        stored = {"live": not fact.ended, "changed_us": microseconds(self.now), "body": fact.model_dump_json()}
        connection.execute(insert(facts), key | stored)
        by_id = {**self.shelf(kind).by_id, fact.id: fact}
        if fact.ended:
            del by_id[fact.id]
        self._shelves[kind, self.workspace] = Shelf(by_id)
        return fact

    def note(self, kind: str, summary: str, **fields: object) -> None:
        body: Body = {"workspace": self.workspace, "summary": summary}
        self.entry.append(kind, body | {name: value for name, value in fields.items() if value not in ("", None)})

    def end_expired(self) -> None:
        """For good, so that a clock that is set back cannot revive a lease whose files have gone to another."""
        for kind in (Lease, Lock, Worker):
            for fact in self.shelf(kind).by_id.values():
                if not fact.stands(self.now):
                    self.put(fact.but(ended="expired"))
                    if kind is Worker:
                        self.release(fact.id, "its plan has expired")

    def release(self, holder: str, why: str) -> None:
        """End all that a holder has."""
        held: list[Lease | Lock] = [*self.shelf(Lease).by_id.values(), *self.shelf(Lock).by_id.values()]
        for fact in held:
            if fact.holder == holder:
                self.put(fact.but(ended=why))

    def remember(self, command: str, result: object) -> None:
        old = _c.live.is_(False), _c.kind == Answer.__name__, _c.changed_us < microseconds(self.now - ANSWERS_KEPT)
        self.entry.connection.execute(delete(facts).where(*old))
        self.put(Answer(id=command, workspace=self.workspace, created=self.now, ended="answered", result=result))

    def _stored(self, kind: type[Fact]) -> Select[*tuple[Any, ...]]:
        return select(_c.body).where(_c.kind == kind.__name__, _c.workspace == self.workspace)
