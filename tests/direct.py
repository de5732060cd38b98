"""The command line without a process or a socket, for tests of what a command prints. Others cover the transport."""

import json
import threading

from typer.testing import CliRunner

from authz.errors import CedargateError
from authz.places import Places
from authz.service.server import _Methods
from cedargate import asking
from cedargate.admin import Admin
from cedargate.cli.main import app


class Direct:
    def __init__(self, gate):
        self._gate = gate

    def call(self, method, request):
        return getattr(_Methods(self._gate.service, threading.Event(), self, None), method)(request)

    def stream(self, method, request):
        return self.ListChanges(request) if method == "ListChanges" else self.call(method, request)

    def ListChanges(self, request):  # noqa: N802
        """No ledger runs here."""
        return iter(())


class CommandLine:
    def __call__(self, *arguments, expect=0, stdin=""):
        done = CliRunner().invoke(app, list(map(str, arguments)), input=stdin)
        done.said = done.output + str(done.exception if isinstance(done.exception, CedargateError | OSError) else "")
        if not isinstance(done.exception, CedargateError | OSError | SystemExit | None):
            raise done.exception
        assert done.exit_code == expect, done.said
        return done

    def json(self, *arguments, **options):
        return [json.loads(line) for line in self(*arguments, "--json", **options).stdout.splitlines()]


def command_line(gate, monkeypatch):
    monkeypatch.chdir(gate.workspace)
    monkeypatch.setenv("HOME", str(gate.home))
    monkeypatch.delenv("CEDARGATE_PROFILE", raising=False)
    monkeypatch.setattr(Places, "from_environment", lambda: gate.places)
    monkeypatch.setattr(asking, "Connection", lambda *_: Direct(gate))
    monkeypatch.setattr(Admin, "__init__", lambda admin, *_, **__: setattr(admin, "connection", Direct(gate)))
    return CommandLine()
