"""HTTP for the console.

Any process on the machine can reach a loopback port, an agent's included, and any page in the browser can send to it.
So a request for data must (1) name this host, (2) come from this origin, and (3) carry the token that the last login
gave. The page keeps the token in memory alone. A cookie would go to every port of the host, an agent's dev server too,
and a browser writes its session storage to a file that an agent could read.
"""

import hmac
import json
import secrets
import threading
from collections.abc import Callable
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.resources import files
from mimetypes import types_map
from os.path import splitext

from authz.errors import CedargateError, InputError
from cedargate.console.api import Api

MAX_BODY_BYTES = 1 << 20

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class Console(ThreadingHTTPServer):
    def __init__(self, api: Api, port: int, announce: Callable[[str], None]) -> None:
        """`announce` gets a login link, and another each time that one is used."""
        super().__init__(("127.0.0.1", port), _Handler)
        self.api, self.host = api, f"127.0.0.1:{self.server_port}"
        self.assets = {f"/{file.name}": file.read_bytes() for file in (files(__package__) / "static").iterdir()}
        self._announce, self._lock = announce, threading.Lock()
        self._renew()

    def log_in(self, code: str) -> str | None:
        """A login ends the one before it."""
        with self._lock:
            if not hmac.compare_digest(code.encode(), self._code.encode()):
                return None
            self._renew()
            return self._token

    def _renew(self) -> None:
        self._code, self._token = secrets.token_urlsafe(32), secrets.token_urlsafe(32)
        # In the fragment, which no request and no `Referer` carries.
        self._announce(f"http://{self.host}/#login={self._code}")

    def admits(self, token: str) -> bool:
        return hmac.compare_digest(token.encode(), self._token.encode())


class _Handler(BaseHTTPRequestHandler):
    server: Console
    timeout = 10

    def do_GET(self) -> None:
        name = "/index.html" if self.path == "/" else self.path
        if self.headers["Host"] != self.server.host:  # (1)
            self._refuse(HTTPStatus.FORBIDDEN, f"the console answers only at http://{self.server.host}")
        elif name not in self.server.assets:
            self._refuse(HTTPStatus.NOT_FOUND, "there is no such page")
        else:
            self._send(HTTPStatus.OK, self.server.assets[name], types_map[splitext(name)[1]])

    def do_POST(self) -> None:
        secret, host = self.headers.get("Authorization", "").removeprefix("Bearer "), self.server.host
        if self.headers["Host"] != host or self.headers["Origin"] != f"http://{host}":  # (1), (2)
            self._refuse(HTTPStatus.FORBIDDEN, "the console answers only its own page")
        elif self.path == "/api/login" and (token := self.server.log_in(secret)):
            self._reply(HTTPStatus.OK, {"token": token})
        elif not self.server.admits(secret):  # (3)
            self._refuse(
                HTTPStatus.UNAUTHORIZED, "a login link works once: open the newest one in the console's terminal"
            )
        else:
            try:
                self._reply(HTTPStatus.OK, self.server.api.answer(self.path.removeprefix("/api/"), self._body()))
            except CedargateError as error:
                self._refuse(
                    HTTPStatus.BAD_REQUEST if isinstance(error, InputError) else HTTPStatus.BAD_GATEWAY, str(error)
                )

    def log_message(self, *_: object) -> None:
        """A request's path is anyone's text, and the terminal is the user's."""

    def _body(self) -> bytes:
        length = self.headers.get("Content-Length", "")
        if not length.isdecimal() or int(length) > MAX_BODY_BYTES:
            raise InputError(f"a request needs a length of at most {MAX_BODY_BYTES >> 20} MiB")
        return self.rfile.read(int(length))

    def _refuse(self, status: HTTPStatus, why: str) -> None:
        self._reply(status, {"error": why})

    def _reply(self, status: HTTPStatus, value: object) -> None:
        self._send(status, json.dumps(value).encode(), "application/json")

    def _send(self, status: HTTPStatus, data: bytes, kind: str) -> None:
        self.send_response(status)
        for name, value in (_HEADERS | {"Content-Type": f"{kind}; charset=utf-8", "Content-Length": len(data)}).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)
