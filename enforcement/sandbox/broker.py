"""The door: a confined process asks for a trusted program to be run for it, in a sandbox of that program's own.

Nothing that comes in here is believed. The service decides each step, and no step runs outside a sandbox.
"""

import json
import os
import select
import shlex
import signal
import socket
import struct
import subprocess
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, ValidationError

from authz.errors import CedargateError, InputError, ServiceError
from authz.nesting import within
from authz.text import encodable
from authz.v1 import authz_pb2 as pb
from enforcement.sandbox import channel
from enforcement.sandbox.git.settings import SettingsCopy
from enforcement.sandbox.order import FORWARDED, READ_ONLY, WRITABLE, Order
from enforcement.sandbox.orders import Orders, spawn_arguments

HookAnswerer = Callable[[bytes, str], bytes]
"""From a shim's request, and the workspace that it is bound to, to the shim's answer."""

_Step = pb.CheckStepRequest


class _Command(BaseModel):
    verb: str = ""
    arguments: str = ""
    id: str = ""


class _Request(BaseModel):
    model_config = ConfigDict(extra="forbid")

    kind: Literal["survey", "prove", "run", "hook", "command"]
    ticket: str
    program: str = ""
    arguments: list[str] = []
    cwd: str = "/"
    environment: dict[str, str] = {}
    umask: int = 0o022

    prepared: bool = False
    """Whether git's stand-in has worked out what follows. Beside a login it cannot, so it is run again without."""

    changes: list[str] = []
    proofs: dict[str, str] = {}
    settings_file: str = ""
    settings_keys: list[str] = []
    payload: str = ""
    command: _Command = _Command()


class _RefusedError(CedargateError):
    """The service's own words, to be passed on as they are."""


class Broker:
    def __init__(self, orders: Orders, answer_hook: HookAnswerer) -> None:
        self._orders, self._answer_hook = orders, answer_hook

    def answer(self, caller: channel.Socket) -> None:
        message, streams = channel.receive(caller)
        try:
            answer = self._carry_out(_Request.model_validate(json.loads(message)), caller, streams)
        except _RefusedError as error:
            answer = {"refusal": str(error)}
        except (CedargateError, OSError, ValidationError, ValueError) as error:
            answer = {"refusal": f"Cedargate refused this: {error}"}
        finally:
            channel.close(streams)
        channel.send(caller, json.dumps(answer).encode())

    def _carry_out(self, request: _Request, caller: channel.Socket, streams: list[int]) -> dict[str, Any]:
        if request.kind == "prove":
            proven = self._allowed(request, checkout=_Step.Checkout(proofs=_proofs(request))).proven
            return {"proven": list(map(os.fsdecode, proven))}
        if request.kind == "command":
            return {"result": self._orders.request(request.ticket, pb.Command(**request.command.model_dump()))}
        plan = self._orders.confine(pb.ConfineRequest(ticket=request.ticket))
        if request.kind == "survey":
            return {"walls": [(os.fsdecode(wall.path), wall.kind, wall.missing) for wall in plan.walls]}
        if request.kind == "hook":
            if not plan.hosts_agent:
                raise InputError("hook events are not taken from a confined command")
            return {"payload": os.fsdecode(self._answer_hook(os.fsencode(request.payload), plan.workspace))}
        name = plan.programs.get(request.program)
        if name is None or len(streams) != 3:
            raise InputError(f"`{request.program}` is not a program that can be run this way")
        if name == "git":
            return {"status": self._git(request, plan, caller, streams)}
        return {"status": _run(self._with_login(request, name), caller, streams)}

    def _allowed(self, request: _Request, **step: Any) -> pb.CheckStepResponse:  # noqa: ANN401
        answer = self._orders.check(_Step(ticket=request.ticket, cwd=encodable(request.cwd), **step))
        if answer.decision.verdict != pb.VERDICT_ALLOW:
            raise _RefusedError(answer.decision.message)
        return answer

    def _order(self, request: _Request, plan: pb.ConfineResponse, environment: dict[str, str]) -> Order:
        order = self._orders.order(plan, [request.program, *request.arguments], request.cwd, environment)
        order.umask = request.umask & 0o777
        order.programs = {path: name for path, name in order.programs.items() if name != plan.programs[request.program]}
        return order

    def _with_login(self, request: _Request, name: str) -> Order:
        if any(encodable(argument) != argument for argument in request.arguments):
            raise InputError(f"the arguments of `{name}` are not valid UTF-8")
        variables = {encodable(key): encodable(value) for key, value in request.environment.items()}
        answer = self._allowed(
            request, program=_Step.Program(name=name, arguments=request.arguments, environment=variables)
        )
        if not answer.decision.ticket:
            answer = self._allowed(request, checkout=_Step.Checkout())
        plan = self._orders.confine(pb.ConfineRequest(ticket=answer.decision.ticket))
        plan.network_restricted &= not answer.direct_network
        order = self._order(request, plan, dict(answer.environment or request.environment))
        order.holds_login = bool(answer.environment)
        # Git's own helpers run git, and `gh` to fetch a token. Any other program's git goes back through the door.
        kept = () if name.startswith("git-") else ("git",)
        order.programs = {path: other for path, other in order.programs.items() if other in kept}
        return order

    def _git(self, request: _Request, own: pb.ConfineResponse, caller: channel.Socket, streams: list[int]) -> int:
        def check_keys(keys: list[str]) -> None:
            if keys:
                self._allowed(request, settings=_Step.Settings(keys=map(encodable, keys)))

        check_keys(request.settings_keys)
        checkout = _Step.Checkout(
            changes=map(os.fsencode, request.changes),
            proofs=_proofs(request),
            command=encodable(shlex.join(["git", *request.arguments])),
        )
        plan = self._orders.confine(pb.ConfineRequest(ticket=self._allowed(request, checkout=checkout).decision.ticket))
        order = self._order(request, plan, request.environment)
        if not request.prepared:
            order.programs = dict(plan.programs)
        file = request.settings_file
        try:
            if not ((file, READ_ONLY) in order.walls and "/.git/" in file and file.endswith("/config")):
                return _run(order, caller, streams)
            with SettingsCopy(request.program, file, self._orders.steps) as copy:
                order.settings = file, copy.directory
                status = _run(order, caller, streams)
                copy.adopt(check_keys)
                return status
        finally:
            if request.changes:
                self._reseal(request, own.ticket, caller, streams)

    def _reseal(self, request: _Request, ticket: str, caller: channel.Socket, streams: list[int]) -> None:
        """The files that git replaced have lost their walls in the caller's sandbox."""
        order = self._orders.order(self._orders.confine(pb.ConfineRequest(ticket=ticket)), [], "/", {})
        near = {os.path.dirname(change) for change in request.changes}
        # Not one around the workspace: it has not gone, and a second would be missed by processes that are in it.
        writable = [path for path, kind in order.walls if kind == WRITABLE]
        order.walls = [
            (path, kind)
            for path, kind in order.walls[1:]
            if any(within(path, place) or within(place, path) for place in near)
            and not any(within(inner, path) for inner in writable)
        ]
        order.vacate = []
        order.reseal = struct.unpack("3i", caller.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[0]
        if _run(order, caller, streams):
            raise ServiceError("git has run, but the files that it replaced could not be protected again")


def _proofs(request: _Request) -> list[_Step.Proof]:
    return [_Step.Proof(path=os.fsencode(path), digest=bytes.fromhex(text)) for path, text in request.proofs.items()]


def _run(order: Order, caller: channel.Socket, streams: list[int]) -> int:
    """Each byte from the caller is a signal for the program, and the caller's end is the program's end."""
    with spawn_arguments(order) as (arguments, descriptor):
        given, printed, errors = streams
        launcher = subprocess.Popen(
            arguments, stdin=given, stdout=printed, stderr=errors, pass_fds=[descriptor], start_new_session=True
        )
    ended = os.pidfd_open(launcher.pid)
    try:
        waiting = select.poll()
        waiting.register(ended, select.POLLIN)
        waiting.register(caller, select.POLLIN)
        while ended not in dict(waiting.poll()):
            numbers = b""
            with suppress(OSError):
                numbers = caller.recv(64)
            if not numbers:
                waiting.unregister(caller)
            for number in FORWARDED & set(numbers or [signal.SIGTERM]):
                launcher.send_signal(number)
    finally:
        os.close(ended)
    return launcher.wait()
