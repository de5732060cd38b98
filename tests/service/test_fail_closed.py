"""Each way that deciding can fail, and that it denies. tests/hook has those of the daemon itself."""

import resource
import shutil
import sqlite3
from types import SimpleNamespace

import cedarpy
import pytest

from authz.store import database
from authz.v1 import authz_pb2 as pb


def denial(decision):
    assert decision.verdict == pb.VERDICT_DENY
    return decision.message


def test_no_permit_matches(gate):
    gate.policy('permit (principal, action == Action::"read", resource);', "recommended.cedar")
    assert "Its owner can add one" in denial(gate.check(exec="ls"))
    assert "Its owner can add one" in denial(gate.check(exec="# only a comment"))


def test_no_permit_anywhere(gate):
    gate.policy("// nothing", "recommended.cedar")
    assert "no policy permits anything" in denial(gate.check(read="README.md"))


@pytest.mark.parametrize("effect", ["forbid", "permit"])
def test_a_rule_that_errors(gate, effect):
    gate.policy(f"\n{effect} (principal, action, resource) when {{ context.now + 9223372036854775807 < 0 }};")
    message = denial(gate.check(read="README.md"))
    assert "overflow" in message
    assert "extra.cedar:2" in message


@pytest.mark.parametrize("action", ["write", "delete"])
def test_a_forbid_on_the_change_group(gate, action):
    gate.policy('@id("still") forbid (principal, action in Action::"change", resource);')
    assert "[still]" in denial(gate.check(**{action: "README.md"}))
    assert gate.verdict(read="README.md") == "allow"


def test_cedar_gives_no_decision(gate, monkeypatch):
    diagnostics = SimpleNamespace(errors=[], reasons=[])
    result = SimpleNamespace(decision=cedarpy.Decision.NoDecision, allowed=False, diagnostics=diagnostics)
    monkeypatch.setattr(cedarpy, "is_authorized", lambda *_: result)
    assert "daemon.log" in denial(gate.check(read="README.md"))


def test_the_projects_policy_is_gone_though_another_layer_permits(gate):
    gate.policy("permit (principal, action, resource);", layer="user")
    shutil.rmtree(gate.layer())
    assert "is missing" in denial(gate.check(read=".env"))


def test_a_project_that_was_never_set_up(gate):
    assert "cedargate init" in denial(gate.check(read="x", session={"workspace": str(gate.home / "elsewhere")}))


def test_a_call_that_is_malformed(gate):
    empty = gate.call()
    empty.operations.add()
    assert "operations" in denial(gate.check())
    assert "empty" in denial(gate.service.check([empty])[0])


def test_a_token_that_the_service_did_not_issue(gate):
    call, other = gate.call(read="README.md"), gate.call(session={"host": "other"})
    for token in ("", "é", other.token.partition(".")[0] + "." + call.token.partition(".")[2]):
        call.token = token
        assert "not issued by this service" in denial(gate.service.check([call])[0])
    assert [record["host"] for record in gate.records()] == [""] * 3


def test_the_log_is_locked(gate, monkeypatch):
    monkeypatch.setattr(database, "BUSY_S", 0.05)
    gate.restart()
    gate.check(read="README.md")
    other = sqlite3.connect(gate.state / "cedargate.db")
    other.execute("BEGIN IMMEDIATE")
    assert "cannot be logged" in denial(gate.check(read="README.md"))
    other.close()
    assert gate.check(read="README.md").verdict == pb.VERDICT_ALLOW


def test_the_disk_is_full(gate):
    with gate.service.log.database.write() as connection:
        connection.exec_driver_sql("PRAGMA max_page_count=40")
    decisions = [gate.check(read=f"{n}.py") for n in range(200)]
    assert "disk is full" in denial(decisions[-1])
    allowed = {decision.id for decision in decisions if decision.verdict == pb.VERDICT_ALLOW}
    assert allowed == {record["id"] for record in gate.records()}
    with gate.service.log.database.write() as connection:
        connection.exec_driver_sql("PRAGMA max_page_count=100000")
    gate.service.keep_house()
    gate.service.keep_house()
    gaps = [record["calls"] for record in gate.records(governance=True) if record["kind"] == "not-logged"]
    assert gaps == [200 - len(allowed)]


def test_the_log_is_removed(gate):
    gate.check(read="README.md")
    (gate.state / "cedargate.db").unlink()
    assert "removed or replaced" in denial(gate.check(read="README.md"))


def test_a_bypass_mode_changes_nothing(gate):
    assert "dotenv" in denial(gate.check(read=".env", call={"permission_mode": "bypassPermissions"}))


def test_after_a_commit_that_found_no_room_the_log_goes_on_and_has_the_outcomes_that_waited(gate):
    call = gate.call(read="README.md", call={"id": "c1"})
    gate.service.check([call])
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, ((gate.state / "cedargate.db-wal").stat().st_size, limits[1]))
    try:
        gate.service.report(call.token, "c1", pb.OUTCOME_RAN)
        refused = gate.check(read="README.md")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert "cannot be logged" in denial(refused)
    assert gate.check(read="README.md").verdict == pb.VERDICT_ALLOW
    gate.restart()
    gate.service.keep_house()
    assert [record.get("outcome") for record in gate.records()] == [None, "ran"]
