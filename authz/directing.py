"""Sending a command about leases, locks, budgets, workers, tasks or knowledge."""

import json
import secrets
from typing import Any

from authz.connection import Connection
from authz.text import encodable
from authz.v1.admin_pb2 import DirectRequest
from authz.v1.authz_pb2 import Command


def command(verb: str, /, **arguments: object) -> Command:
    """An argument that is None is left out."""
    given = {name: value for name, value in arguments.items() if value is not None}
    return Command(verb=verb, arguments=json.dumps(given), id=secrets.token_hex(8))


def direct(admin: Connection, directory: str, verb: str, /, **arguments: object) -> Any:  # noqa: ANN401 - JSON
    """As a human. It waits as long as the command takes, for gates may run."""
    request = DirectRequest(directory=encodable(directory), command=command(verb, **arguments))
    return json.loads(admin.call("Direct", request, patient=verb.startswith("task.") or verb == "worker.end").result)
