"""The agent sessions that a human has stopped."""

from sqlalchemy import delete, insert, select

from authz.errors import InputError
from authz.store.log import Journal
from authz.store.tables import freezes

EVERY = ""


class Freezes:
    def __init__(self, log: Journal, user: str) -> None:
        self._log, self._user = log, user
        self.fleet: frozenset[str] = frozenset()
        """Those that the hub has frozen, and that only it can lift."""

        with log.database.read() as connection:
            self.sessions: frozenset[str] = frozenset(connection.scalars(select(freezes.c.session)))

    def any(self) -> bool:
        return bool(self.sessions or self.fleet)

    def holds(self, session: str) -> bool:
        return EVERY in self.sessions or session in self.sessions or EVERY in self.fleet or session in self.fleet

    def set(self, session: str, reason: str, *, lift: bool) -> None:
        """Lifting `EVERY` lifts each session's own freeze too."""
        with self._log.entry() as entry:
            before = frozenset[str](entry.connection.scalars(select(freezes.c.session)))
            if lift and session != EVERY and EVERY in before:
                raise InputError("every session is frozen: lift that first, then freeze those that are to stay so")
            after = before | {session} if not lift else before - {session} if session else frozenset()
            if lift and after == before and self.fleet:
                raise InputError("only the hub lifts its own freeze, with `cedargate hub unfreeze`")
            if lift and after == before:
                raise InputError(f"session `{session}` is not frozen" if session else "nothing is frozen")
            entry.connection.execute(delete(freezes))
            for name in after:
                entry.connection.execute(insert(freezes), {"session": name})
            entry.append("unfrozen" if lift else "frozen", {"session": session, "user": self._user, "summary": reason})
        self.sessions = after
