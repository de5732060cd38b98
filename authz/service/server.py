"""The gRPC face of the service. Agents, hooks and humans come in by separate sockets."""

import hmac
import json
import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from importlib.metadata import version
from typing import Any

import grpc
from google.protobuf.descriptor import MethodDescriptor, ServiceDescriptor
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from authz import wire
from authz.clock import now_us
from authz.errors import CedargateError, InputError
from authz.files import secret
from authz.places import INSTALLED_AT
from authz.service import approvals, steps
from authz.service.auditing import Auditing
from authz.service.confiner import Confiner
from authz.service.export import Ledger
from authz.service.gate import Gate
from authz.service.governing import govern
from authz.service.screening import screen
from authz.service.wording import safe
from authz.text import timestamp
from authz.v1 import admin_pb2 as admin
from authz.v1 import authz_pb2 as pb
from authz.work.desk import Runner

WORKERS = 128
SOCKETS = {
    "agent": [wire.AUTHORIZATION],
    "host": [wire.AUTHORIZATION, wire.SESSIONS],
    "admin": [wire.ADMIN, wire.LEDGER],
}


class _Methods(Auditing):
    """One method for each RPC, under the RPC's name."""

    # ruff: noqa: N802

    def __init__(self, gate: Gate, stopping: threading.Event, ledger: Ledger, run: Runner) -> None:
        self._gate, self._stopping, self._ledger, self._run = gate, stopping, ledger, run
        self._database, self._home = gate.log.database, gate.places.home
        self._confiner = Confiner(gate)
        self._started, self._version = timestamp(now_us()), version("cedargate")

    def Check(self, request: pb.CheckRequest) -> pb.CheckResponse:
        return pb.CheckResponse(decision=self._gate.check([request.call])[0])

    def CheckBatch(self, request: pb.CheckBatchRequest) -> pb.CheckBatchResponse:
        return pb.CheckBatchResponse(decisions=self._gate.check(request.calls))

    def CheckStream(self, requests: Iterator[pb.CheckStreamRequest]) -> Iterator[pb.CheckStreamResponse]:
        for request in requests:
            yield pb.CheckStreamResponse(decision=self._gate.check([request.call])[0])

    def DryRun(self, request: pb.DryRunRequest) -> pb.DryRunResponse:
        return self._gate.dry_run(request.call, confined=request.confined)

    def GetCapabilities(self, request: pb.GetCapabilitiesRequest) -> pb.GetCapabilitiesResponse:
        return self._gate.capabilities(request.token, settings_only=request.settings_only)

    def Request(self, request: pb.RequestRequest) -> pb.RequestResponse:
        from authz.work import commands

        tokens = self._gate.tokens
        session = tokens.session(tokens.ticket(request.ticket).token if request.ticket else request.token)
        return pb.RequestResponse(result=commands.of_agent(self._gate, session, request.command, self._run))

    def Direct(self, request: admin.DirectRequest) -> admin.DirectResponse:
        from authz.work import commands

        return admin.DirectResponse(result=commands.of_human(self._gate, request.directory, request.command, self._run))

    def OpenSession(self, request: pb.OpenSessionRequest) -> pb.OpenSessionResponse:
        return pb.OpenSessionResponse(token=self._gate.tokens.issue(request.session))

    def ReportOutcome(self, request: pb.ReportOutcomeRequest) -> pb.ReportOutcomeResponse:
        self._gate.report(request.token, request.call_id, request.outcome)
        return pb.ReportOutcomeResponse()

    def Confine(self, request: pb.ConfineRequest) -> pb.ConfineResponse:
        return self._confiner.confine(request)

    def CheckStep(self, request: pb.CheckStepRequest) -> pb.CheckStepResponse:
        return steps.check(self._gate, request)

    def ScreenPaths(self, request: pb.ScreenPathsRequest) -> pb.ScreenPathsResponse:
        return screen(self._gate, request)

    def Govern(self, request: admin.GovernRequest) -> admin.GovernResponse:
        return govern(self._gate, request)

    def GetStatus(self, _request: admin.GetStatusRequest) -> admin.GetStatusResponse:
        return admin.GetStatusResponse(
            pid=os.getpid(),
            version=self._version,
            started=self._started,
            state_dir=self._gate.places.state,
            records=self._gate.log.head.seq,
            projects=sorted(self._gate.projects.accepted),
            installed_at=INSTALLED_AT,
            public_key=self._gate.log.signer.public_key,
            frozen=sorted(self._gate.freezes.sessions | self._gate.freezes.fleet),
            workers=[one.id for one in self._gate.books.workers() if one.state != "planned"],
            hub=json.dumps(self._gate.hub.status()) if self._gate.hub else "",
        )

    def Stop(self, _request: admin.StopRequest) -> admin.StopResponse:
        self._stopping.set()
        return admin.StopResponse()

    def AcceptProject(self, request: admin.AcceptProjectRequest) -> admin.AcceptProjectResponse:
        if not request.workspace.startswith("/") or "\0" in request.workspace:
            raise InputError("`workspace` is not an absolute path")
        self._gate.projects.accept(os.path.realpath(request.workspace), withdraw=request.withdraw)
        return admin.AcceptProjectResponse()

    def ListApprovals(self, request: admin.ListApprovalsRequest) -> Iterator[admin.ListApprovalsResponse]:
        with self._gate.log.database.read() as connection:
            found = approvals.listed(connection, request.id, everything=request.all)
        yield from (admin.ListApprovalsResponse(approval=json.dumps(approval)) for approval in found)

    def AnswerApproval(self, request: admin.AnswerApprovalRequest) -> admin.AnswerApprovalResponse:
        answered = self._gate.answer(request.id, request.seconds, approve=request.approve)
        return admin.AnswerApprovalResponse(approval=json.dumps(answered))


@contextmanager
def guarded(context: grpc.ServicerContext, key: bytes | None) -> Iterator[None]:
    if key is not None:
        given = next((str(value) for name, value in context.invocation_metadata() if name == "authorization"), "")
        if not hmac.compare_digest(given.encode(), key):
            context.abort(grpc.StatusCode.UNAUTHENTICATED, "this call needs the admin key")
    try:
        yield
    except CedargateError as error:
        code = (
            grpc.StatusCode.INVALID_ARGUMENT if isinstance(error, InputError) else grpc.StatusCode.FAILED_PRECONDITION
        )
        context.abort(code, safe(str(error), 1000))


class Server:
    def __init__(self, gate: Gate, stopping: threading.Event, ledger: Ledger, run: Runner) -> None:
        """`ledger` has the methods of LedgerService, and `run` runs gates. Enforcement points provide both."""
        self._methods, self._ledger = _Methods(gate, stopping, ledger, run), ledger
        self._key = f"Bearer {secret(gate.places.key('admin'))}".encode()
        state = gate.places.state
        self._servers = [self._start(wire.address(state, name), services) for name, services in SOCKETS.items()]

    def stop(self, grace_s: float) -> None:
        for stopped in [server.stop(grace_s) for server in self._servers]:
            stopped.wait()

    def _start(self, address: str, services: list[ServiceDescriptor]) -> grpc.Server:
        server = grpc.server(ThreadPoolExecutor(WORKERS), options=wire.OPTIONS)
        checks = health.HealthServicer()
        health_pb2_grpc.add_HealthServicer_to_server(checks, server)
        for service in services:
            wire.serve(server, service, self._behaviour)
            checks.set(service.full_name, health_pb2.HealthCheckResponse.SERVING)
        names = [*(service.full_name for service in services), health.SERVICE_NAME, reflection.SERVICE_NAME]
        reflection.enable_server_reflection(names, server)
        server.add_insecure_port(address)
        server.start()
        return server

    def _behaviour(self, method: MethodDescriptor) -> Callable[..., Any]:
        answer = getattr(self._ledger if method.containing_service is wire.LEDGER else self._methods, method.name)
        key = self._key if method.containing_service in SOCKETS["admin"] else None

        def unary(request: object, context: grpc.ServicerContext) -> object:
            with guarded(context, key):
                return answer(request)

        def streaming(request: object, context: grpc.ServicerContext) -> Iterator[object]:
            with guarded(context, key):
                yield from answer(request)

        return streaming if method.server_streaming else unary
