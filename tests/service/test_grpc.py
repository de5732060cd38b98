"""The service through its sockets, and the Python client."""

import asyncio
import os
import signal
import subprocess
import sys
import time

import grpc
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import ProtoReflectionDescriptorDatabase

from authz import wire
from authz.connection import Connection
from authz.errors import ServiceError
from authz.places import INSTALLED_AT
from authz.v1 import admin_pb2
from authz.v1 import authz_pb2 as pb
from cedargate import Client, RefusedError, guard
from tests.scratch import SECRET


@pytest.fixture
def client(guarded, monkeypatch):
    for name in [name for name in os.environ if name.startswith(("XDG_", "CEDARGATE_PROFILE"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(guarded.home))
    monkeypatch.chdir(guarded.workspace)
    with Client() as opened:
        yield opened


def test_every_form_gives_the_same_verdicts_and_all_but_a_dry_run_are_logged(guarded, client):
    requests = [("read", "README.md"), ("read", ".env"), ("exec", "git push"), ("use", "server/tool"), ("fly", "x")]
    forms = [
        [client.check(*request) for request in requests],
        client.check_batch(requests),
        list(client.check_stream(requests)),
    ]
    for decisions in [*forms, [client.dry_run(*request) for request in requests]]:
        assert [decision.verdict for decision in decisions] == ["allow", "deny", "ask", "allow", "deny"]
        assert [bool(decision) for decision in decisions] == [True, False, False, True, False]
    assert [record["id"] for record in reversed(guarded.json("log"))] == [
        d.id for decisions in forms for d in decisions
    ]
    assert len(client.check_batch([("read", f"{n}.py") for n in range(2100)])) == 2100
    assert len(guarded.json("log")) == 2115


def test_a_clock_that_jumps_as_a_call_is_sent_does_not_time_it_out(guarded, client, monkeypatch):
    token, behind = client.token, [time.time() - 3600]
    host = Connection(str(guarded.state), "host", start=False)
    host.call("GetCapabilities", pb.GetCapabilitiesRequest(token=token))
    monkeypatch.setattr(grpc._channel, "_deadline", lambda timeout: (behind or [time.time()]).pop() + timeout)  # noqa: SLF001
    assert host.call("GetCapabilities", pb.GetCapabilitiesRequest(token=token)).policy_version
    assert not behind


def test_the_client_outlives_a_daemon_and_denies_while_it_hangs(guarded, client):
    assert client.check("read", "README.md")
    guarded.stop()
    assert client.check("read", "README.md")
    with Client(token=client.token, timeout_s=2) as agent:
        assert agent.check("read", "README.md")
        os.kill(guarded.pid, signal.SIGSTOP)
        assert "no answer" in agent.check("read", "README.md").message


@pytest.mark.parametrize(
    ("socket", "services"),
    [("agent", {"Authorization"}), ("host", {"Authorization", "Session"}), ("admin", {"Admin", "Ledger"})],
)
def test_each_socket_has_health_reflection_and_only_its_own_services(guarded, socket, services):
    with grpc.insecure_channel(wire.address(guarded.places.state, socket)) as channel:
        assert health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest()).status == 1
        reflected = ProtoReflectionDescriptorDatabase(channel)
        names = {name for name in reflected.get_services() if name.startswith("cedargate")}
        assert names == {f"cedargate.v1.{name}Service" for name in services}
        assert all(reflected.FindFileContainingSymbol(name).service for name in names)


def test_an_agents_channel_can_neither_open_a_session_nor_approve(guarded, client):
    answer = admin_pb2.AnswerApprovalRequest(id=client.check("exec", "git push").approval, approve=True)
    key = (guarded.state / "keys/admin").read_text()
    for socket, given, method, request in [
        ("agent", key, "AnswerApproval", answer),
        ("host", key, "AnswerApproval", answer),
        ("admin", "", "AnswerApproval", answer),
        ("admin", client.token, "AnswerApproval", answer),
        ("agent", "", "OpenSession", pb.OpenSessionRequest()),
    ]:
        with pytest.raises(ServiceError, match=r"admin key|not found"):
            Connection(guarded.places.state, socket, key=given).call(method, request)
    with pytest.raises(ServiceError, match="admin key"):
        list(Connection(guarded.places.state, "admin").stream("ListApprovals", admin_pb2.ListApprovalsRequest()))
    assert client.check("exec", "git push").verdict == "ask"


@pytest.mark.parametrize("asynchronous", [False, True])
def test_a_guarded_function_runs_only_as_allowed(guarded, client, asynchronous):
    guarded.config('[[rewrites]]\nid = "uv"\nmatch = "pip"\nreplace = "uv pip"')
    ran = []

    def tool(paths, command="ls"):
        ran.append(command)

    async def async_tool(paths, command="ls"):
        tool(paths, command)

    wrapped = guard(client, read="paths", exec="command")(async_tool if asynchronous else tool)
    call = (lambda *given, **named: asyncio.run(wrapped(*given, **named))) if asynchronous else wrapped
    call("README.md", command="pip install x")
    for paths, command in ((["README.md", ".env"], "ls"), (None, ["ls", "cat .env"]), (7, "ls"), (None, "git push")):
        with pytest.raises(RefusedError) as refused:
            call(paths, command)
    guarded.cli("approve", refused.value.decision.approval, "--yes")
    call(None, "git push")
    assert ran == ["uv pip install x", "git push"]


def test_a_guard_reads_an_argument_list_as_one_command(client):
    run = guard(client, argv="words")(lambda *words: "ran")
    assert run("git", "commit", "-m", "cat .env") == "ran"
    with pytest.raises(RefusedError):
        run("cat", ".env")


def test_a_guard_that_names_no_parameter_is_an_error(client):
    with pytest.raises(TypeError, match="read='pth'"):
        guard(client, read="pth")(lambda path: path)


def test_the_example(guarded):
    example = [sys.executable, f"{INSTALLED_AT}/examples/guarded_tools.py"]
    output = subprocess.run(
        example, cwd=guarded.workspace, env=guarded.env, capture_output=True, text=True, check=True
    ).stdout
    assert "# Sample" in output
    assert output.count("[dotenv-files]") == 2
    assert SECRET not in output
