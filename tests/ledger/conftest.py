import json
import subprocess
import threading
import uuid

import pytest

from authz.connection import Connection
from authz.files import secret
from authz.service.server import Server
from authz.v1 import ledger_pb2 as pb
from enforcement.ledger.service import LedgerService
from enforcement.ledger.store import Store
from enforcement.ledger.writer import Writer
from hooks.adapter import Invocation
from hooks.relay import Relay
from tests.scratch import put


class Bench:
    """The service, the relay and the ledger in this process. Commands really run."""

    def __init__(self, gate):
        self.gate, self.root = gate, gate.workspace
        self.start()

    def start(self):
        places = self.gate.places
        host = Connection(places.state, "host", start=False)
        admin = Connection(places.state, "admin", key=secret(places.key("admin")), start=False)
        self.writer = Writer(Store(places.state), host, places.home, self.gate.service.freezes.any)
        self.service = LedgerService(self.writer, host, admin)
        self.server = Server(self.gate.service, threading.Event(), self.service, run=None)
        self.relay = Relay(host, self.writer, places.state)
        self.service.recover()

    def stop(self):
        self.writer.close()
        self.server.stop(0)

    def restart(self):
        self.stop()
        self.start()

    def settle(self):
        """Wait for the ledger's own threads."""
        for path in list(self.writer._roots.live):  # noqa: SLF001
            self.writer._roots.submit(path, lambda root: None).result()  # noqa: SLF001

    def send(self, phase, task="", **fields):
        payload = {"session_id": "s1", "cwd": str(self.root), "permission_mode": "default"} | fields
        environment = {"CLAUDE_PROJECT_DIR": str(self.root), "CEDARGATE_TASK": task}
        return self.relay.answer(
            Invocation("claude", "all", phase, str(self.root), environment, json.dumps(payload).encode())
        )

    def begin(self, tool, given, **fields):
        """Returns the function that reports the call's end."""
        fields = {"tool_name": tool, "tool_input": given, "tool_use_id": uuid.uuid4().hex} | fields
        reply = self.send("before", **fields)
        assert reply.status == 0, reply
        return lambda **more: self.send("after", **fields | more).stdout

    def shell(self, command, **fields):
        end = self.begin("Bash", {"command": command}, **fields)
        failed = subprocess.run(
            ["bash", "-c", command], cwd=self.root, env=self.gate.env, capture_output=True, check=False
        ).returncode
        return end(hook_event_name="PostToolUseFailure" if failed else "PostToolUse")

    def script(self, text, **fields):
        """Changes that no reading of the command could foresee."""
        return self.shell(f"sh {put(self.gate.root / 'script.sh', text)}", **fields)

    def write(self, name, text, **fields):
        end = self.begin("Write", {"file_path": str(self.root / name), "content": ""}, **fields)
        put(self.root / name, text)
        return end()

    def records(self, **wanted):
        request = pb.ListChangesRequest(filter=pb.ChangeFilter(**wanted), diffs=True)
        return [json.loads(answer.record) for answer in self.service.ListChanges(request)]

    def plan(self, *, uncertain=False, answer=None, digest="", **wanted):
        request = pb.RollbackRequest(
            filter=pb.ChangeFilter(**wanted), include_uncertain=uncertain, answer=answer, digest=digest
        )
        return json.loads(self.service.Rollback(request).plan)

    def rollback(self, **wanted):
        """Applies it unless there is a conflict."""
        plan = self.plan(**wanted)
        return plan if plan["conflicts"] else self.plan(answer=pb.ANSWER_ACCEPT, digest=plan["digest"], **wanted)

    def tree(self, below=""):
        found = {}
        for path in (self.root / below).rglob("*"):
            if ".git" not in path.parts:
                content = path.readlink() if path.is_symlink() else None if path.is_dir() else path.read_bytes()
                found[str(path.relative_to(self.root))] = path.lstat().st_mode, content
        return found

    def copies(self):
        self.settle()
        return b"\n".join(self.writer.store.copy(name) for (name,) in self.writer.store.rows("SELECT hash FROM copies"))


@pytest.fixture
def bench(gate):
    made = Bench(gate)
    yield made
    made.stop()
