"""The network is open until a policy restricts it. The only server is the test's own."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.scratch import put

FETCH = """
import http.client, os, sys, urllib.parse
how, host, port = sys.argv[1:]
proxy = urllib.parse.urlsplit(os.environ.get("https_proxy", ""))
line = http.client.HTTPConnection(*((host, port) if how == "direct" else (proxy.hostname, proxy.port)))
if how == "tunnel":
    line.set_tunnel(host, int(port))
line.request("GET", f"http://{host}:{port}/" if how == "plain" else "/")
print(line.getresponse().read().decode())
"""


class Hello(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"hello")

    def log_message(self, *_):
        pass


@pytest.fixture
def fetch(agent):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hello) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        code = put(agent.temp / "fetch.py", FETCH)
        yield lambda how, host: agent.script(f"python {code} {how} {host} {server.server_port}")
        server.shutdown()


def test_it_is_enforced_by_domain_once_a_rule_restricts_it(agent, fetch):
    assert fetch("direct", "127.0.0.1").stdout == "hello\n"
    agent.policy(
        '@id("known-hosts") forbid (principal, action == Action::"network", resource) '
        'unless { resource in Domain::"localhost" };'
    )
    assert [fetch(how, "localhost").stdout for how in ("plain", "tunnel")] == ["hello\n"] * 2
    assert "Connection refused" in fetch("direct", "localhost").stderr
    assert "[known-hosts]" in fetch("plain", "127.0.0.1").stdout
    assert "403 Refused by Cedargate [known-hosts]" in fetch("tunnel", "127.0.0.1").stderr
    refusals = agent.json("log", "--verdict", "deny")
    assert [record["accesses"][0]["target"] for record in refusals] == ["127.0.0.1"] * 2
    agent.cli("stop")
    assert fetch("tunnel", "localhost").stdout == "hello\n"
