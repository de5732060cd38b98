"""Which projects a human has accepted, and each policy that was ever in force."""

import json

from sqlalchemy import delete, insert, select

from authz.policy.compile import Policy
from authz.store.log import Entry, Log
from authz.store.tables import policies, projects


class Projects:
    def __init__(self, log: Log, user: str) -> None:
        self._log, self._user = log, user
        with log.database.read() as connection:
            rows = connection.execute(select(projects)).all()
        self.accepted = frozenset(row.path for row in rows if row.accepted)
        self._versions = {row.path: row.policy_version for row in rows}

    def accept(self, path: str, *, withdraw: bool = False) -> None:
        with self._log.entry() as entry:
            self._save(entry, path, self._versions.get(path, ""), accepted=not withdraw)
            entry.append("project-withdrawn" if withdraw else "project-accepted", {"workspace": path, "user": self._user})
            self.accepted = self.accepted - {path} if withdraw else self.accepted | {path}

    def loaded(self, path: str, policy: Policy) -> None:
        """Keep the texts, so that a decision can be replayed, and record a change."""
        with self._log.entry() as entry:
            if not entry.connection.scalar(select(policies.c.version).where(policies.c.version == policy.version)):
                files = json.dumps([layer._asdict() for layer in policy.files])
                entry.connection.execute(insert(policies), {"version": policy.version, "files": files})
            previous = self._versions.get(path, "")
            if previous == policy.version:
                return
            self._save(entry, path, policy.version, accepted=path in self.accepted)
            entry.append("policy-changed", {"workspace": path, "policy_version": policy.version, "previous": previous})
        self._versions[path] = policy.version

    def _save(self, entry: Entry, path: str, version: str, *, accepted: bool) -> None:
        entry.connection.execute(delete(projects).where(projects.c.path == path))
        entry.connection.execute(insert(projects), {"path": path, "accepted": accepted, "policy_version": version})
