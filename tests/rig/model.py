"""Serve a script over HTTP, as a model provider would."""

import json
import threading
from contextlib import contextmanager, suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.rig.dialects import dialect_at


def _frame(event):
    if isinstance(event, str):
        return f"data: {event}\n\n"
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n"


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self._send("{}", status=HTTPStatus.NOT_FOUND)

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        dialect = dialect_at(self.path)
        if dialect is None:
            self._send("{}", status=HTTPStatus.NOT_FOUND)
            return
        request = dialect(json.loads(body))
        try:
            calls = self.server.script.answer(request)
        except BaseException as error:  # noqa: BLE001 - raised again in the test's own thread
            self.server.errors.append(error)
            calls = {}
        if whole := request.whole(calls):
            self._send(json.dumps(whole))
        else:
            self._send("".join(map(_frame, request.events(calls))), kind="text/event-stream")

    def _send(self, text, kind="application/json", status=HTTPStatus.OK):
        data = text.encode()
        with suppress(ConnectionError):
            self.send_response(status)
            self.send_header("Content-Type", kind)
            self.send_header("Content-Length", str(len(data)))
            self.end_headers()
            self.wfile.write(data)

    def log_message(self, *_):
        pass


@contextmanager
def serving(script, listener):
    """Answer on `listener` for the length of the block, then raise what a step of the script raised."""
    with ThreadingHTTPServer(listener.getsockname(), _Handler, bind_and_activate=False) as server:
        server.socket.close()
        server.socket, server.script, server.errors = listener, script, []
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()
    if server.errors:
        raise server.errors[0]
