"""Which projects a human has accepted, and each policy that was ever in force."""

import json
import re

from pydantic import TypeAdapter
from sqlalchemy import delete, insert, select

from authz.errors import InputError
from authz.policy.compile import LayerFiles, Policy, Texts
from authz.store.chain import Body
from authz.store.database import Database
from authz.store.log import Entry, Log
from authz.store.tables import policies, projects


class Projects:
    def __init__(self, log: Log, user: str) -> None:
        self._log, self._user = log, user
        self._refresh()

    def accept(self, path: str, *, withdraw: bool = False) -> None:
        standing = "withdrawn" if withdraw else "accepted"
        with self._log.entry() as entry:
            _update(entry, path, standing=standing, held="")
            entry.append(f"project-{standing}", {"workspace": path, "user": self._user})
        self._refresh()

    def hold(self, path: str, texts: Texts) -> None:
        """Keep these texts in force, whatever is on disk, until a human accepts the project again."""
        with self._log.entry() as entry:
            _update(entry, path, held=json.dumps(texts))
            entry.append("policy-held", {"workspace": path})
        self._refresh()

    def loaded(self, path: str, policy: Policy) -> None:
        """Keep the texts, so that a decision can be replayed, and record a change."""
        with self._log.entry() as entry:
            if not entry.connection.scalar(select(policies.c.version).where(policies.c.version == policy.version)):
                files = json.dumps([layer._asdict() for layer in policy.files])
                # A webhook's address is as a rule a credential.
                files = re.sub(r"""(webhook\s*=\s*(?:\\"|')+https?://)[^\\'"]*""", r"\1redacted.invalid", files)
                entry.connection.execute(insert(policies), {"version": policy.version, "files": files})
            previous = _update(entry, path, policy_version=policy.version)["policy_version"]
            if previous != policy.version:
                entry.append(
                    "policy-changed", {"workspace": path, "policy_version": policy.version, "previous": previous}
                )

    def last_version(self, path: str) -> str:
        with self._log.database.read() as connection:
            return connection.scalar(select(projects.c.policy_version).where(projects.c.path == path)) or ""

    def _refresh(self) -> None:
        with self._log.database.write() as connection:
            rows = connection.execute(select(projects)).all()
            self.accepted = frozenset(row.path for row in rows if row.standing == "accepted")
            self.withdrawn = frozenset(row.path for row in rows if row.standing == "withdrawn")
            self.held: dict[str, Texts] = {
                row.path: tuple(map(tuple, json.loads(row.held))) for row in rows if row.held
            }


def stored_layers(database: Database, version: str) -> list[Body]:
    """The files of a policy that was once in force. Raises InputError for one that never was."""
    with database.read() as connection:
        files = connection.scalar(select(policies.c.files).where(policies.c.version == version))
    if not (layers := parsed_layers(files or "")):
        raise InputError(f"there is no policy version `{version}`")
    return layers


def parsed_layers(files: str) -> list[Body]:
    """Empty unless it is as `Projects.loaded` writes it."""
    try:
        return [layer._asdict() for layer in TypeAdapter(list[LayerFiles]).validate_python(json.loads(files))]
    except (ValueError, RecursionError):
        return []


def _update(entry: Entry, path: str, **values: str) -> dict[str, str]:
    """Returns the row as it was."""
    found = entry.connection.execute(select(projects).where(projects.c.path == path)).mappings().first()
    before = dict(found or {"path": path, "standing": "seen", "policy_version": "", "held": ""})
    entry.connection.execute(delete(projects).where(projects.c.path == path))
    entry.connection.execute(insert(projects), before | values)
    return before
