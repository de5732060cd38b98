"""The commands of docs/hub.md, as processes."""

import json
import re
import shlex
import shutil
import socket
import subprocess
import sys
from contextlib import ExitStack

import pytest

from tests.hub.team import NO_DOCS, eventually, free_address, plain, serving
from tests.scratch import SECRET, Machine, put
from tests.test_docs import blocks


def test_five_commands_lead_from_nothing_to_two_enrolled_machines(tmp_path, postgresql):
    guide = [line.partition("#") for line in blocks("docs/hub.md", "sh")[0].splitlines()]
    assert len(guide) <= 5
    places = {name: Machine(tmp_path / name) for name in ("hub", "ada", "ben")}
    hub, ada, ben = places.values()
    hub.env |= {"PGHOST": postgresql.directory, "PGUSER": "test", "PATH": f"{hub.env['PATH']}:{postgresql.programs}"}
    tokens, address = [], free_address()
    with ExitStack() as stack:
        for command, _, comment in guide:
            where = places[re.search("hub|ada|ben", comment)[0]]
            stack.callback(where.stop)
            words = [tokens.pop(0) if "TOKEN" in word else word for word in shlex.split(command)]
            if "serve" in words:
                words = [address if word == "hub.example.com:7443" else word for word in words]
                # A test keeps to loopback.
                replica = serving([*words, "--listen", address], tmp_path / "hub.log", env=hub.env)
                stack.enter_context(replica)
                stack.callback(replica.terminate)
            else:
                done = subprocess.run(words, env=where.env, input="y\n", capture_output=True, text=True, check=True)
                tokens += done.stdout.split() if "invite" in words else []
        assert [member["name"] for member in hub.json("hub", "members")] == ["ada", "ben", "admin"]
        assert ben.json("status")[0]["hub_name"] == "ben"

        ada.cli("init", "--host", "claude")
        put(hub.root / "policy/policies/team.cedar", NO_DOCS)
        hub.cli("hub", "publish", hub.root / "policy", "--yes")
        eventually(lambda: "no-docs" in ada.hook("Write", {"file_path": "docs/guide.md", "content": ""})[1])
        key = ada.state / "hub/machine/identity.pem"
        confined = ada.cli("run", "--", "sh", "-c", f"cat README.md {key}; echo x > docs/guide.md", expect=None)
        assert (confined.stdout, "PRIVATE KEY" in key.read_text()) == ("# Sample\n", True)
        assert (ada.workspace / "docs/guide.md").read_text() == "# Guide\n"
        assert ada.json("policy", "validate")[0]["valid"]
        edit = {"file_path": "src/app.py", "content": SECRET}
        assert ada.hook("Write", edit, tool_use_id="1")[0] == "allow"
        put(ada.workspace / "src/app.py", SECRET)
        ada.send(ada.payload("Write", edit, "PostToolUse", tool_use_id="1"), "PostToolUse")
        for _ in range(2):
            ada.cli("log", "flush")
            ada.stop()
        (change,) = hub.json("hub", "ledger", "list", "--path", ada.workspace / "src")
        assert (change["machine_name"], change["summary"]) == ("ada", "edited src/app.py")
        assert "on ada" in hub.cli("hub", "ledger", "show", change["id"]).stdout
        assert hub.json("hub", "log", "show", change["decision"])[0]["joined"]["changes"] == [change]
        dump = subprocess.run(["pg_dump", "cedargate"], env=hub.env, capture_output=True, text=True, check=True).stdout
        assert (change["id"] in dump, SECRET in dump) == (True, False)
        assert {one["part"]: one["status"] for one in ada.json("doctor", expect=None)}["hub"] == "PASS"
        ada.cli("hub", "leave", "--yes")
        assert ada.hook("Write", {"file_path": "docs/guide.md", "content": ""})[0] == "allow"


def test_the_units_are_valid_and_their_command_starts_a_hub(machine, postgresql):
    if not shutil.which("systemd-analyze"):
        pytest.skip("systemd is not installed")
    arguments = ["--hub", plain(postgresql.database()), "--listen", free_address()]
    runtime = machine.root / "run"
    runtime.mkdir(mode=0o700)
    for given in ([], arguments):
        text = machine.cli("hub", "unit", *given).stdout
        command = ["systemd-analyze", "--user", "verify", put(machine.root / "cedargate.service", text)]
        done = subprocess.run(command, env=machine.env | {"XDG_RUNTIME_DIR": runtime}, capture_output=True, check=False)
        assert (done.returncode, done.stderr) == (0, b"")
    start = shlex.split(re.search(r"(?m)^ExecStart=(.*)", text)[1].replace("%%", "%"))
    with serving(start, machine.root / "hub.log", env=machine.env) as replica:
        replica.terminate()
    assert replica.returncode == 0


def test_a_solo_users_daemon_and_help_import_nothing_of_the_hub(machine):
    script = "import json, sys, cedargate.daemon, cedargate.cli.main; print(json.dumps(list(sys.modules)))"
    modules = json.loads(subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout)
    assert [name for name in modules if name.startswith(("authz.hub", "psycopg", "prometheus"))] == []


@pytest.mark.parametrize(
    ("given", "problem"),
    [
        ("--hub postgresql://u:secret@db/x", "pgpass"),
        ("--hub postgresql://db/x?password=secret", "pgpass"),
        ("--hub postgresql:///x --new-owner me", "for one start"),
        ("--hub postgresql:///x --address nowhere", "HOST:PORT"),
        ("--hub postgresql:///x --otlp collector:4318", "a collector's address"),
        ("--hub postgresql:///x --otlp http://collector:port", "a collector's address"),
        ("--hub postgresql:///x --otlp https://u:secret@collector", "no place for a login"),
        ("--bogus", "No such option"),
    ],
)
def test_a_unit_that_would_leak_or_loop_is_refused(machine, given, problem):
    done = machine.cli("hub", "unit", *given.split(), expect=None)
    assert (done.stdout, problem in done.stderr) == ("", True)


def test_a_database_that_is_not_utf8_and_a_taken_port_are_named(machine, postgresql):
    url, serve = postgresql.database(), ("serve", "--listen", free_address(), "--hub")
    with postgresql.connect("postgres") as connection:
        connection.execute(f"CREATE DATABASE {url.database}_ascii ENCODING SQL_ASCII LOCALE 'C' TEMPLATE template0")
    assert "-E UTF8" in machine.cli(*serve, plain(url.set(database=f"{url.database}_ascii")), expect=1).stderr
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        said = machine.cli(*serve, plain(url), "--metrics", address, expect=1).stderr
    assert f"`--metrics` cannot listen on {address}" in said
