"""Who the console answers."""

import json
from http.client import HTTPConnection
from urllib.parse import urlsplit


def test_only_its_own_page_gets_an_answer_and_only_after_the_one_login(guarded, link):
    host, code = urlsplit(link).netloc, link.partition("=")[2]
    assert host.startswith("127.0.0.1:")

    def send(path, secret="", method="POST", body="{}", **headers):
        given = {"Host": host, "Origin": f"http://{host}", "Authorization": f"Bearer {secret}"} | headers
        connection = HTTPConnection(host)
        connection.request(method, path, body, {name: value for name, value in given.items() if value})
        with connection.getresponse() as response:
            return response.status, response.read()

    assert [send(f"/api/{name}")[0] for name in ("login", "status", "approvals", "answer")] == [401] * 4
    assert send("/api/status", code)[0] == 401
    assert send("/api/login", code, Origin="http://example.org")[0] == 403
    token = json.loads(send("/api/login", code)[1])["token"]
    assert send("/api/login", code)[0] == 401
    assert send("/api/status", token)[0] == 200
    for headers in ({"Host": "example.org"}, {"Origin": "http://127.0.0.1:1"}, {"Origin": "null"}, {"Origin": ""}):
        assert send("/api/status", token, **headers)[0] == 403
    assert [send(path, method="GET", body=None)[0] for path in ("/", "/../server.py", "/api/status")] == [200, 404, 404]
    assert send("/", method="GET", body=None, Host="example.org")[0] == 403
    for body in ("{", '{"since": "soon"}', '{"page": -1}', '{"path": "!a"}'):
        assert send("/api/records", token, body=body)[0] == 400

    # Neither secret is anywhere that an agent could look, and it cannot ask for a link of its own.
    files = [path.read_bytes() for path in guarded.home.rglob("*") if path.is_file()]
    assert not any(secret.encode() in data for secret in (code, token) for data in files)
    assert guarded.hook("Bash", {"command": "cedargate console --json"})[0] == "deny"
