"""A replica's listeners and chores. Every listener takes a member's certificate, and nothing turns that off."""

import socket
import ssl
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, cast

import grpc
import structlog
from google.protobuf.descriptor import MethodDescriptor
from prometheus_client import CONTENT_TYPE_LATEST

from authz import wire
from authz.errors import CedargateError, ServiceError, StoreError
from authz.hub import roster
from authz.hub.access import Access
from authz.hub.core import Hub
from authz.hub.desk import Desk
from authz.hub.membership import SERVICES
from authz.hub.metrics import Metrics
from authz.service import approvals
from authz.service.server import guarded
from authz.store import index

WORKERS = 16
CHORE_S = 1

# Members dial again now and then, which spreads them over replicas that were added.
_OPTIONS = [*wire.OPTIONS, ("grpc.so_reuseport", 0), ("grpc.max_connection_age_ms", 600_000)]


class Replica:
    def __init__(self, hub: Hub, access: Access) -> None:
        self.hub, self.metrics, self._access = hub, Metrics(hub.database), access
        self._identity = hub.authority.for_replica()

    def listen(self, address: str) -> grpc.Server:
        server = grpc.server(ThreadPoolExecutor(WORKERS), options=_OPTIONS)
        for service in SERVICES:
            wire.serve(server, service, self._behaviour)
        tls = grpc.ssl_server_credentials([(self._identity,) * 2], self.hub.certificate, require_client_auth=True)
        try:
            server.add_secure_port(address, tls)
        except RuntimeError:
            raise ServiceError(
                f"the hub cannot listen on {address}: the port is taken, or the host is not this"
            ) from None
        server.start()
        return server

    def expose_metrics(self, host: str, port: int) -> None:
        tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cadata=self.hub.certificate.decode())
        tls.verify_mode = ssl.CERT_REQUIRED
        with tempfile.NamedTemporaryFile(dir=self.hub.places.state) as file:
            file.write(self._identity)
            file.flush()
            tls.load_cert_chain(file.name)
        server = _MetricsServer((host, port), self)
        # The handshake is left to each request's thread, so that a silent peer holds up no other.
        server.socket = tls.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
        threading.Thread(target=server.serve_forever, daemon=True).start()

    def keep_house(self) -> bool:
        index.catch_up(self.hub.database, 2 * index.BLOCK)
        with self.hub.database.write() as connection:
            approvals.forget_expired(connection)
        return False

    def admitted(self, credential: str, action: str) -> roster.Caller:
        """Raises ServiceError for a caller that is not, and StoreError when that is not known."""
        with self.hub.database.read() as connection:
            caller = roster.recognised(connection, credential)
        if caller is None:
            raise ServiceError("the hub does not know this token or member: it was used, has expired or was revoked")
        if not self._access.allows(caller.name, caller.role, action):
            structlog.get_logger().warning("refused", member=caller.name, role=caller.role, action=action)
            raise ServiceError(caller.denial(action))
        return caller

    @contextmanager
    def _method(self, name: str, context: grpc.ServicerContext) -> Iterator[Callable[..., Any]]:
        started, code = time.monotonic(), "error"
        try:
            with guarded(context, None), _discreetly():
                (credential,) = cast("Mapping[str, list[bytes]]", context.auth_context())["x509_common_name"]
                desk = Desk(self.hub, self._access, self.metrics, self.admitted(credential.decode(), name))
                yield getattr(desk, name)
                code = "ok"
        finally:
            self.metrics.calls.labels(name, code).observe(time.monotonic() - started)

    def _behaviour(self, method: MethodDescriptor) -> Callable[..., Any]:
        def unary(request: object, context: grpc.ServicerContext) -> object:
            with self._method(method.name, context) as answer:
                return answer(request)

        def streaming(request: object, context: grpc.ServicerContext) -> Iterator[object]:
            with self._method(method.name, context) as answer:
                yield from answer(request)

        return streaming if method.server_streaming else unary


@contextmanager
def _discreetly() -> Iterator[None]:
    """Where the database is, and what its driver says, are for the hub's own log."""
    try:
        yield
    except StoreError as error:
        structlog.get_logger().error("database failed", error=str(error))
        raise StoreError("the hub's database cannot be used at present: try later") from None


def repeat(chore: Callable[[], bool], stopping: threading.Event) -> None:
    """`chore` says whether there is more to do at once. A failure is told when it begins."""
    failing = more = False
    while not stopping.wait(0 if more else CHORE_S):
        try:
            more, failing = chore(), False
        except Exception as error:  # noqa: BLE001 - whatever it is, the next round must come
            if not failing:
                structlog.get_logger().error("chore failed", chore=chore.__qualname__, error=str(error))
            more, failing = False, True


class _MetricsServer(ThreadingHTTPServer):
    def __init__(self, address: tuple[str, int], replica: Replica) -> None:
        self.address_family, self.replica = socket.AF_INET6 if ":" in address[0] else socket.AF_INET, replica
        super().__init__(address, _Scrape)

    def handle_error(self, *_: object) -> None:
        """A peer without a certificate is no news."""
        if not isinstance(sys.exception(), OSError):
            structlog.get_logger().exception("scrape failed")


class _Scrape(BaseHTTPRequestHandler):
    server: _MetricsServer
    timeout = 10

    def do_GET(self) -> None:
        (((_, credential),),) = self.connection.getpeercert()["subject"]
        try:
            with _discreetly():
                self.server.replica.admitted(credential, "ReadMetrics")
                status, text = HTTPStatus.OK, self.server.replica.metrics.text()
        except CedargateError as error:
            status = HTTPStatus.SERVICE_UNAVAILABLE if isinstance(error, StoreError) else HTTPStatus.FORBIDDEN
            text = f"{error}\n".encode()
        self.send_response(status)
        self.send_header("Content-Type", CONTENT_TYPE_LATEST)
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text)

    def log_message(self, *_: object) -> None:
        """Scrapes come every few seconds."""
