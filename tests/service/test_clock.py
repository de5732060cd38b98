"""A clock that jumps neither lengthens an approval nor erases a record."""

import time
from datetime import UTC, datetime

import pytest

from authz import clock
from authz.policy.config import Retention
from authz.store.retention import prune
from authz.v1 import authz_pb2 as pb
from tests.work.office import Office

DAY_S = 86_400
ASKING = {"write": "AGENTS.md", "session": {"prompts": False}}


@pytest.fixture
def skew(monkeypatch):
    """Sets how many seconds the wall clock is out, and how many have really passed."""
    wall, uptime = time.time_ns, clock.uptime_us

    def by(wrong_s, passed_s=0):
        monkeypatch.setattr(time, "time_ns", lambda: wall() + (wrong_s + passed_s) * 10**9)
        monkeypatch.setattr(clock, "uptime_us", lambda: uptime() + passed_s * 10**6)

    return by


def pruned(gate):
    return sum(prune(gate.service.log, Retention(), clock.trusted_us(gate.places.state)))


def test_an_approval_keeps_its_length_when_the_clock_is_set_back(gate, skew):
    gate.service.answer(gate.check(**ASKING).approval, 60, approve=True)
    skew(-3600, 30)
    assert gate.check(**ASKING).verdict == pb.VERDICT_ALLOW
    skew(-3600, 61)
    assert gate.check(**ASKING).verdict == pb.VERDICT_ASK
    assert [record["kind"] for record in gate.records(governance=True)].count("clock-set-back") == 1


def test_so_does_a_lease(tmp_path, skew):
    office = Office(tmp_path)
    office("lease.grant", write=["src/**"], seconds=60)
    for passed_s, verdict in ((30, pb.VERDICT_ALLOW), (61, pb.VERDICT_DENY)):
        skew(-3600, passed_s)
        office.now = datetime.fromtimestamp(clock.now_us() / 1e6, UTC)
        assert office.check(write="src/app.py").verdict == verdict


@pytest.mark.parametrize("restart", [False, True])
def test_one_that_has_ended_is_not_revived(gate, skew, restart):
    gate.service.answer(gate.check(**ASKING).approval, 60, approve=True)
    skew(0, 3600)
    if restart:
        gate.service.keep_house()
    skew(-3590, 3600)
    if restart:
        gate.restart()
    assert gate.check(**ASKING).verdict == pb.VERDICT_ASK


def test_only_time_that_has_really_passed_prunes(gate, skew):
    gate.check(read="README.md")
    for _ in range(3):
        gate.restart()
        clock.anchor(gate.places.state, gate.service.log.known_us)
        skew(400 * DAY_S)
        gate.check(read="later.md")
    assert pruned(gate) == 0
    skew(0, 200 * DAY_S)
    assert pruned(gate) == 1


def test_a_record_made_under_a_clock_that_was_behind_is_not_taken_for_old(gate, skew):
    skew(-400 * DAY_S)
    gate.check(read="README.md")
    skew(0)
    assert pruned(gate) == 0
