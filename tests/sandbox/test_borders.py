"""The index that is kept current says the same as one made afresh."""

import os
import random
import shutil
from contextlib import suppress

import pytest

from authz import inotify
from authz.facts.borders import Borders
from authz.v1.authz_pb2 import Session
from tests.scratch import put


def ground_of(gate):
    judge = gate.service.judge
    return judge.ground(judge.site(Session(workspace=str(gate.workspace))), "")


@pytest.mark.parametrize("with_events", [True, False])
def test_after_any_changes(gate, monkeypatch, with_events):
    if not with_events:
        monkeypatch.setattr(inotify, "_libc", None)
    ground, chance = ground_of(gate), random.Random(1)
    kept = Borders(ground)

    def place():
        return gate.workspace.joinpath(*chance.choices(["a", "b", "node_modules"], k=chance.randint(1, 3)))

    moves = [
        lambda: put(place() / chance.choice([".env", "x.key", "AGENTS.md", "plain"]), ""),
        lambda: put(place() / "x.key", ""),
        lambda: os.rename(place(), place()),
        lambda: shutil.rmtree(place()),
    ]
    for _ in range(150):
        for move in chance.choices(moves, k=chance.randint(1, 6)):
            with suppress(OSError):
                move()
        assert kept.current() == Borders(ground).current()


def test_after_more_events_than_the_kernel_queues(gate):
    kept = Borders(ground_of(gate))
    kept.current()
    with open("/proc/sys/fs/inotify/max_queued_events") as limit:
        for _ in range(min(int(limit.read()), 100_000) // 2 + 1):
            put(gate.workspace / "docs/churn", "").unlink()
    secret = put(gate.workspace / "src/auth/late.key", "")
    assert any(str(secret) in paths for paths in kept.current().values())
