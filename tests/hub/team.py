"""A hub and its members, with real TLS on loopback: in this process, or as the processes that a user would run."""

import socket
import subprocess
import sys
import time
from contextlib import ExitStack

from authz.hub import joining, membership, roster
from authz.hub.access import Access
from authz.hub.core import Hub
from authz.hub.replica import Replica
from authz.hub.uplink import Uplink
from authz.places import Places
from authz.store.database import Database
from tests.direct import CommandLine
from tests.scratch import InProcess, put

NO_DOCS = '@id("no-docs") forbid (principal, action in Action::"change", resource in Glob::"docs/**");'


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return f"127.0.0.1:{probe.getsockname()[1]}"


def eventually(condition, seconds=40):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never came about"
        time.sleep(0.05)
    return found


def account(root):
    places = Places(str(root), str(root / ".local/state/cedargate"), str(root / ".config/cedargate"), str(root / "etc"))
    places.remember()
    return places


def plain(url):
    """As a user would write it."""
    return url.set(drivername="postgresql").render_as_string()


def serving(command, log, **options):
    """A replica's process, once it listens."""
    with log.open("w") as output:
        process = subprocess.Popen(command, stdout=output, stderr=output, **options)
    eventually(lambda: "hub started" in log.read_text() or process.poll() is not None)
    assert process.poll() is None, log.read_text()
    return process


def replica_process(home, url, *options):
    command = [sys.executable, "-m", "cedargate", "serve", "--hub", plain(url), *options]
    return serving(command, home / "hub.log", env={"HOME": str(home)})


class Team(ExitStack):
    def __init__(self, root, url, monkeypatch):
        super().__init__()
        self.root, self._monkeypatch, self.owner = root, monkeypatch, account(root / "hub")
        self.hub = Hub(self.owner, Database(url), free_address())
        self.callback(self.hub.database.close)
        roster.found(self.hub)
        self.start()
        self.callback(self.stop)

    def start(self, access=None):
        self.replica = Replica(self.hub, access or Access())
        self._server = self.replica.listen(self.hub.address)

    def stop(self):
        self._server.stop(0).wait()

    def _as(self, places):
        self._monkeypatch.setattr(Places, "from_environment", lambda: places or self.owner)
        return CommandLine()

    def cli(self, *arguments, by=None, **options):
        """`cedargate hub ...`, by default as the owner."""
        return self._as(by)("hub", *arguments, **options)

    def json(self, *arguments, by=None, **options):
        return self._as(by).json("hub", *arguments, **options)

    def token(self, name, *options):
        return self.json("invite", name, *options)[0]["token"]

    def person(self, name, role):
        self.cli("join", self.token(name, "--role", role), by=(places := account(self.root / name)))
        return places

    def machine(self, name, *options, token=None, kind=InProcess):
        gate = kind(self.root / name)
        joining.join(gate.places, *membership.read_token(token or self.token(name, *options)))
        self.callback(lambda: gate.service.log.database.close())  # noqa: PLW0108 - a restart makes another
        return self.restarted(gate)

    def restarted(self, gate, changes=lambda _: []):
        gate.restart()
        gate.service.hub = Uplink(gate.service, changes, lambda: {str(gate.workspace)})
        gate.flush = gate.service.hub.flush
        return gate

    def events(self, kind):
        return [one for one in self.json("log", "--governance", "--machine", "hub") if one["kind"] == kind]

    def publish(self, text, *options, config=""):
        put(self.root / "bundle/policies/team.cedar", text)
        put(self.root / "bundle/config.toml", config)
        return self.json("publish", self.root / "bundle", "--yes", *options)[0]["bundle"]

    def member(self, name, *options):
        return next(member for member in self.json("members", *options) if member["name"] == name)
