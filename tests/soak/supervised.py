"""A second project on the same machine, under the supervised preset, and the agents that work there."""

import copy
import json
import re
import time
from contextlib import closing

from authz.connection import Connection
from authz.directing import command, direct
from authz.errors import CedargateError
from authz.v1.authz_pb2 import RequestRequest
from cedargate import Client
from cedargate.admin import Admin
from tests.scratch import WORKSPACE_FILES, put
from tests.soak.agents import Host, Library, Worker
from tests.soak.leases import Leases
from tests.soak.locks import Locks
from tests.soak.tasks import Tasks
from tests.work.office import furnish

LOCKS = 4


class Office:
    def __init__(self, first, evidence):
        self.machine, self._evidence = copy.copy(first), evidence
        machine = self.machine
        machine.workspace = first.workspace.with_name("supervised")
        for name, text in (WORKSPACE_FILES | {"scripts/write.sh": 'echo written > "$1"\n'}).items():
            put(machine.workspace / name, text)
        machine.sh("git init -qb main")
        machine.cli("init", "--host", "claude", "--preset", "supervised")
        machine.settings = json.loads((machine.workspace / ".claude/settings.local.json").read_text())
        furnish(machine)
        machine.cli("policy", "accept", "--yes")
        self.leases, self.locks, self.tasks = Leases(self, evidence), Locks(evidence), Tasks(self, evidence)

    def human(self, verb, /, **arguments):
        """As the command line sends it, but it starts no daemon: recovery is not to be a human's doing."""
        with closing(Admin(self.machine.places, start=False).connection) as admin:
            return self.confirmed(verb, lambda: direct(admin, str(self.machine.workspace), verb, **arguments))

    def confirmed(self, verb, send):
        """The answer, or None. To be told that a lease or a lock has ended already is as good as ending it."""
        try:
            return send()
        except CedargateError as error:
            if "has ended already" in str(error):
                return True
            if "it is taken" in str(error):
                self._evidence.count("kept out")
            else:
                self._evidence.refused(f"{verb}: " + re.sub(r"\b[klt]-\w{8}", "ID", str(error)), self.machine)
            return None


class Supervised(Worker):
    """Its commands on locks and tasks go to the agents' socket, under its session's token."""

    def __init__(self, office, evidence, number):
        super().__init__(office.machine, evidence, f"agent{number}")
        self._office, self._lock = office, f"lock{number % LOCKS}"
        self._connection = Connection(office.machine.places.state, "agent")
        with Client(office.machine.workspace, host=self.host, session=self.name) as client:
            self._token = client.token

    def steps(self):
        return [self.read] * 3 + [self.edit] * 3 + [self.lock] * 2 + [self.command, self.revise]

    def request(self, verb, /, **arguments):
        sent = RequestRequest(token=self._token, command=command(verb, **arguments))
        return self._office.confirmed(verb, lambda: json.loads(self._connection.call("Request", sent).result))

    def lock(self, _call):
        self._office.locks.turn(self, self._lock)

    def revise(self, call):
        self._office.tasks.revise(self, call)

    def edit(self, call):
        self._try(call, lambda path: self.write(call, path, None))

    def _try(self, call, write):
        terms, began = self._office.leases.choose(self._chance), time.monotonic()
        if write(f"{terms.directory}/{call}.py"):
            self._office.leases.passed(terms, call, self.host, began)


class SupervisedLibrary(Supervised, Library):
    host = "python"


class SupervisedHost(Supervised, Host):
    host = "claude"

    def command(self, call):
        """Only the sandbox knows what the script writes."""

        def write(path):
            self.run(call, f"bash scripts/write.sh {path}")
            if written := (self.machine.workspace / path).exists():
                self.evidence.count("written by a script")
            return written

        self._try(call, write)
