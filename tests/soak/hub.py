"""The hub that the soak's machine is enrolled in: a process of its own, on a scratch PostgreSQL."""

import time
from collections import Counter
from contextlib import ExitStack, suppress

from authz.errors import CedargateError
from cedargate.admin import HubAdmin
from tests.hub.team import free_address, replica_process
from tests.postgresql import PostgreSQL
from tests.scratch import Machine

_WRITING = "SELECT 1 FROM pg_locks WHERE locktype = 'advisory'"


class Hub(ExitStack):
    def __init__(self, root):
        super().__init__()
        self._owner, self._address = Machine(root), free_address()
        self._postgresql = self.enter_context(PostgreSQL.started())
        self._url = self._postgresql.database()
        self.start()
        self.callback(lambda: self._process.kill())  # noqa: PLW0108 - a restart makes another
        self._admin = HubAdmin(self._owner.places)

    def start(self):
        self._process = replica_process(
            self._owner.home, self._url, "--listen", self._address, "--address", self._address
        )

    def enrol(self, machine):
        machine.cli("hub", "join", self._owner.json("hub", "invite", "soak")[0]["token"], "--yes")

    def kill(self):
        """While it takes records in, if it does so within a few exchanges."""
        deadline = time.monotonic() + 6
        with self._postgresql.connect("postgres") as connection:
            while not connection.execute(_WRITING).fetchone() and time.monotonic() < deadline:
                time.sleep(0.005)
            self._process.kill()
        self._process.wait()

    def has(self, decision):
        with suppress(CedargateError):
            return bool(self._admin.record(decision))
        return False

    def lost(self, evidence):
        records = self._owner.json("hub", "log")
        copies = Counter(record["id"] for record in records)
        verified = self._owner.cli("hub", "log", "verify", expect=None)
        return [
            *(f"at the hub, decision {name}" for name in evidence.decisions_not_in(records)),
            *(f"at the hub, decision {name} is there {count} times" for name, count in copies.items() if count > 1),
            *([f"at the hub, chain: {verified.stdout}{verified.stderr}"] if verified.returncode else []),
        ]
