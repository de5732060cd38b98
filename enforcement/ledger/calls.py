"""Calls that are under way, and which of them made a change."""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from pydantic import BaseModel, Field

from authz.clock import uptime_us
from authz.errors import StoreError
from enforcement.ledger.mirror import Change
from enforcement.ledger.states import State, same
from enforcement.ledger.store import Store

SOMEONE = "someone else"


class Actor(BaseModel, frozen=True):
    """An agent has a `host`, and a human a `user`."""

    host: str = ""
    session: str = ""
    subagent: str = ""
    subagent_kind: str = ""
    user: str = ""

    @property
    def conversation(self) -> str:
        return f"{self.host}/{self.session}"

    @property
    def name(self) -> str:
        return self.user or "/".join(filter(None, [self.host, self.session, self.subagent]))


class Seen(BaseModel):
    before: State | None = None
    after: State | None = None
    shared_with: set[str] = Field(default_factory=set)
    """Other agents that may have made this change."""

    alone: bool = True
    """Whether no other call at all may have."""

    def share(self, call: "OpenCall", suspects: list["OpenCall"]) -> None:
        self.shared_with |= {other.actor.name for other in suspects if other.actor != call.actor}
        self.alone &= all(other is call for other in suspects)


class OpenCall(BaseModel):
    id: str
    key: str
    """The same for every hook event of one tool call."""

    actor: Actor
    started_us: int
    project: str
    root: str
    token: str
    policy_version: str
    file_bytes: int
    root_bytes: int
    """The most that is copied of one file, and of the root."""

    tool: str = ""
    turn: str = ""
    task: str = ""
    intent: str = ""
    decision: str = ""
    derived_from: list[str] = Field(default_factory=list)
    undoes: list[str] | None = None
    """Set for a rollback."""

    uptime_us: int = Field(default_factory=uptime_us)
    """When it started, by a clock that nobody sets."""

    reported: str = ""
    """What its host said became of it."""

    open_ended: bool = False
    by_git: bool = False
    named: list[str] = Field(default_factory=list)
    """The paths that it was expected to change. One that ends in `/` stands for a tree."""

    readable: set[str] = Field(default_factory=set)
    """Those of them that may be copied with no further question."""

    before: dict[str, State | None] = Field(default_factory=dict)
    """Of the named paths that no mirror follows for it."""

    ignored: list[str] = Field(default_factory=list)
    """Those of them that lie in an ignored directory, and are not copied."""

    seen: dict[str, Seen] = Field(default_factory=dict)
    notes: list[str] = Field(default_factory=list)

    def names(self, path: str) -> bool:
        return any(path == name or (name[-1] == "/" and f"{path}/".startswith(name)) for name in self.named)


def attribute(changes: Iterable[Change], watching: list[OpenCall], editing: list[OpenCall]) -> None:
    """Give each change to those of `watching` that may have made it. An agent that named the path beats the others.

    `editing` are the calls that change only what they name. Each takes its own back as it ends: see `reclaim`.
    """
    for path, before, after in changes:
        naming = [call for call in watching if call.names(path)]
        agents = {call.actor for call in naming}
        suspects = [call for call in watching if not agents or call.actor in agents]
        editors = [call for call in editing if call.names(path)]
        for call in suspects:
            seen = call.seen.setdefault(path, Seen(before=before, after=before))
            if not same(seen.after, before):
                seen.shared_with.add(SOMEONE)
            seen.after = after
            seen.share(call, [*suspects, *editors])
        for call in editors:
            seen = call.seen.setdefault(path, Seen())
            seen.share(call, naming)
            seen.alone &= not suspects


def reclaim(editor: OpenCall, others: Iterable[OpenCall]) -> None:
    """An editing call has run, so what it changed is its own, unless another call named the same path."""
    for other in others:
        for path, own in editor.seen.items():
            if other.names(path):
                own.share(editor, [other])
                other.seen.setdefault(path, Seen()).share(other, [editor])
            elif (seen := other.seen.get(path)) and same(seen.after, own.after):
                seen.after = own.before
                seen.shared_with.discard(editor.actor.name)
                if same(seen.before, seen.after):
                    del other.seen[path]


class OpenCalls:
    """They are stored, so that a call which outlives the daemon still gets its record."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._calls: dict[str, OpenCall] | None = None

    @property
    def used(self) -> bool:
        return self._calls is not None

    def get(self, key: str) -> OpenCall | None:
        return self._loaded().get(key) if self.used or os.path.exists(self._store.path) else None

    def listed(self) -> list[OpenCall]:
        """The oldest first."""
        return list(self._loaded().values())

    def watching(self, root: str) -> list[OpenCall]:
        return [call for call in self.listed() if call.open_ended and call.root == root]

    def add(self, call: OpenCall) -> None:
        with self._store.transaction() as connection:
            connection.execute("INSERT INTO calls VALUES (?, ?)", [call.id, _stored(call)])
        self._loaded()[call.key] = call

    def update(self, calls: Iterable[OpenCall]) -> None:
        for call in calls:
            self._store.rows("UPDATE calls SET body = ? WHERE id = ?", [_stored(call), call.id])

    @contextmanager
    def closing(self, call: OpenCall) -> Iterator[bool]:
        """The transaction that ends a call. It gives False if another has ended it already."""
        with self._store.transaction() as connection:
            yield bool(connection.execute("DELETE FROM calls WHERE id = ?", [call.id]).rowcount)
        self._loaded().pop(call.key, None)

    def _loaded(self) -> dict[str, OpenCall]:
        if self._calls is None:
            with self._store.transaction() as connection:
                try:
                    stored = [OpenCall(**json.loads(body)) for (body,) in connection.execute("SELECT body FROM calls")]
                except (ValueError, TypeError):
                    raise StoreError(
                        f"the ledger `{self._store.path}` is damaged: an open call cannot be read"
                    ) from None
                if self._calls is None:
                    self._calls = {call.key: call for call in sorted(stored, key=lambda call: call.started_us)}
        return self._calls


def _stored(call: OpenCall) -> str:
    """Not pydantic's own JSON, which refuses a file name that is not UTF-8."""
    return json.dumps(vars(call), default=lambda value: sorted(value) if isinstance(value, set) else vars(value))
