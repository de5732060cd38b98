"""A machine's commands, across the fleet."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from google.protobuf.json_format import Parse
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest

from authz.errors import InputError, ServiceError
from authz.hub.otlp import Exporter
from authz.v1 import authz_pb2 as pb
from cedargate.admin import HubAdmin
from cedargate.console.api import Api
from tests.hub.team import NO_DOCS
from tests.scratch import Machine, put

UNPROMPTED = {"prompts": False}


@pytest.fixture
def pair(team):
    return team.machine("first"), team.machine("second")


def test_the_log_and_the_console_cover_every_machine(team, pair):
    decisions = [gate.check(read=name) for gate in pair for name in ("README.md", ".env")]
    for gate in pair:
        gate.flush()
    assert [record["id"] for record in team.json("log")] == [decision.id for decision in reversed(decisions)]
    assert [one["id"] for one in team.json("log", "--machine", "first", "--path", ".env")] == [decisions[1].id]
    assert {one["machine"]: one["count"] for one in team.json("log", "--by", "machine")} == {"first": 2, "second": 2}
    assert "no machine is named" in team.cli("log", "--machine", "third", expect=1).said
    assert "forbid" in team.cli("log", "show", decisions[1].id[:8]).stdout
    console = Api(HubAdmin(team.owner), "/")
    assert console.answer("records", b'{"verdict": "deny"}')["records"][0]["machine_name"] == "second"
    assert console.answer("record", json.dumps({"id": decisions[1].id}).encode())["remedies"]
    assert console.answer("status", b"{}")["head"] > len(decisions)


def test_replay_tries_a_bundle_above_each_machines_own_layers(team, pair):
    pair[1].policy(NO_DOCS)
    team.publish('forbid (principal, action, resource in Glob::"src/**");')
    for gate in pair:
        gate.flush()
        for name in ("docs/guide.md", "src/app.py", "README.md"):
            gate.check(write=name)
        gate.flush()
    put(team.root / "next/policies/team.cedar", NO_DOCS)
    flips = [(flip["workspace"], flip["change"]) for flip in team.json("policy", "replay", team.root / "next")]
    first, second = (str(gate.workspace) for gate in pair)
    assert flips == [(first, "stricter"), (first, "looser"), (second, "looser")]


def test_an_approver_answers_and_only_that_machine_spends_it_once(team, pair):
    first, second = pair
    alice, call = team.person("alice", "approver"), {"exec": "git push origin topic", "session": UNPROMPTED}
    waiting = first.check(**call)
    first.flush()
    (shown,) = team.json("approvals", by=alice)
    assert (shown["machine_name"], shown["command"]) == ("first", call["exec"])
    assert team.json("approvals")[0]["command"] == "", "an owner is no approver"
    assert "rules deny" in team.cli("approve", waiting.approval, "--yes", expect=1).said
    team.cli("approve", waiting.approval, "--yes", by=alice)
    for gate in pair:
        gate.flush()
    assert second.check(**call).verdict == pb.VERDICT_ASK
    allowed = first.check(**call, call={"id": "1"})
    team.restarted(first).flush()
    assert (allowed.verdict, first.check(**call, call={"id": "2"}).verdict) == (pb.VERDICT_ALLOW, pb.VERDICT_ASK)
    (record,) = team.json("log", "show", allowed.id)
    assert (record["approver"], record["joined"]["approval"]["state"]) == ("alice@hub", "spent")


def test_a_role_comes_from_the_bundle_and_a_cover_can_be_taken_back(team):
    alice, bob = team.person("alice", "approver"), team.person("bob", "approver")
    rule = '@approver("docs") ' + NO_DOCS.removesuffix(";") + " unless { context.approved };"
    team.publish(rule, config='[roles]\ndocs = ["alice@hub"]')
    gate = team.machine("laptop")
    asked = gate.check(write="docs/guide.md")
    approval = asked.approval
    assert f"`cedargate hub approve {approval}`" in asked.message
    gate.flush()
    with pytest.raises(InputError, match="lacks the role"):
        gate.service.answer(approval, 0, approve=True)
    assert "lacks the role" in team.cli("approve", approval, "--yes", by=bob, expect=1).said
    team.cli("approve", approval, "--for", "1h", "--yes", by=alice)
    gate.flush()
    assert [gate.check(write=f"docs/{n}.md").verdict for n in range(2)] == [pb.VERDICT_ALLOW] * 2
    team.cli("reject", approval, "--yes", by=bob)
    gate.flush()
    assert "bob@hub rejected it" in gate.check(write="docs/guide.md").message


def test_a_freeze_reaches_every_machine_and_only_the_hub_lifts_it(team, pair):
    team.cli("freeze", "--yes")
    for gate in pair:
        gate.flush()
    gate = team.restarted(pair[0])
    assert [one.verdict(read="README.md") for one in pair] == ["deny", "deny"]
    with pytest.raises(InputError, match="only the hub"):
        gate.service.freezes.set("", "", lift=True)
    assert "deny Unfreeze" in team.cli("unfreeze", "--yes", by=team.person("alice", "approver"), expect=1).said
    team.cli("unfreeze", "--yes")
    gate.flush()
    assert gate.verdict(read="README.md") == "allow"
    assert [one["user"] for kind in ("frozen", "unfrozen") for one in team.events(kind)] == ["admin@hub"] * 2


def test_decisions_reach_an_otlp_collector_that_was_down(team):
    received, statuses = [], iter([503, 200])

    class Collector(BaseHTTPRequestHandler):
        def do_POST(self):
            request = Parse(self.rfile.read(int(self.headers["Content-Length"])), ExportLogsServiceRequest())
            received.append((self.path, request.resource_logs[0].scope_logs[0].log_records))
            self.send_response(next(statuses))
            self.end_headers()

    gate = team.machine("laptop")
    denied = gate.check(read=".env")
    gate.flush()
    with HTTPServer(("127.0.0.1", 0), Collector) as collector:
        threading.Thread(target=collector.serve_forever, daemon=True).start()
        exporter = Exporter(team.hub.database, f"http://127.0.0.1:{collector.server_port}")
        with pytest.raises(ServiceError, match="503"):
            exporter.send()
        exporter.send()
        exporter.send()
        collector.shutdown()
    _, (path, (log,)) = received
    attributes = {one.key: one.value.string_value for one in log.attributes}
    assert (path, attributes["cedargate.id"], attributes["cedargate.machine_name"]) == ("/v1/logs", denied.id, "laptop")
    assert json.loads(log.body.string_value)["verdict"] == "deny"


def test_the_call_that_starts_a_daemon_meets_the_latest_bundle_and_freeze(team):
    machine, write = Machine(team.root / "laptop"), ("Write", {"file_path": "docs/guide.md", "content": ""})
    team.callback(machine.stop)
    machine.cli("init", "--host", "claude", "--no-sandbox")
    machine.cli("hub", "join", team.token("laptop"), "--yes")
    admitted = team.replica.admitted

    def distant(credential, action):
        time.sleep(0.5 * (action == "Sync"))
        return admitted(credential, action)

    team.replica.admitted = distant
    machine.stop()
    team.publish(NO_DOCS)
    assert "no-docs" in machine.hook(*write)[1]
    machine.stop()
    team.cli("freeze", "--yes")
    assert "frozen" in machine.hook(*write)[1]


@pytest.mark.parametrize("seconds", [0, 3600])
def test_a_rejection_that_a_machine_overrode_stays_and_is_logged_once(team, seconds):
    gate, call = team.machine("laptop"), {"exec": "git push origin topic", "session": UNPROMPTED}
    alice, approval = team.person("alice", "approver"), gate.check(**call).approval
    gate.flush()
    team.cli("reject", approval, "--yes", by=alice)
    gate.service.answer(approval, seconds, approve=True)
    allowed = gate.check(**call)
    for _ in range(2):
        team.restarted(gate).flush()
    shown = team.json("log", "show", allowed.id)[0]["joined"]["approval"]
    assert (shown["state"], shown["approver"]) == ("rejected", "alice@hub")
    (event,) = team.events("rejection-overridden")
    assert event["summary"] == f"alice@hub rejected it, but laptop had gone by the approval of {gate.service.user}"


def test_revoking_an_approver_takes_back_what_is_not_spent(team, pair):
    alice, call = team.person("alice", "approver"), {"exec": "git push origin topic", "session": UNPROMPTED}
    for gate in pair:
        approval = gate.check(**call).approval
        gate.flush()
        team.cli("approve", approval, "--yes", by=alice)
    pair[0].flush()
    team.cli("revoke", "alice", "--yes")
    for gate in pair:
        gate.flush()
        assert "admin@hub rejected it" in gate.check(**call).message
