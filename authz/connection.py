"""One of the service's sockets, as its clients see it."""

import threading
import time
from collections.abc import Iterator
from typing import Any

import grpc
from google.protobuf.message import Message

from authz import wire
from authz.autostart import ensure_running
from authz.errors import InputError, ServiceError

TIMEOUT_S = 9.0
START_S = 30.0

_PAUSES_S = (0.0, 0.1, 0.4)
"""Before each further try. A new service may have taken the socket, and a killed one seems alive for a moment."""

_OPTIONS = [
    *wire.OPTIONS,
    ("grpc.use_local_subchannel_pool", 1),
    ("grpc.enable_http_proxy", 0),
    ("grpc.default_authority", "localhost"),
]


class Connection:
    """Calls RPCs by name, and starts the service when none answers."""

    def __init__(
        self, state: str, socket: str, *, key: str = "", start: bool = True, timeout_s: float = TIMEOUT_S
    ) -> None:
        self._state, self._socket, self._start, self._timeout_s = state, socket, start, timeout_s
        self._metadata = (("authorization", f"Bearer {key}"),) if key else None
        self._lock = threading.Lock()
        self._channel: grpc.Channel | None = None
        self._stubs: dict[str, Any] = {}

    def call(self, method: str, request: Message, *, patient: bool = False) -> Any:  # noqa: ANN401 - each RPC has its own type
        """Raises InputError when the request is refused as malformed, and ServiceError for anything else.

        A `patient` call has no deadline, and is sent only once.
        """
        pauses = [] if patient else [*_PAUSES_S] if self._start else [0.0]
        while True:
            stubs, sent = self._open(), time.monotonic()
            try:
                return stubs[method](request, timeout=None if patient else self._timeout_s, metadata=self._metadata)
            except grpc.RpcError as error:
                # gRPC sets its deadline by the wall clock, so one that came early means that the clock has jumped.
                early = (
                    error.code() is grpc.StatusCode.DEADLINE_EXCEEDED and time.monotonic() - sent < self._timeout_s / 2
                )
                if not ((self._lost(error, stubs) or early) and pauses):
                    raise self._explained(error) from None
            time.sleep(pauses.pop(0))

    def stream(self, method: str, request: Message | Iterator[Message]) -> Iterator[Any]:
        """As `call`, with no deadline and no second try."""
        if self._start:
            ensure_running(self._state, START_S)
        stubs = self._open()
        try:
            yield from stubs[method](request, metadata=self._metadata)
        except grpc.RpcError as error:
            self._lost(error, stubs)
            raise self._explained(error) from None

    def close(self) -> None:
        with self._lock:
            if self._channel:
                self._channel.close()
            self._channel, self._stubs = None, {}

    def _open(self) -> dict[str, Any]:
        if stubs := self._stubs:
            return stubs
        with self._lock:
            if not self._stubs:
                self._channel, self._stubs = self._dial()
            return self._stubs

    def _dial(self) -> tuple[grpc.Channel, dict[str, Any]]:
        try:
            if self._start:
                ensure_running(self._state, START_S)
            channel = grpc.insecure_channel(wire.address(self._state, self._socket), _OPTIONS)
        except OSError as error:
            raise ServiceError(f"the service cannot be reached: {error}") from None
        return channel, wire.stubs(channel, wire.AUTHORIZATION, wire.SESSIONS, wire.ADMIN, wire.LEDGER)

    def _lost(self, error: grpc.RpcError, stubs: dict[str, Any]) -> bool:
        """GRPC would wait seconds before it dialled again, so the channel is dropped."""
        lost = error.code() is grpc.StatusCode.UNAVAILABLE
        if lost and self._stubs is stubs:
            self._stubs = {}
        return lost

    def _explained(self, error: grpc.RpcError) -> InputError | ServiceError:
        match error.code():
            case grpc.StatusCode.INVALID_ARGUMENT:
                return InputError(error.details())
            case grpc.StatusCode.RESOURCE_EXHAUSTED:
                return InputError(f"the call is over {wire.MAX_CALL_BYTES >> 20} MiB")
            case grpc.StatusCode.DEADLINE_EXCEEDED:
                return ServiceError(
                    f"the service gave no answer in {self._timeout_s:g} s: run `cedargate stop` to restart it"
                )
            case grpc.StatusCode.UNAVAILABLE:
                return ServiceError("the service is not running")
        return ServiceError(error.details())
