"""Carrying out a rollback: all of it, or nothing.

The steps go into a journal. Every new file is then written beside its place, which is all that needs disk space,
and only after that is anything renamed or removed. Whatever a crash leaves, the next start clears or completes.
"""

import json
import os
import stat
from contextlib import suppress

from authz.errors import StoreError
from enforcement.ledger import states
from enforcement.ledger.planning import Step
from enforcement.ledger.states import State
from enforcement.ledger.store import Store, digest

_SYNCED_SINGLY = 500


class Journal:
    def __init__(self, store: Store, call: str, steps: list[Step]) -> None:
        self._store, self._call, self._steps = store, call, steps
        self._staged: dict[str, str] = {}
        self._ready = False

    @classmethod
    def left_over(cls, store: Store) -> list["Journal"]:
        found = []
        for call, body in store.rows("SELECT call, body FROM journal"):
            saved = json.loads(body)
            journal = cls(
                store, call, [(path, now and State(*now), new and State(*new)) for path, now, new in saved["steps"]]
            )
            journal._staged, journal._ready = saved["staged"], saved["ready"]
            found.append(journal)
        return found

    def apply(self) -> None:
        """Raises StoreError, with the workspace as it was, if a step cannot be done."""
        try:
            self._stage()
            if not all(_holds(path, now) for path, now, _ in self._steps):
                raise StoreError("a file changed while the rollback was being prepared")  # noqa: TRY301
            self._save(ready=True)
            self._commit()
        except (OSError, StoreError) as error:
            self._reverse()
            raise StoreError(f"nothing was rolled back: {error}") from None
        self._end()

    def resume(self) -> None:
        try:
            if self._ready:
                self._commit()
        except OSError:
            self._reverse()
        self._end()

    def _reverse(self) -> None:
        """Put back what has been changed so far."""
        self._clear()
        done = [(path, new, now) for path, now, new in self._steps if self._ready and not _holds(path, now)]
        if done:
            self._steps = done
            self._stage(ready=True)
            self._commit()
        self._end()

    def _stage(self, *, ready: bool = False) -> None:
        changing = {path for path, _, _ in self._steps}
        self._staged = {}
        for number, (path, _, new) in enumerate(self._steps):
            if new and new.kind != "directory":
                beside = os.path.dirname(path)
                while beside in changing or not os.path.isdir(beside):
                    beside = os.path.dirname(beside)
                self._staged[path] = f"{beside}/.cedargate-undo-{self._call}-{number}"
        self._save(ready=False)
        few = len(self._staged) <= _SYNCED_SINGLY
        for path, now, new in self._steps:
            if new and (staged := self._staged.get(path)):
                _write(staged, new, self._store.copy(new.hash), path if now else os.path.dirname(staged), durable=few)
        if not few:
            os.sync()
        if ready:
            self._save(ready=True)

    def _commit(self) -> None:
        """Safe to repeat. A path that someone has changed meanwhile is left as they made it."""
        for path, now, new in reversed(self._steps):
            leaves = now and (new is None or (now.kind == "directory") != (new.kind == "directory"))
            if now and leaves and _holds(path, now):
                (os.rmdir if now.kind == "directory" else os.unlink)(path)
        for path, now, new in self._steps:
            if new and new.kind == "directory" and not os.path.lexists(path):
                os.mkdir(path, new.mode | 0o700)
            elif os.path.lexists(self._staged.get(path, "")) and (_holds(path, now) or not os.path.lexists(path)):
                os.replace(self._staged[path], path)
        for path, _, new in reversed(self._steps):
            if new and new.kind == "directory" and (found := states.look(path)) and found.kind == "directory":
                os.chmod(path, new.mode)

    def _save(self, *, ready: bool) -> None:
        body = json.dumps({"steps": self._steps, "staged": self._staged, "ready": ready})
        self._store.rows("REPLACE INTO journal VALUES (?, ?)", [self._call, body])
        self._ready = ready
        self._store.flush()

    def _clear(self) -> None:
        for staged in self._staged.values():
            with suppress(FileNotFoundError):
                os.unlink(staged)

    def _end(self) -> None:
        self._clear()
        self._store.rows("DELETE FROM journal WHERE call = ?", [self._call])


def _write(staged: str, state: State, data: bytes, owned_like: str, *, durable: bool) -> None:
    if state.kind == "link":
        os.symlink(data, os.fsencode(staged))
        return
    with open(os.open(staged, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
        file.write(data)
        file.flush()
        with suppress(OSError):
            owner = os.lstat(owned_like)
            os.fchown(file.fileno(), owner.st_uid, owner.st_gid)
        os.fchmod(file.fileno(), stat.S_IMODE(state.mode))
        if durable:
            os.fsync(file.fileno())


def _holds(path: str, state: State | None) -> bool:
    found = states.look(path)
    if not found or not state or found[:2] != state[:2] or found.kind == "directory":
        return states.same(found, state)
    if found.kind == "link":
        return digest(os.readlink(os.fsencode(path))) == state.hash
    with open(path, "rb") as file:
        return digest(file.read()) == state.hash
