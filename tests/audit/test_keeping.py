"""Exports, retention and freezes."""

import json
import sqlite3
from contextlib import closing
from types import SimpleNamespace

import pytest

from authz.service.upkeep import keep_up
from authz.store import log, sealed
from authz.v1 import authz_pb2 as pb
from tests.scratch import Machine

DAY_US = 86_400_000_000


def sql(gate, script):
    with closing(sqlite3.connect(gate.state / "cedargate.db")) as connection:
        connection.executescript(script)


@pytest.fixture
def aged(request, monkeypatch):
    """An allowed call with its outcome, and a denied one, at each of three ages."""
    now = log.now_us()
    with monkeypatch.context() as patch:
        patch.setattr(log, "now_us", lambda: now - 300 * DAY_US)
        gate = request.getfixturevalue("gate")
    for days in (400, 200, 10):
        with monkeypatch.context() as patch:
            patch.setattr(log, "now_us", lambda days=days: now - days * DAY_US)
            call = gate.call(read=f"old{days}.py", call={"id": f"c{days}"})
            gate.service.check([call, gate.call(read=f"old{days}.key")])
            gate.service.report(call.token, f"c{days}", pb.OUTCOME_RAN)
    return gate


def targets(gate):
    return [record["operations"][0]["target"] for record in gate.records()]


def test_an_export_that_was_converted_as_text_fails_with_that_cause(aged, cli, tmp_path):
    (made,) = cli.json("log", "export", path := tmp_path / "all.jsonl")
    data = path.read_bytes()
    for converted, cause in ((data.replace(b"\n", b"\r\n"), "CRLF"), (b"\xef\xbb\xbf" + data, "byte order mark")):
        path.write_bytes(converted)
        assert cause in cli("log", "verify", path, "--key", made["public_key"], expect=1).stdout


def test_an_export_verifies_on_another_machine_with_the_key_alone(aged, cli, tmp_path):
    (made,) = cli.json("log", "export", tmp_path / "all.jsonl")
    assert cli("log", "key").stdout.strip() == made["public_key"]
    other = Machine(tmp_path / "other")
    assert "the whole chain" in other.cli("log", "verify", made["file"], "--key", made["public_key"]).stdout
    assert not other.state.exists()
    assert "not signed with this key" in cli("log", "verify", made["file"], "--key", "ab" * 32, expect=1).stdout
    cli("log", "verify", made["file"], expect=2)
    assert "exists" in cli("log", "export", made["file"], expect=1).said


def test_any_change_to_an_export_is_found(aged, cli):
    (made,) = cli.json("log", "export", "all.jsonl")
    lines = (aged.workspace / "all.jsonl").read_bytes().splitlines(keepends=True)
    assert sealed.check(lines, made["public_key"]).problems == []
    for n, line in enumerate(lines):
        middle = len(line) // 2
        for changed in ([], [line, line], [line[:middle] + b"#" + line[middle + 1 :]], [b"\xff\n"], [b"[]\n"]):
            assert sealed.check([*lines[:n], *changed, *lines[n + 1 :]], made["public_key"]).problems


def test_an_export_of_a_damaged_log_says_so_under_its_signature(aged, cli):
    sql(aged, "UPDATE records SET body = replace(body, 'deny', 'allow') WHERE verdict = 'deny'")
    (made,) = cli.json("log", "export", "all.jsonl", expect=1)
    assert "on the machine, record" in cli("log", "verify", "all.jsonl", "--key", made["public_key"], expect=1).stdout


def test_a_sessions_export_has_its_decisions_policies_and_approvals_and_no_others(gate, cli):
    mine = {"id": "mine", "prompts": False}
    gate.service.answer(gate.check(write="AGENTS.md", session=mine).approval, 0, approve=True)
    gate.check(read="README.md")
    gate.policy("// changed")
    call = gate.call(write="AGENTS.md", session=mine, call={"id": "c1"})
    gate.service.check([call])
    gate.service.report(call.token, "c1", pb.OUTCOME_RAN)
    (made,) = cli.json("log", "export", "mine.jsonl", "--session", "mine")
    entries = list(map(json.loads, (gate.workspace / "mine.jsonl").read_text().splitlines()))
    kinds = [entry["body"]["kind"] if entry["type"] == "record" else entry["type"] for entry in entries]
    assert sorted(kinds[1:-1]) == ["approval", "approved", "decision", "decision", "outcome", "policy", "policy"]
    assert "selected by" in cli("log", "verify", "mine.jsonl", "--key", made["public_key"]).stdout
    assert "no record" in cli("log", "export", "none.jsonl", "--session", "nobody", expect=1).said
    assert not (gate.workspace / "none.jsonl").exists()


def test_pruning_keeps_refusals_longer_and_the_log_still_verifies(aged, cli):
    assert len(targets(aged)) == 6
    cli("log", "prune", stdin="n\n", expect=1)
    assert cli.json("log", "prune", "--yes") == [{"pruned": 6}]
    assert targets(aged) == ["old10.key", "old10.py", "old200.key"]
    assert "old400.py" not in str(cli.json("log", "--by", "path"))
    aged.config("[retention]\ndays = 5\nrefusal_days = 100", layer="user")
    assert cli.json("log", "prune", "--yes") == [{"pruned": 4}]
    assert cli.json("log", "verify")[0]["ok"]
    (made,) = cli.json("log", "export", "all.jsonl")
    cli("log", "verify", "all.jsonl", "--key", made["public_key"])
    sql(aged, "UPDATE records SET body = NULL, salt = NULL, kind = '' WHERE verdict = 'deny'")
    assert "not by pruning" in cli("log", "verify", expect=1).stdout


def test_the_daemons_upkeep_prunes_by_itself_unless_frozen(aged):
    def one_round():
        waits = iter([False])
        keep_up(aged.service, SimpleNamespace(wait=lambda _seconds: next(waits, True)))
        return len(targets(aged))

    aged.service.freezes.set("s1", "", lift=False)
    assert one_round() == 6
    aged.service.freezes.set("s1", "", lift=True)
    assert one_round() == 3


def test_neither_a_project_nor_the_user_shortens_what_the_system_keeps(aged, cli):
    aged.config("[retention]\ndays = 500\nrefusal_days = 500", layer="system")
    for layer in ("user", "project"):
        aged.config("[retention]\ndays = 1\nrefusal_days = 1", layer=layer)
    assert cli.json("log", "prune", "--yes") == [{"pruned": 0}]
    assert "`retention` does not count" in cli("policy", "validate").stdout


def test_a_freeze_stops_one_session_or_all_outlasts_a_restart_and_holds_pruning(aged, cli):
    def verdicts():
        return [aged.verdict(read="README.md", session={"id": name}) for name in ("s1", "s2")]

    waiting = aged.check(write="AGENTS.md", session={"prompts": False})
    aged.service.answer(waiting.approval, 3600, approve=True)
    assert "no call of a session" in cli("freeze", "typo", "--yes", expect=1).said
    cli("freeze", "s1", "--reason", "odd pushes", "--yes")
    aged.restart()
    assert verdicts() == ["deny", "allow"]
    stopped = aged.check(write="AGENTS.md")
    assert (stopped.verdict, stopped.abort, "frozen" in stopped.message) == (pb.VERDICT_DENY, True, True)
    assert "a freeze holds the log" in cli("log", "prune", "--yes", expect=1).said
    cli("freeze", "--yes")
    cli("unfreeze", "s1", "--yes", expect=1)
    assert verdicts() == ["deny", "deny"]
    cli("unfreeze", "--yes")
    assert verdicts() == ["allow", "allow"]
    assert [record["kind"] for record in aged.records(governance=True)[:3]] == ["unfrozen", "frozen", "frozen"]
