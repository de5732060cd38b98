"""Runs a host's adapter on what the shim carried. To the service it is an ordinary client."""

import os
import shlex
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import structlog

from authz.client import refusal, session_for
from authz.connection import Connection
from authz.errors import CedargateError, InputError, ServiceError
from authz.text import encodable
from authz.v1 import authz_pb2 as pb
from authz.wire import MAX_CALL_BYTES
from hooks import calls, confining, hosts
from hooks.adapter import Adapter, Invocation, Reply
from hooks.briefing import briefing
from hooks.calls import ToolCall

_PATHS_PER_CALL = 5000


class Relay:
    def __init__(self, connection: Connection, state: str) -> None:
        self._connection, self._state, self._passed = connection, state, confining.Passed()
        self._opened = lru_cache(maxsize=1024)(self._open)

    def answer(self, invocation: Invocation) -> Reply:
        """Never raises: whatever goes wrong denies."""
        try:
            adapter = hosts.sender(invocation)
            if adapter.name != invocation.host and hosts.has_own_hook(adapter, invocation):
                return adapter.allow() if invocation.phase == "before" else Reply()
            if invocation.phase == "before":
                return self._before(adapter, invocation)
            call = _parse(adapter, invocation)
            token = self._token(adapter, invocation, call)
            return (
                self._start(adapter, call, token) if invocation.phase == "start" else self._after(adapter, call, token)
            )
        except CedargateError as error:
            return Reply.blocking(refusal(error).message)
        except Exception as error:  # noqa: BLE001
            structlog.get_logger().exception("relay failed", host=invocation.host)
            return Reply.blocking(refusal(f"an internal error ({type(error).__name__}); see `daemon.log`").message)

    def _before(self, adapter: Adapter, invocation: Invocation) -> Reply:
        call, operations, fault = ToolCall(), [], ""
        try:
            call = _parse(adapter, invocation)
            operations = calls.operations(call, adapter.tools)
        except InputError as error:
            fault = encodable(str(error))
        request = pb.Call(
            token=self._token(adapter, invocation, call),
            operations=operations,
            tool=call.tool,
            id=call.id,
            part_of=call.part_of,
            turn=call.turn,
            cwd=call.cwd,
            permission_mode=call.permission_mode,
            fault=fault,
            detail=call.detail(operations),
        )
        decision = self._connection.call("Check", pb.CheckRequest(call=request)).decision
        if decision.verdict != pb.VERDICT_DENY and not decision.approval and not invocation.confined:
            confining.make_way(call, operations)
        if decision.ticket and not invocation.confined:
            command = next(operation.exec for operation in decision.rewritten or operations if operation.exec)
            self._passed.add(adapter.name, call.session, command, decision.ticket)
            launch = confining.launcher(self._state, adapter.name, call.session, self._workspace(adapter, invocation, call))
            if changed := adapter.confined(call, [*launch, command]):
                return adapter.modify(decision.message, changed)
        return _encode(adapter, decision, call, operations)

    def resolve(self, request: dict[str, Any]) -> tuple[pb.ConfineRequest, list[str]]:
        """What a launcher's command was granted, and the arguments to run. One that no hook has seen gets no grant."""
        host, environment, session_id = request["host"], request["environment"], request["session"]
        session = session_for(host, request["workspace"] or request["cwd"], environment)
        session.id, program = session_id, ""
        if argv := request.get("argv"):
            command, program = shlex.join(argv), os.path.basename(argv[0])
        else:
            adapter = hosts.adapter(host)
            command, shell = adapter.launched(request["line"], environment)
            argv = [shell, "-c", request["line"]]
            if ticket := self._passed.take(host, session_id, command):
                return pb.ConfineRequest(ticket=ticket), argv
            session.confines, session.known_projects_only = True, not adapter.per_project
            session.settings_paths.extend(adapter.settings_paths(environment))
        token = self._passed.tokens.get((host, session_id)) or self._opened(session.SerializeToString())
        operations = [pb.Operation(exec=encodable(command))]
        call = pb.Call(token=token, cwd=encodable(request["cwd"]), operations=operations)
        return pb.ConfineRequest(call=call, host_program=encodable(program)), argv

    def _after(self, adapter: Adapter, call: ToolCall, token: str) -> Reply:
        def unreadable(paths: Iterable[str]) -> set[str]:
            return self._unreadable(token, call, list(dict.fromkeys(paths)))

        reply = adapter.withhold(call, unreadable)
        if reply == Reply() and (note := confining.explanation(self._connection, token, call)):
            reply = adapter.explain(call, note)
        if call.id:
            outcome = pb.OUTCOME_FAILED if call.failed else pb.OUTCOME_RAN
            try:
                self._connection.call(
                    "ReportOutcome", pb.ReportOutcomeRequest(token=token, call_id=call.id, outcome=outcome)
                )
            except ServiceError as error:
                structlog.get_logger().warning("outcome not recorded", error=str(error))
        return reply

    def _start(self, adapter: Adapter, call: ToolCall, token: str) -> Reply:
        limits = self._connection.call("GetCapabilities", pb.GetCapabilitiesRequest(token=token))
        return Reply() if limits.ungoverned else adapter.brief(briefing(limits), call)

    def _unreadable(self, token: str, call: ToolCall, paths: list[str]) -> set[str]:
        """Only a path that was seen to be allowed is left out."""
        hidden = set()
        for start in range(0, len(paths), _PATHS_PER_CALL):
            part = paths[start : start + _PATHS_PER_CALL]
            reads = pb.Call(token=token, tool=call.tool, cwd=call.cwd, operations=[pb.Operation(read=p) for p in part])
            answer = self._connection.call("DryRun", pb.DryRunRequest(call=reads))
            if answer.decision.verdict != pb.VERDICT_ALLOW:
                stopped = {access.operation for access in answer.accesses if access.verdict != pb.VERDICT_ALLOW}
                allowed = {access.operation for access in answer.accesses} - stopped
                hidden |= {path for position, path in enumerate(part) if position not in allowed}
        return hidden

    def _token(self, adapter: Adapter, invocation: Invocation, call: ToolCall) -> str:
        environment = invocation.environment
        session = session_for(adapter.name, self._workspace(adapter, invocation, call), environment)
        session.id, session.subagent_id, session.subagent_kind = call.session, call.subagent_id, call.subagent_kind
        session.known_projects_only, session.prompts = invocation.scope == "known", adapter.prompts
        session.settings_paths.extend(adapter.settings_paths(environment))
        call.cwd = os.path.join(session.workspace, call.cwd) if call.cwd else session.workspace
        session.confines = adapter.confines
        token = self._opened(session.SerializeToString())
        if not call.subagent_id and not invocation.confined:
            self._passed.remember(adapter.name, call.session, token)
        return token

    @staticmethod
    def _workspace(adapter: Adapter, invocation: Invocation, call: ToolCall) -> str:
        return invocation.confined or call.started_in or adapter.started_in(invocation)

    def _open(self, session: bytes) -> str:
        return str(
            self._connection.call("OpenSession", pb.OpenSessionRequest(session=pb.Session.FromString(session))).token
        )


def _parse(adapter: Adapter, invocation: Invocation) -> ToolCall:
    if len(invocation.payload) > MAX_CALL_BYTES:
        raise InputError(f"the payload is over {MAX_CALL_BYTES >> 20} MiB: send it in smaller parts")
    call = adapter.parse(invocation)
    call.cwd = call.cwd or call.started_in or adapter.started_in(invocation)
    return call


def _encode(adapter: Adapter, decision: pb.Decision, call: ToolCall, operations: list[pb.Operation]) -> Reply:
    if decision.verdict == pb.VERDICT_ALLOW:
        return adapter.allow()
    changed = _changed_input(call, operations, decision)
    if decision.rewritten and changed is None:
        return adapter.deny(f"{decision.message} It has not run: run the rewritten command yourself.")
    if decision.verdict == pb.VERDICT_MODIFY and changed:
        return adapter.modify(decision.message, changed)
    if decision.verdict == pb.VERDICT_ASK and not decision.approval:
        return adapter.ask(decision.message, changed)
    return adapter.deny(decision.message, abort=decision.abort)


def _changed_input(call: ToolCall, operations: list[pb.Operation], decision: pb.Decision) -> dict[str, Any] | None:
    """The tool's input with each rewritten command in its field. None if there is none, or one has no field."""
    commands = {old.exec: new.exec for old, new in zip(operations, decision.rewritten, strict=False) if old != new}
    fields = {name: value for name, value in call.input.items() if isinstance(value, str) and value in commands}
    if not commands or set(fields.values()) != set(commands):
        return None
    return call.input | {name: commands[value] for name, value in fields.items()}
