"""The only way out of an enclosure that has its own network: an HTTP proxy that asks the service about each address."""

import os
import re
import socket
import threading
from contextlib import suppress

from authz.errors import CedargateError
from authz.v1 import authz_pb2 as pb
from enforcement.sandbox.orders import Orders

CONNECT_S = 30
_MAX_HEAD_BYTES = 64 << 10
_REQUEST = re.compile(
    rb"(?:CONNECT |(?P<method>[A-Z]+) http://)(?P<host>[\w.-]+|\[[0-9a-fA-F:.]+\])(?::(?P<port>\d{1,5}))?"
    rb"(?P<path>/\S*)? (?P<version>HTTP/1\.[01])"
)
_HOP_BY_HOP = (b"proxy-", b"connection:", b"host:")


class Proxies:
    def __init__(self, orders: Orders) -> None:
        self._orders, self._lock = orders, threading.Lock()
        self._tickets: dict[int, str] = {}

    def serve(self, descriptor: int, ticket: str) -> None:
        """Answer on an enclosure's listening socket, for its latest command, until its keeper shuts that down."""
        listener, key = socket.socket(fileno=descriptor), os.fstat(descriptor).st_ino
        with self._lock:
            served, self._tickets[key] = key in self._tickets, ticket
        if served:
            listener.close()
        else:
            threading.Thread(target=self._accept, args=[listener, key], daemon=True).start()

    def _accept(self, listener: socket.socket, key: int) -> None:
        with listener, suppress(OSError):
            while True:
                client, _ = listener.accept()
                threading.Thread(target=self._attend, args=[client, self._tickets[key]], daemon=True).start()
        del self._tickets[key]

    def _attend(self, client: socket.socket, ticket: str) -> None:
        with client, suppress(OSError):
            client.settimeout(CONNECT_S)
            received = b""
            while b"\r\n\r\n" not in received and len(received) < _MAX_HEAD_BYTES and (part := client.recv(1 << 16)):
                received += part
            head, ended, rest = received.partition(b"\r\n\r\n")
            line, *headers = head.split(b"\r\n")
            if not ended or not (request := _REQUEST.fullmatch(line)) or int(request["port"] or 0) > 65535:
                _refuse(client, "400 Bad Request", "Cedargate's proxy takes CONNECT, and requests for http:// URLs.")
                return
            if (server := self._connect(client, request, ticket)) is None:
                return
            with server:
                if request["method"]:
                    # The name that was decided is the one that the server sees, and for this request only.
                    host = request["host"] + (b":" + request["port"] if request["port"] else b"")
                    first = b" ".join([request["method"], request["path"] or b"/", request["version"]])
                    kept = [header for header in headers if not header.lower().startswith(_HOP_BY_HOP)]
                    rest = b"\r\n".join([first, b"Host: " + host, *kept, b"Connection: close", b"", rest])
                else:
                    client.sendall(b"HTTP/1.1 200 Connection established\r\n\r\n")
                server.sendall(rest)
                _tunnel(client, server)

    def _connect(self, client: socket.socket, request: re.Match[bytes], ticket: str) -> socket.socket | None:
        host, port = request["host"].decode(), int(request["port"] or (80 if request["method"] else 443))
        url = f"{'http' if request['method'] else 'https'}://{host}:{port}"
        try:
            decision = self._orders.check(pb.CheckStepRequest(ticket=ticket, network=url)).decision
            if decision.verdict == pb.VERDICT_ALLOW:
                return socket.create_connection((host.strip("[]"), port), CONNECT_S)
            rules = ", ".join(re.sub(r"[^\w.:-]", "-", rule.id, flags=re.ASCII) for rule in decision.rules)
            _refuse(client, f"403 Refused by Cedargate [{rules}]", decision.message)
        except (CedargateError, OSError, UnicodeError) as error:
            _refuse(client, "502 Bad Gateway", f"Cedargate's proxy cannot reach {url}: {error}")
        return None


def _refuse(client: socket.socket, status: str, message: str) -> None:
    body = f"{message}\n".encode(errors="replace")
    client.sendall(f"HTTP/1.1 {status}\r\nContent-Length: {len(body)}\r\nConnection: close\r\n\r\n".encode() + body)


def _tunnel(client: socket.socket, server: socket.socket) -> None:
    def carry(source: socket.socket, target: socket.socket) -> None:
        with suppress(OSError):
            while data := source.recv(1 << 16):
                target.sendall(data)
        with suppress(OSError):
            target.shutdown(socket.SHUT_WR)

    client.settimeout(None)
    server.settimeout(None)
    outward = threading.Thread(target=carry, args=[client, server], daemon=True)
    outward.start()
    carry(server, client)
    outward.join()
