"""The one writer: a rollback point before each allowed change, and a record after it."""

import os
import secrets
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import AbstractContextManager, suppress
from functools import partial
from typing import NamedTuple, TypeVar

import structlog

from authz.clock import now_us, uptime_us
from authz.connection import Connection
from authz.screen import Screen
from authz.v1 import authz_pb2 as pb
from enforcement.ledger import closing, records, states
from enforcement.ledger.calls import Actor, OpenCall, OpenCalls, attribute, reclaim
from enforcement.ledger.closing import UNCONFIRMED, unfollowed
from enforcement.ledger.keeper import Keeper
from enforcement.ledger.records import Record
from enforcement.ledger.roots import Root, Roots
from enforcement.ledger.states import Copier
from enforcement.ledger.store import Store
from enforcement.ledger.turns import Turns

T = TypeVar("T")

WAIT_S = 4.0
MAX_OPEN = 64
OPEN_US = 3_600_000_000


class Event(NamedTuple):
    """A tool call, as a hook reports it."""

    key: str
    actor: Actor
    token: str
    tool: str = ""
    turn: str = ""
    task: str = ""


def opened(event: Event, decision: pb.Decision) -> OpenCall:
    footprint = decision.footprint
    return OpenCall(
        id=secrets.token_hex(6),
        started_us=now_us(),
        project=footprint.project,
        root=footprint.root,
        decision=decision.id,
        policy_version=decision.policy_version,
        open_ended=footprint.open_ended,
        readable=set(map(os.fsdecode, footprint.readable)),
        by_git=footprint.by_git,
        named=list(map(os.fsdecode, footprint.changes)),
        file_bytes=footprint.limits.file_bytes,
        root_bytes=footprint.limits.bytes // 2,
        **event._asdict(),
    )


class Writer:
    def __init__(self, store: Store, connection: Connection, home: str, frozen: Callable[[], bool]) -> None:
        self.store, self.calls = store, OpenCalls(store)
        self._connection, self._keeper, self._turns = connection, Keeper(store, connection, frozen), Turns(store)
        self._roots = Roots(store, os.path.realpath(home))
        self._limits: pb.LedgerLimits | None = None
        self._shedding: OpenCall | None = None
        self._starting: dict[str, OpenCall] = {}

    def before(self, event: Event, decision: pb.Decision) -> str:
        """Take the rollback point. Returns what the agent and its user must be told, if it is not whole.

        Raises:
            CedargateError: none could be taken, so the call must not run.

        """
        footprint, session = decision.footprint, event.actor.conversation
        self._turns.read(session, event.turn, list(footprint.reads))
        if not (footprint.changes or footprint.open_ended) or self._find(event.key):
            return ""
        self._limits, call = footprint.limits, opened(event, decision)
        call.turn, call.intent, call.derived_from = self._turns.context(session, event.turn)
        if not call.open_ended:
            self.begin(call)
            if (root := self._roots.live.get(call.root)) is None or root.policy_version != call.policy_version:
                self._later(call, self._tidy)
            self._shed()
            return ""
        with self._roots.at_rest(call.root, call.policy_version) as root:
            if root and not call.named:
                self.calls.add(call)
                self._shed()
                return ""
        self._starting[call.key] = call
        try:
            return self._later(call, self._begin_watching).result(WAIT_S)
        except TimeoutError:
            call.notes.append("The workspace was still being copied as the call began, so changes may be missing.")
            return "Cedargate is still copying this workspace, so this call's changes may not be undoable."

    def prepare(self, event: Event, decision: pb.Decision) -> None:
        """Start copying a workspace ahead of its first command."""
        self._later(opened(event, decision), self._catch_up)

    def after(self, key: str, outcome: str) -> Record | None:
        """Write the record, if the call changed anything. None too when that takes long: it goes on unseen."""
        call = self._find(key)
        if call is None:
            return None
        call.reported = outcome
        if not call.open_ended:
            return self.finish(call, outcome)
        with suppress(TimeoutError):
            return self._later(call, partial(self._close, outcome=outcome)).result(WAIT_S)
        return None

    def prompted(self, actor: Actor, turn: str, prompt: str) -> None:
        self._turns.begin(actor.conversation, turn, prompt)
        self.rested(actor)

    def rested(self, actor: Actor) -> None:
        """The agent is between turns. Its open calls were refused at the host's prompt, or cut off."""
        if os.path.exists(self.store.path):
            self._abandon([call for call in self.calls.listed() if call.actor == actor])

    def begin(self, call: OpenCall) -> None:
        """For a call that changes only the paths that it names."""
        self._flush(call)
        with self.copier(call) as copier:
            parents = {above: None for path in call.named for above in _missing_parents(path)}
            call.before = parents | copier.copied({path: states.look(path) for path in call.named})
            call.named += parents
            self.calls.add(call)

    def finish(self, call: OpenCall, outcome: str) -> Record | None:
        """For the same."""
        self._flush(call)
        return self._record(call, outcome, [])

    def copier(self, call: OpenCall) -> AbstractContextManager[Copier]:
        return self._keeper.copier(call)

    def keep_house(self) -> None:
        """Close the calls that will never report, or whose record could not be written, and prune."""
        if self._limits:
            now = uptime_us()
            self._abandon([c for c in self.calls.listed() if c.reported or abs(now - c.uptime_us) > OPEN_US])
            self._keeper.prune(self._limits, self.calls, self._roots)

    def close(self) -> None:
        self._roots.close()
        self.store.close()

    def _find(self, key: str) -> OpenCall | None:
        return self._starting.get(key) or self.calls.get(key)

    def _later(self, call: OpenCall, job: Callable[[Root, OpenCall], T]) -> "Future[T]":
        done = self._roots.submit(call.root, lambda root: job(root, call))
        done.add_done_callback(_log_failure)
        return done

    def _abandon(self, calls: list[OpenCall]) -> None:
        for call in calls:
            if call.undoes is None:
                self._later(call, partial(self._close, outcome=call.reported or UNCONFIRMED))

    def _shed(self) -> None:
        """A host that never reports an end must not fill the store."""
        if len(under_way := self.calls.listed()) > 2 * MAX_OPEN and under_way[0] is not self._shedding:
            self._shedding = under_way[0]
            self._abandon(under_way[:-MAX_OPEN])

    def _flush(self, call: OpenCall) -> None:
        """Have the commands under way take what has changed so far, so that it can be told from what comes next."""
        if self.calls.watching(call.root):
            with suppress(TimeoutError):
                self._later(call, self._catch_up).result(WAIT_S)

    def _catch_up(self, root: Root, call: OpenCall) -> None:
        named = [name.rstrip("/") for name in call.named]
        with self.copier(call) as copier, root.catch_up(copier, call.root_bytes, named) as changes:
            if changes and (watching := self.calls.watching(root.path)):
                editing = [other for other in self.calls.listed() if not other.open_ended]
                attribute(changes, watching, editing)
                self.calls.update(other for other in (*watching, *editing) if other.seen)

    def _tidy(self, root: Root, call: OpenCall) -> None:
        with self.copier(call) as copier:
            forgot = root.apply_policy(call.policy_version, call.project, copier)
        self._shed()
        if self._limits and (forgot or not call.open_ended):
            self._keeper.prune(self._limits, self.calls, self._roots, soon=forgot)

    def _begin_watching(self, root: Root, call: OpenCall) -> str:
        try:
            self._tidy(root, call)
            self._catch_up(root, call)
            named = [path for name in call.named if (path := name.rstrip("/")) != root.path]
            beyond = [path for path in named if not (root.mirror and root.mirror.covers(path))]
            call.ignored = [path for path in beyond if root.mirror and path.startswith(root.path + "/")]
            with self.copier(call) as copier:
                call.before = copier.copied({path: unfollowed(call, path) for path in beyond})
                if root.unfollowed:
                    call.notes.append(
                        f"Only the files that the call names were watched: {root.path} {root.unfollowed}."
                    )
                self.calls.add(call)
        finally:
            self._starting.pop(call.key, None)
        if not root.unfollowed or root.announced:
            return ""
        root.announced = True
        return f"Cedargate cannot undo what scripts change here: {root.path} {root.unfollowed}."

    def _close(self, root: Root, call: OpenCall, outcome: str) -> Record | None:
        if self.calls.get(call.key) is not call:
            return None
        if not call.open_ended:
            return self._record(call, outcome, [])
        self._catch_up(root, call)
        record = self._record(call, outcome, list(root.mirror.ignored_directories) if root.mirror else [])
        if record and self._limits:
            self._keeper.prune(self._limits, self.calls, self._roots)
        return record

    def _record(self, call: OpenCall, outcome: str, unwatched: list[str]) -> Record | None:
        with self.copier(call) as copier:
            closing.look_at_named(call, copier)
            with self.store.transaction():
                closing.settle(call, outcome, unwatched)
                ended = call.model_copy(update={"seen": dict(call.seen)})
            confirmed = outcome != UNCONFIRMED
            violations = closing.violations(ended, Screen(self._connection, call.token)) if confirmed else []
            with self.calls.closing(call) as first:
                # An edit that ended meanwhile has taken its own change back.
                ended.seen = closing.changed(ended)
                if not first or not (violations or closing.noteworthy(ended)):
                    return None
                if confirmed and not call.open_ended:
                    reclaim(ended, others := [other for other in self.calls.listed() if other is not call])
                    self.calls.update(other for other in others if other.open_ended or other.seen)
                return records.write(self.store, ended, outcome, violations)


def _missing_parents(path: str) -> Iterator[str]:
    while not os.path.lexists(path := os.path.dirname(path)):
        yield path


def _log_failure(done: "Future[T]") -> None:
    if error := done.exception():
        structlog.get_logger().error("ledger failed", exc_info=error)
