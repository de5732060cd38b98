"""Locks and pools for a whole fleet, with the rules of docs/hub.md."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from authz.errors import InputError, ServiceError
from authz.hub import sharing
from authz.v1.authz_pb2 import Command
from authz.work import commands, spending
from tests.test_docs import blocks
from tests.work.office import Office

STAGING = {"kind": "environment", "name": "staging"}


@pytest.fixture
def pair(team):
    *_, config = blocks("docs/hub.md", "toml")
    team.publish(*blocks("docs/hub.md", "cedar"), config=config)
    machines = team.machine("first"), team.machine("second")
    for gate in machines:
        gate.flush()
    return machines


def ask(gate, verb, session="s1", command="", **arguments):
    """As an agent in the sandbox does."""
    agent = gate.service.tokens.session(gate.call(session={"id": session}).token)
    sent = Command(verb=verb, arguments=json.dumps(arguments), id=command)
    return json.loads(commands.of_agent(gate.service, agent, sent, None))


def test_of_agents_that_race_on_two_machines_one_gets_the_lock_and_only_it_may_deploy(pair):
    racers = [(gate, f"s{n}") for gate in pair for n in range(3)]

    def take(racer):
        with suppress(ServiceError):
            return ask(racer[0], "lock.acquire", racer[1], **STAGING)

    with ThreadPoolExecutor(6) as pool:
        taken = list(pool.map(take, racers))
    ((lock, (gate, session)),) = [found for found in zip(taken, racers, strict=True) if found[0]]
    verdicts = [one.verdict(exec="deploy", session={"id": name}) for one, name in racers]
    assert verdicts == ["allow" if won else "deny" for won in taken]
    other = pair[pair[0] is gate]
    with pytest.raises(ServiceError, match="holds environment staging"):
        ask(other, "lock.release", session, lock=lock["id"])
    ask(gate, "lock.release", session, lock=lock["id"])
    assert gate.verdict(exec="deploy", session={"id": session}) == "deny"
    assert ask(other, "lock.acquire", **STAGING)["expires"]


def test_only_an_owner_breaks_a_shared_lock(team, pair):
    lock = ask(pair[0], "lock.acquire", **STAGING)
    ask(pair[1], "lock.acquire", kind="data", name="its own")
    assert [one["holder"] for one in ask(pair[1], "lock.list")] == ["session:s1 on first", "session:s1"]
    auditor, breaking = team.person("carol", "auditor"), ("lock", "break", lock["id"], "--reason", "hung", "--yes")
    assert [one["id"] for one in team.json("lock", "list", by=auditor)] == [lock["id"]]
    assert "deny Grant" in team.cli(*breaking, by=auditor, expect=1).said
    team.cli(*breaking)
    pair[0].flush()
    assert pair[0].verdict(exec="deploy") == "deny"


def test_a_pool_is_spent_once_by_each_command_and_empties_for_all(team, pair):
    first, second = pair
    for _ in range(2):
        ask(first, "budget.report", command="repeated", kind="tokens", amount=30_000_000)
    assert first.verdict(dispatch="helper") == "allow"
    ask(second, "budget.report", kind="tokens", amount=20_000_000)
    first.flush()
    assert [gate.verdict(dispatch="helper") for gate in pair] == ["deny", "deny"]
    spent = {one["account"]: one["spent"] for one in team.json("budget", "list")}
    assert spent == {"pool": 50_000_000, "machine:first": 30_000_000, "machine:second": 20_000_000}
    with pytest.raises(InputError, match="amount"):
        ask(first, "budget.report", kind="tokens", amount=-5)
    team.cli("budget", "add", "tokens", "1", "--yes")
    first.flush()
    assert first.verdict(dispatch="helper") == "allow"


@pytest.mark.parametrize("noticed", [True, False])
def test_with_the_hub_down_only_calls_that_need_a_shared_fact_are_denied(team, pair, monkeypatch, noticed):
    gate, calls = pair[0], ({"exec": "deploy"}, {"dispatch": "helper"}, {"exec": "make"}, {"write": "src/app.py"})
    ask(gate, "lock.acquire", **STAGING)
    assert [gate.verdict(**call) for call in calls] == ["allow"] * 4
    team.stop()
    with monkeypatch.context() as patch:
        if noticed:
            with pytest.raises(ServiceError, match="cannot be reached"):
                ask(gate, "budget.report", kind="tokens", amount=1)
        else:
            patch.setattr(sharing, "FRESH_S", 0.1)
            time.sleep(0.1)
        assert [gate.verdict(**call) for call in calls] == ["deny", "deny", "allow", "allow"]
        assert "The hub cannot be reached" in gate.check(exec="deploy").message
    team.start()
    gate.flush()
    assert [gate.verdict(**call) for call in calls] == ["allow"] * 4


def test_a_revoked_machines_locks_and_waiting_approvals_end(team, pair):
    ask(pair[0], "lock.acquire", **STAGING)
    for gate in pair:
        gate.check(exec="git push", session={"prompts": False})
        gate.flush()
    team.cli("revoke", "first", "--yes")
    assert [one["machine_name"] for one in team.json("approvals", "--all")] == ["second"]
    assert ask(pair[1], "lock.acquire", **STAGING)["holder"].endswith("on second")


def test_a_shared_lock_ends_with_its_worker_even_if_the_hub_was_down_then(team):
    team.publish("", config='shared.locks = ["data:one", "data:two", "data:three"]')
    office = team.machine("first", kind=Office)
    office.flush()
    ending, running = office.launch("tester"), office.launch("tester")
    for holder, name in ((ending, "one"), (running, "two"), (office.agent(), "three")):
        holder("lock.acquire", kind="data", name=name)
    team.stop()
    office("worker.end", worker=ending.id, status=0)
    team.start()
    team.restarted(office).flush()
    assert sorted(one["name"] for one in team.json("lock", "list")) == ["three", "two"]


def test_a_shared_lock_ends_with_its_session_and_not_with_a_namesake_on_another_machine(team, pair):
    ask(pair[0], "lock.acquire", **STAGING)
    for gate, left, remaining in ((pair[1], True, 1), (pair[0], False, 1), (pair[0], True, 0)):
        spending.rest(gate.service.books, str(gate.workspace), "session:s1", left=left)
        gate.flush()
        assert len(team.json("lock", "list")) == remaining
