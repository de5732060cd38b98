"""Locks and budgets."""

import itertools

import pytest

from authz.errors import InputError, ServiceError
from authz.v1 import authz_pb2 as pb
from tests.ledger.conftest import Bench

MODES = ("read", "write", "intent", "advisory")


def test_which_modes_go_together(office):
    one, other, together = office.agent(id="one"), office.agent(id="other"), set()
    for first, second in itertools.product(MODES, MODES):
        one("lock.acquire", kind="data", name=first + second, mode=first)
        if not other("lock.acquire", kind="data", name=first + second, mode=second, wait=True)["waiting"]:
            together.add((first, second))
    advisory = {pair for pair in itertools.product(MODES, MODES) if "advisory" in pair}
    assert together == advisory | {("read", "read"), ("read", "intent"), ("intent", "read")}


def test_a_file_lock_keeps_other_agents_of_one_lease_off_until_its_holder_or_a_human_ends_it(office):
    office("lease.grant", write=["src/**"], seconds=600)
    one, other = office.agent(id="one"), office.agent(id="other")
    lock = one("lock.acquire", kind="file", name="src/auth/**")
    assert (one.stopped_by(write="src/auth/a"), other.stopped_by(write="src/auth/a")) == (set(), {"locked"})
    assert other.stopped_by(delete="src") >= {"locked"}
    with pytest.raises(ServiceError, match="lock break"):
        other("lock.release", lock=lock["id"])
    with pytest.raises(ServiceError, match="builtin-human-actions"):
        other("lock.break", lock=lock["id"], reason="mine")
    office("lock.break", lock=lock["id"], reason="it has hung")
    assert not other.stopped_by(write="src/auth/a")
    assert "lock-broken" in office.kinds()


def test_a_rule_can_ask_for_a_lock(office):
    office.policy(
        'forbid (principal, action == Action::"exec", resource in Program::"deploy")'
        ' unless { context.work.locks.contains("environment:staging") };'
    )
    agent = office.agent()
    agent("lock.acquire", kind="environment", name="staging", mode="read")
    assert agent.verdict(exec="deploy") == "deny"
    agent("lock.acquire", kind="environment", name="staging", seconds=60)
    assert [one.verdict(exec="deploy") for one in (agent, office.agent(id="other"))] == ["allow", "deny"]
    office.wait(60)
    assert agent.verdict(exec="deploy") == "deny"


def test_a_wait_cycle_is_reported(office):
    agents = [office.agent(id=name) for name in "abc"]
    for agent, name in zip(agents, "abc", strict=True):
        agent("lock.acquire", kind="resource", name=name)
    assert agents[0]("lock.acquire", kind="resource", name="b", wait=True)["waiting"]
    assert agents[1]("lock.acquire", kind="resource", name="c", wait=True)["waiting"]
    assert [one["waits_for"] for one in office("lock.list") if one["waiting"]] == [["session:b"], ["session:c"]]
    with pytest.raises(
        ServiceError, match="cycle: session:c waits for session:a waits for session:b waits for session:c"
    ):
        agents[2]("lock.acquire", kind="resource", name="a", wait=True)


def test_heavy_jobs_run_one_at_a_time(office):
    one, other = office.agent(id="one"), office.agent(id="other")
    both = [office.call(session=agent.session, call={"id": "c"}, exec="cargo build") for agent in (one, other)]
    assert [decision.verdict for decision in office.service.check(both)] == [pb.VERDICT_ALLOW, pb.VERDICT_DENY]
    assert (other.stopped_by(exec="make"), other.stopped_by(exec="pytest")) == ({"one-heavy-job"}, set())
    office.service.report(both[0].token, "c", pb.OUTCOME_RAN)
    assert not other.stopped_by(exec="make")
    office.wait(1800)
    assert not one.stopped_by(exec="make")


def test_over_120_percent_pauses_until_a_human_adds(office):
    worker, other = office.launch("developer", write=["src/**"]), office.launch("developer", write=["docs/**"])
    worker("budget.report", kind="tokens", amount=1200)
    assert not worker.stopped_by(write="src/a")
    worker("budget.report", kind="tokens", amount=1)
    assert worker.stopped_by(write="src/a") == worker.stopped_by(exec="pytest") == {"paused"}
    assert worker.verdict(read="src/app.py") == other.verdict(write="docs/a") == "allow"
    with pytest.raises(ServiceError, match="builtin-human-actions"):
        worker("budget.add", kind="tokens", amount=500, to=worker.id)
    office("budget.add", kind="tokens", amount=500, to=worker.id)
    assert not worker.stopped_by(write="src/a")


def test_borrowing_is_capped_and_an_empty_pool_stops_all(office):
    worker = office.launch("developer", write=["src/**"])
    assert worker("budget.borrow", kind="tokens", amount=500)[0]["limit"] == 1500
    with pytest.raises(ServiceError, match="borrowing-limit"):
        worker("budget.borrow", kind="tokens", amount=1)
    office("budget.report", kind="tokens", amount=5000)
    assert worker.stopped_by(write="src/a") == {"paused"}
    with pytest.raises(ServiceError, match="paused"):
        office.plan("tester")
    office("budget.add", kind="tokens", amount=1000)
    assert not worker.stopped_by(write="src/a")


def test_a_workers_calls_are_counted_and_a_lower_layer_cannot_raise_the_limit(office):
    office.config('launcher.directories = ["~/.local/bin"]\nbudgets.calls.each = 3\n', "user")
    worker = office.launch("tester")
    decisions = office.service.check([office.call(session=worker.session, read="src/app.py")] * 4)
    assert [rule.id for rule in decisions[3].rules] == ["out-of-calls"]
    assert decisions[2].verdict == pb.VERDICT_ALLOW
    with pytest.raises(InputError, match="counts calls itself"):
        worker("budget.report", kind="calls", amount=1)
    office("budget.add", kind="calls", amount=1, to=worker.id)
    assert [worker.verdict(read="src/app.py") for _ in range(2)] == ["allow", "deny"]


def test_the_end_of_a_turn_ends_a_heavy_job_that_was_never_reported(office):
    call = office.call(session={"id": "one"}, exec="make")
    office.service.check([call])
    office.service.report(call.token, "", pb.OUTCOME_RESTED)
    assert not office.agent(id="other").stopped_by(exec="make")


def test_a_sessions_locks_end_with_it_and_its_lease_stays(office):
    office("lease.grant", write=["src/**"], seconds=600, to="session:one")
    office.agent(id="one")("lock.acquire", kind="file", name="src/auth/**")
    office.agent(id="other")("lock.acquire", kind="data", name="fixtures")
    bench = Bench(office)
    try:
        for event, holders in (("SubagentStop", ["session:one", "session:other"]), ("SessionEnd", ["session:other"])):
            bench.send("rest", session_id="one", hook_event_name=event)
            assert [lock["holder"] for lock in office("lock.list")] == holders
    finally:
        bench.stop()
    assert len(office("lease.list")) == 1


def test_what_is_borrowed_is_set_aside_in_the_pool(office):
    office("budget.report", kind="tokens", amount=1000)
    office.config('launcher.directories = ["~/.local/bin"]\nbudgets.tokens.pool = 1600\n', "user")
    office.launch("tester")("budget.borrow", kind="tokens", amount=500)
    with pytest.raises(ServiceError, match="only 100 tokens left"):
        office.launch("tester")("budget.borrow", kind="tokens", amount=500)
