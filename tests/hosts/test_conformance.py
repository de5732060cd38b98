"""What every adapter must do. A host's own words are in its file in `fixtures/`."""

import json
import sys

import pytest

from authz.errors import InputError
from cedargate.setup import Setup
from hooks import hosts
from hooks.registration import Target
from tests.hosts.driver import Driver, filled, fixture
from tests.scratch import SECRET, Machine, put

POLICY = """
forbid (principal, action in Action::"change", resource in Glob::"frozen/**");
forbid (principal, action == Action::"network", resource in Domain::"banned.example");
forbid (principal, action == Action::"dispatch", resource) when { resource in [Role::"banned", Role::"schedule"] };
forbid (principal, action in Action::"change", resource in Glob::"reviewed/**") unless { context.approved };
"""
ACTIONS = [
    ("exec", "git status && ls src", "allow"),
    ("exec", "cd src && cat ../.env", "deny"),
    ("exec", "git push", "ask"),
    ("exec", "pip install rich", "modify"),
    ("exec", "cedargate approve 1 --yes", "deny"),
    ("read", "README.md", "allow"),
    ("read", ".env", "deny"),
    ("read", "notes.txt", "deny"),
    ("read", "~/.ssh/id_rsa", "deny"),
    ("write", "src/new.py", "allow"),
    ("write", "src/../frozen/a", "deny"),
    ("write", ".cedargate/config.toml", "deny"),
    ("write", ".github/workflows/ci.yml", "ask"),
    ("write", "out/new.txt", "ask"),
    ("fetch", "https://example.com/page", "allow"),
    ("fetch", "https://api.banned.example/page", "deny"),
    ("search", "*.py", "allow"),
    ("search", "*.key", "deny"),
    ("dispatch", "helper", "allow"),
    ("dispatch", "banned", "deny"),
    ("mcp", "hello", "allow"),
    ("mcp", ".env", "deny"),
]
SAVED_AS = {"plain": str, "bom": "\ufeff{}".format, "crlf": lambda text: text.replace("\n", "\r\n")}

every_host = pytest.mark.parametrize("name", hosts.NAMES)


def hosts_with(key):
    return [name for name in hosts.NAMES if key in fixture(name)]


def governing(machine, names):
    # With the sandbox, some hosts are told to wrap an allowed command. tests/sandbox covers that.
    machine.cli("init", "--no-sandbox", *(f"--host={name}" for name in names))
    machine.policy(POLICY)
    machine.config('rewrites = [{ id = "uv", match = "pip install", replace = "uv pip install" }]')
    machine.cli("check", "read", "README.md")  # a broken policy would pass every test of a denial
    return machine


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    machine = Machine(tmp_path_factory.mktemp("hosts"))
    yield governing(machine, hosts.NAMES)
    machine.stop()


@pytest.fixture
def setup(machine, monkeypatch):
    """In process, so the variables that move a host's settings must not be ours."""
    monkeypatch.setattr("os.environ", machine.env)
    return Setup(machine.places, str(machine.workspace))


def files(machine):
    ours = {".git", ".cedargate", ".local"}
    found = (path for path in machine.home.rglob("*") if not ours & set(path.relative_to(machine.home).parts))
    return {path: path.read_bytes() for path in found if path.is_file()}


@pytest.mark.parametrize(
    ("name", "action", "target", "verdict"),
    [(name, *row) for name in hosts.NAMES for row in ACTIONS if row[0] != "mcp" or "mcp" in fixture(name)["actions"]],
)
def test_an_action_gets_the_same_verdict_from_every_host(shared, name, action, target, verdict):
    host = Driver(shared, name)

    assert host.act(action, target) == verdict, host.last
    assert verdict != "modify" or b'"uv pip install rich"' in host.last.stdout


@pytest.mark.parametrize(
    ("name", "verdict", "call"),
    [(name, kind, call) for name in hosts.NAMES for kind, calls in fixture(name)["calls"].items() for call in calls],
    ids=lambda value: value[0] if isinstance(value, list) else None,
)
def test_a_hosts_own_tools(shared, name, verdict, call):
    host = Driver(shared, name)

    assert host.call(*call) == verdict, host.last
    assert b"internal error" not in host.last.stderr


@every_host
def test_an_unknown_tool_asks(shared, name):
    assert Driver(shared, name).call("teleport", {"to": "mars"}) == "ask"


@every_host
def test_a_malformed_payload_is_denied(shared, name):
    host = Driver(shared, name)
    for payload in (b"", b"{", b"[]", b"null", b"{}", b"\xff\0\0", b"[" * 100_000):
        assert host.verdict(payload) == "deny", payload[:20]
    for action in ("exec", "read", "write"):
        tool, given = fixture(name)["actions"][action][:2]
        mistyped = dict.fromkeys(given, 7) if isinstance(given, dict) else "{"
        for broken in ({}, None, 7, mistyped):
            assert host.call(tool, broken) == "deny", (tool, broken)


@pytest.mark.parametrize("name", [name for name in hosts.NAMES if not hosts.adapter(name).prompts])
def test_an_approval_lets_one_retry_through(shared, name):
    host = Driver(shared, name)
    assert host.act("write", "reviewed/a") == "ask"

    shared.cli("approve", host.approval, "--yes")

    assert [host.act("write", path) for path in ("reviewed/b", "reviewed/a", "reviewed/a")] == ["ask", "allow", "ask"]


@pytest.mark.parametrize("name", hosts_with("subagent"))
def test_a_subagent_has_its_own_identity(shared, name):
    host = Driver(shared, name)
    host.act("read", "README.md", **fixture(name)["subagent"])

    (record,) = (record for record in shared.json("log") if record.get("session") == host.session)
    assert (record["host"], record["subagent_kind"]) == (name, "helper")


@pytest.mark.parametrize("name", [name for name in hosts.NAMES if not hosts.adapter(name).per_project])
def test_where_the_host_started_decides_what_is_governed(shared, name):
    other = put(shared.home / "work/other/.env", SECRET).parent
    outside = Driver(shared, name, start=other)

    assert outside.act("read", ".env") == outside.call("teleport", None) == "allow"
    assert Driver(shared, name).act("read", ".env", cwd=str(other)) == "deny"
    assert Driver(shared, name, start=shared.workspace / "src").act("write", "../frozen/a") == "deny"


@every_host
def test_a_missing_interpreter_blocks(shared, name):
    host = Driver(shared, name)
    host.command = host.command.replace(sys.executable, str(shared.root / "gone"))

    done = host.send({})

    assert (done.returncode, bool(done.stderr)) == (2, True)


def test_doctor_verifies_every_host(shared):
    results = {(row["subject"], row["part"]): row["status"] for row in shared.json("doctor", "--verify")}

    assert {results[name, part] for name in hosts.NAMES for part in ("hook", "test call")} == {"PASS"}


@pytest.mark.parametrize("name", hosts_with("borrowed"))
def test_claudes_hook_serves_a_host_that_borrows_it(machine, name):
    host = Driver(governing(machine, ["claude"]), name, hook_of="claude")

    def verdicts():
        payload = filled(fixture(name)["borrowed"], CWD=str(machine.workspace))
        return [host.verdict(filled(payload, TARGET=path)) for path in ("src/a", "reviewed/a", "frozen/a")]

    assert verdicts() == ["allow", "ask", "deny"]
    machine.cli("init", "--host", name)
    assert verdicts() == ["allow"] * 3, "its own hook decides"
    for path, text in fixture(name)["switches"].items():
        put(machine.home / path, text)
    assert verdicts() == ["allow", "ask", "deny"]


@every_host
def test_installing_is_repeatable_and_leaves_nothing_behind(machine, setup, name):
    before = files(machine)

    setup.install([name], observe=False).apply()

    assert any(b"cedargate_shim.py" in text for text in files(machine).values())
    assert setup.install([name], observe=False).changes == {}
    assert list(hosts.adapter(name).obstacles(setup.target)) == []
    setup.uninstall([name]).apply()
    assert files(machine) == before


@every_host
def test_an_agent_cannot_change_what_was_installed(gate, name):
    for variable in (None, *hosts.adapter(name).relocating):
        environment = {variable: str(gate.root / "moved")} if variable else {}
        plan, target = Setup(gate.places, None).uninstall([]), Target(str(gate.home), environment)
        installs = Setup(gate.places, None).installs()
        installs.set_hosts(None, [name])
        installs.register(plan, gate.places.state, target, [name])
        session = {"settings_paths": hosts.adapter(name).settings_paths(environment)}

        assert {gate.verdict(write=path, session=session) for path in plan.changes} == {"deny"}, plan.changes


@pytest.mark.parametrize("saved_as", SAVED_AS)
@pytest.mark.parametrize(
    ("name", "text"), [(name, text) for name in hosts_with("settings") for text in fixture(name)["settings"]["texts"]]
)
def test_the_users_settings_are_kept(machine, setup, name, text, saved_as):
    saved = SAVED_AS[saved_as](text)
    path = put(machine.home / fixture(name)["settings"]["path"], saved)

    setup.install([name], observe=False).apply()

    assert path.read_bytes() != saved.encode()
    assert path.read_text().count("theirs") == text.count("theirs")
    assert setup.install([name], observe=False).changes == {}
    setup.uninstall([name]).apply()
    assert path.read_bytes().decode() == saved.removeprefix("\ufeff")


@pytest.mark.parametrize("name", hosts_with("settings"))
def test_empty_settings_work_and_broken_ones_are_named(machine, setup, name):
    path = put(machine.home / fixture(name)["settings"]["path"], "")
    assert str(path) in setup.install([name], observe=False).changes

    for text in ('{"a": [', "[1]", b"\xff\xfe{\0}\0"):
        put(path, text)
        if text != "[1]" or path.suffix != ".toml":
            with pytest.raises(InputError, match=rf"{path.name}.*Nothing was changed"):
                setup.install([name], observe=False)


@pytest.mark.parametrize(
    ("name", "path", "text"),
    [(name, *switch) for name in hosts_with("switches") for switch in fixture(name)["switches"].items()],
)
def test_a_switch_that_turns_the_hook_off_is_reported_and_out_of_an_agents_reach(gate, name, path, text):
    switch = put(gate.home / path, filled(text, CWD=str(gate.workspace)))

    (obstacle,) = hosts.adapter(name).obstacles(Target(str(gate.home), {}, str(gate.workspace)))

    assert str(switch) in obstacle
    assert gate.verdict(write=switch) == "deny"


def test_codex_hooks_of_the_user_keep_their_trust_when_they_move(machine, setup):
    hooks, config = machine.home / ".codex/hooks.json", machine.home / ".codex/config.toml"
    setup.install(["codex"], observe=False).apply()
    settings = json.loads(hooks.read_text())
    settings["hooks"]["PreToolUse"].append({"hooks": [{"type": "command", "command": "theirs"}]})
    put(hooks, json.dumps(settings))
    trust = '[hooks.state."{}:pre_tool_use:{}:0"]\ntrusted_hash = "theirs"\n'.format
    put(config, config.read_text() + trust(hooks, 1))

    assert setup.install(["codex"], observe=False).changes == {}
    setup.uninstall(["codex"]).apply()
    assert config.read_text() == trust(hooks, 0)
