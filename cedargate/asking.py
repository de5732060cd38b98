"""Dry runs and capabilities, as an agent in this directory would get them."""

import os

from authz.client import session_for
from authz.connection import Connection
from authz.places import Places
from authz.v1 import authz_pb2 as pb
from hooks import hosts


class Asker:
    def __init__(self, places: Places, directory: str, host: str, profile: str | None = None) -> None:
        self._connection = Connection(places.state, "host")
        session = session_for(host, directory, os.environ, profile)
        session.confines = host not in hosts.NAMES or hosts.adapter(host).confines
        self._token = self._connection.call("OpenSession", pb.OpenSessionRequest(session=session)).token

    def dry_run(self, operation: pb.Operation) -> pb.DryRunResponse:
        call = pb.Call(token=self._token, operations=[operation])
        answer: pb.DryRunResponse = self._connection.call("DryRun", pb.DryRunRequest(call=call))
        return answer

    def capabilities(self) -> pb.GetCapabilitiesResponse:
        request = pb.GetCapabilitiesRequest(token=self._token)
        answer: pb.GetCapabilitiesResponse = self._connection.call("GetCapabilities", request)
        return answer


def project_of(directory: str) -> str:
    """The project that governs a directory, as the service finds it."""
    return Asker(Places.from_environment(), os.path.abspath(directory), "cli", "").capabilities().workspace
