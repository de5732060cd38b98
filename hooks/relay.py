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
from authz.screen import Screen
from authz.streams import CheckStreams
from authz.text import encodable
from authz.v1 import authz_pb2 as pb
from authz.wire import MAX_CALL_BYTES
from enforcement.ledger.writer import Event, Writer
from hooks import calls, confining, hosts, recording
from hooks.adapter import Adapter, Invocation, Reply
from hooks.briefing import briefing
from hooks.calls import ToolCall
from hooks.rescue import NOTED


class Relay:
    def __init__(self, connection: Connection, ledger: Writer, state: str) -> None:
        self._connection, self._ledger = connection, ledger
        self._checks = CheckStreams(connection)
        self._state, self._passed = state, confining.Passed()
        self._opened = lru_cache(maxsize=1024)(self._open)

    def close(self) -> None:
        self._checks.close()

    def answer(self, invocation: Invocation) -> Reply:
        """Never raises: whatever goes wrong denies."""
        try:
            adapter = hosts.sender(invocation)
            if adapter.name != invocation.host and hosts.has_own_hook(adapter, invocation):
                return adapter.allow() if invocation.phase == "before" else Reply()
            if invocation.phase == "before":
                return self._before(adapter, invocation)
            call = _parse(adapter, invocation)
            event = recording.event(adapter.name, invocation, call, self._token(adapter, invocation, call))
            if invocation.late:
                # Only the outcome: whatever has changed on disk by now may be a person's work.
                self._report(event.token, call)
                return Reply()
            phases = {"start": self._start, "prompt": self._prompt, "rest": self._rest}
            return phases.get(invocation.phase, self._after)(adapter, call, event)
        except CedargateError as error:
            cause = str(error)
        except Exception as error:  # noqa: BLE001
            structlog.get_logger().exception("relay failed", host=invocation.host)
            cause = f"an internal error ({type(error).__name__}); see `daemon.log`"
        return Reply() if invocation.phase in NOTED else Reply.blocking(refusal(cause).message)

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
            wants_footprint=True,
        )
        decision = self._checks.check(request)
        reply = _encode(adapter, decision, call, operations)
        if not reply.status and not invocation.confined:
            reply = self._confine(adapter, invocation, call, decision, operations) or reply
        # A step of another call is in that one's record.
        if reply.status or call.part_of or not decision.HasField("footprint"):
            return reply
        call.input = _changed_input(call, operations, decision) or call.input
        warning = recording.before(
            self._ledger, recording.event(adapter.name, invocation, call, request.token), decision
        )
        return adapter.also_tell(reply, warning, call, "before")

    def _confine(
        self, adapter: Adapter, invocation: Invocation, call: ToolCall, decision: pb.Decision, given: list[pb.Operation]
    ) -> Reply | None:
        """Prepare for a call that may run. Returns the answer, if that takes a change to the call."""
        confining.make_way(call, given)
        if not decision.ticket:
            return None
        command = next(operation.exec for operation in decision.rewritten or given if operation.exec)
        self._passed.add(adapter.name, call.session, command, decision.ticket)
        launch = confining.launcher(self._state, adapter.name, call.session, self._workspace(adapter, invocation, call))
        if (changed := adapter.confined(call, [*launch, command])) is None:
            return None
        call.input = changed
        return adapter.modify(decision.message, changed)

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

    def _after(self, adapter: Adapter, call: ToolCall, event: Event) -> Reply:
        token = event.token
        # First, so that no failure or delay of what follows can lose it.
        self._report(token, call)
        reply = adapter.withhold(call, lambda paths: self._unreadable(token, call, paths))
        notes = recording.after(self._ledger, adapter.name, call), confining.explanation(self._connection, token, call)
        return adapter.also_tell(reply, "\n".join(filter(None, notes)), call, "after")

    def _report(self, token: str, call: ToolCall) -> None:
        if not call.id:
            return
        outcome = pb.OUTCOME_FAILED if call.failed else pb.OUTCOME_RAN
        try:
            self._connection.call(
                "ReportOutcome", pb.ReportOutcomeRequest(token=token, call_id=call.id, outcome=outcome)
            )
        except ServiceError as error:
            structlog.get_logger().warning("outcome not recorded", error=str(error))

    def _start(self, adapter: Adapter, call: ToolCall, event: Event) -> Reply:
        limits = self._connection.call("GetCapabilities", pb.GetCapabilitiesRequest(token=event.token))
        if limits.ledger:
            footprint = pb.Footprint(project=limits.workspace, root=limits.root, limits=limits.ledger_limits)
            self._ledger.prepare(event, pb.Decision(footprint=footprint))
        return Reply() if limits.ungoverned else adapter.brief(briefing(limits), call)

    def _prompt(self, _adapter: Adapter, call: ToolCall, event: Event) -> Reply:
        """A subagent's errand is not the user's request."""
        request = pb.GetCapabilitiesRequest(token=event.token, settings_only=True)
        if not call.subagent_id and self._connection.call("GetCapabilities", request).ledger:
            self._ledger.prompted(event.actor, event.turn, call.prompt)
        return Reply()

    def _rest(self, _adapter: Adapter, call: ToolCall, event: Event) -> Reply:
        self._ledger.rested(event.actor)
        outcome = pb.OUTCOME_LEFT if call.leaves else pb.OUTCOME_RESTED
        self._connection.call("ReportOutcome", pb.ReportOutcomeRequest(token=event.token, outcome=outcome))
        return Reply()

    def _unreadable(self, token: str, call: ToolCall, names: Iterable[str]) -> set[str]:
        paths = {name: os.path.join(call.cwd, name) for name in names}
        refused = Screen(self._connection, token).refused("read", list(set(paths.values())))
        return {name for name, path in paths.items() if path in refused and refused[path].verdict != pb.VERDICT_ALLOW}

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
