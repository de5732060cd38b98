"""The daemon's side of the sandbox. Launchers come to `sandbox.sock`, and confined processes to the door."""

import marshal
import os
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import structlog

from authz.autostart import run_directory
from authz.connection import Connection
from authz.errors import CedargateError
from authz.text import encodable
from authz.v1 import authz_pb2 as pb
from enforcement.sandbox import channel, pipes
from enforcement.sandbox.broker import Broker, HookAnswerer
from enforcement.sandbox.order import Order
from enforcement.sandbox.orders import Orders
from enforcement.sandbox.proxy import Proxies

IDLE_S = 60

Resolver = Callable[[dict[str, Any]], tuple[pb.ConfineRequest, list[str]]]
"""From a launcher's request to the command's grant, and the arguments to run."""


class Warden:
    def __init__(self, state: str, connection: Connection, resolve: Resolver, answer_hook: HookAnswerer) -> None:
        self._orders, self._resolve = Orders(state, connection), resolve
        self._proxies = Proxies(self._orders)
        self._forget_enclosures()
        pipes.make(directory := self._orders.pipes)
        threading.Thread(target=self._launch_by_pipe, args=[directory], daemon=True).start()
        self._listeners = [
            _serve(f"{run_directory(state)}/sandbox.sock", self._launch),
            _serve(f"{self._orders.door}/door.sock", Broker(self._orders, answer_hook).answer),
        ]

    def stop(self) -> None:
        for listener in self._listeners:
            with suppress(OSError):
                listener.shutdown(socket.SHUT_RDWR)

    def _launch(self, launcher: channel.Socket) -> None:
        order = self._order(channel.receive(launcher)[0])
        channel.send(launcher, order.encoded())
        if order.own_network and not order.nested:
            self._proxies.serve(channel.receive(launcher)[1][0], order.ticket)
            channel.send(launcher, b"")

    def _launch_by_pipe(self, directory: str) -> None:
        while os.path.exists(f"{directory}/request"):
            try:
                pipes.answer_one(directory, lambda request: self._order(request).encoded())
            except Exception:  # noqa: BLE001 - the launcher gets no answer, and so runs nothing
                structlog.get_logger().exception("sandbox request failed")

    def _order(self, message: bytes) -> Order:
        request = marshal.loads(message)  # noqa: S302 - no confined process reaches a launcher's socket or pipe
        try:
            grant, argv = self._resolve(request)
            grant.environment.update({encodable(k): encodable(v) for k, v in request["environment"].items()})
            plan = self._orders.confine(grant)
            order = self._orders.order(plan, argv, request["cwd"], request["environment"], request["mounts"])
        except CedargateError as error:
            return Order(refusal=str(error))
        if request["processes"] != os.stat("/proc/self/ns/pid").st_ino:
            # A step would run outside the host's own sandbox, so there is no door.
            order.nested, order.door = True, ""
            order.programs = {path: name for path, name in order.programs.items() if name == "git"}
        return order

    def _forget_enclosures(self) -> None:
        directory = self._orders.enclosures
        for path in (f"{directory}/{name}" for name in os.listdir(directory) if not name.endswith(".log")):
            try:
                channel.connect(path).close()
            except OSError:
                for leftover in (path, f"{path}.log"):
                    with suppress(OSError):
                        os.unlink(leftover)


def _serve(path: str, answer: Callable[[channel.Socket], None]) -> channel.Socket:
    listener = channel.listen(path)

    def attend(peer: channel.Socket) -> None:
        try:
            peer.settimeout(IDLE_S)
            answer(peer)
        except (ConnectionError, TimeoutError):
            pass
        except Exception:  # noqa: BLE001 - the peer gets no answer, and so runs nothing
            structlog.get_logger().exception("sandbox request failed")
        finally:
            peer.close()

    def accept() -> None:
        with suppress(OSError):
            while True:
                threading.Thread(target=attend, args=[channel.accept(listener)], daemon=True).start()

    threading.Thread(target=accept, daemon=True).start()
    return listener
