"""Stateful properties. Each machine keeps its own account of what happened, apart from the service's."""

import shutil
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

from authz.directing import command
from authz.errors import CedargateError
from authz.service.judge import Case, Sitting
from authz.v1 import authz_pb2 as pb
from tests.scratch import put
from tests.work.office import PROPOSAL, Office

FILES = ["src/a/x.py", "src/a/y.md", "src/b/x.py", "docs/y.md"]
GLOBS = {
    "src/**": FILES[:3],
    "src/a/**": FILES[:2],
    "src/b/x.py": FILES[2:3],
    "*.md": FILES[1::2],
    "docs/**": FILES[3:],
}
HOSTS = ["one", "two"]
DUE = {
    "proposed": ["approve"],
    "approved": ["start"],
    "implementing": ["edit", "submit"],
    "retesting": ["gates", "report", "verify"],
    "verified_in_workspace": ["merge", "integrate"],
    "integrated": ["gates", "verify"],
}
# How many stages go well, and what goes wrong in the next.
OPENINGS = [(3, "gates"), (3, "report"), (3, "late"), (2, "edit"), (4, "merge"), (4, "late"), (5, "gates"), (0, "")]
_LAPSE = st.sampled_from(["report", "merge", "gates", "late", "edit", ""])
_HOST, _FILE, _GLOB = (st.sampled_from(list(values)) for values in (HOSTS, FILES, GLOBS))


class InOffice(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.office = Office(Path(tempfile.mkdtemp()).resolve())

    def teardown(self):
        self.office.service.log.database.close()
        shutil.rmtree(self.office.root)


class Leases(InOffice):
    """A call that is in flight has been heard, and is decided after whatever comes between."""

    def __init__(self):
        super().__init__()
        self.leases, self.in_flight, self.allowed, self.calls = {}, [], Counter(), 0

    def live(self, host, file):
        return [name for name, (holder, files, _) in self.leases.items() if holder == host and file in files]

    def call(self, host, file):
        self.calls += 1
        return self.office.call(session={"host": host}, call={"id": str(self.calls)}, write=file)

    def count(self, host, file, decision):
        if decision.verdict == pb.VERDICT_ALLOW:
            assert self.live(host, file)
            assert not any(self.live(other, file) for other in HOSTS if other != host)
            self.allowed[host] += 1

    @initialize(glob=_GLOB)
    def first(self, glob):
        self.grant([("one", glob, 2)])

    @rule(wanted=st.lists(st.tuples(_HOST, _GLOB, st.integers(1, 3)), min_size=1, max_size=2))
    def grant(self, wanted):
        def send(host, glob, uses):
            with suppress(CedargateError):
                lease = self.office("lease.grant", write=[glob], to=host, uses=uses, seconds=100)
                self.leases[lease["id"]] = host, GLOBS[glob], self.office.now.timestamp() + 100

        with ThreadPoolExecutor() as pool:
            list(pool.map(send, *zip(*wanted, strict=True)))

    @rule(data=st.data())
    def revoke(self, data):
        if self.leases:
            name = list(self.leases)[data.draw(st.integers(0, 9)) % len(self.leases)]
            self.office("lease.revoke", lease=name)
            del self.leases[name]

    @rule(seconds=st.sampled_from([30, 70]))
    def wait(self, seconds):
        self.office.wait(seconds)
        self.leases = {name: lease for name, lease in self.leases.items() if lease[2] > self.office.now.timestamp()}

    @rule(writes=st.lists(st.tuples(_HOST, _FILE), min_size=2, max_size=6))
    def race(self, writes):
        calls = [self.call(*write) for write in writes]
        with ThreadPoolExecutor() as pool:
            decisions = list(pool.map(lambda call: self.office.service.check([call])[0], calls))
        for write, decision in zip(writes, decisions, strict=True):
            self.count(*write, decision)

    @rule()
    def hear(self):
        for host, files, _ in self.leases.values():
            self.in_flight.append(
                (host, files[0], self.office.service.hear(Case(self.call(host, files[0])), Sitting()))
            )

    @rule()
    def decide(self):
        while self.in_flight:
            host, file, case = self.in_flight.pop()
            self.count(host, file, self.office.service.decide([case])[0])

    @rule()
    def restart(self):
        self.office.restart()

    @invariant()
    def every_allowed_write_took_a_use_and_no_file_has_two_writers(self):
        stored = self.office("lease.list", everything=True)
        assert all(lease["used"] <= lease["uses"] for lease in stored)
        for host in HOSTS:
            assert self.allowed[host] == sum(lease["used"] for lease in stored if lease["holder"] == host)
        assert not any(all(self.live(host, file) for host in HOSTS) for file in FILES)


class Tasks(InOffice):
    """Left to chance a task would seldom get far, so one rule takes whatever step is due."""

    def __init__(self):
        super().__init__()
        office = self.office
        self.author = office.agent()
        self.task, self.tree = self.author("task.propose", proposal=PROPOSAL)["id"], office.worktree("job")
        self.actors = {"human": office, "author": self.author, "coordinator": office.launch("coordinator")}
        self.state, self.failures, self.last = "proposed", 0, None
        self.base = self.gated = self.tested = self.verified = None

    def text(self, root=None):
        return ((root or self.tree) / "src/app.py").read_text()

    def arguments(self, verb):
        found = self.office("task.show", task=self.task) if verb in {"approve", "resume"} else {}
        return {
            "propose": {"proposal": PROPOSAL},
            "approve": {"digest": found.get("digest")},
            "start": {"worktree": str(self.tree), "environment": {"PATH": "/usr/bin:/bin"}},
            "resume": {"tree": found.get("tree")},
            "report": {"passed": {"ttl": "seen"}, "failed": {}},
            "attempt": {"outcome": "product_failed", "reason": "No."},
        }.get(verb, {})

    @rule(
        who=st.sampled_from(["human", "author", "coordinator", "developer", "tester"]),
        verb=st.sampled_from(
            ["propose", "approve", "start", "submit", "gates", "report", "verify", "integrate", "attempt", "resume"]
        ),
    )
    def act(self, who, verb):
        given = self.arguments(verb) | {"task": self.task}
        try:
            if who not in self.actors:
                self.actors[who] = self.office.launch(who, task=self.task)
            sent = command(f"task.{verb}", **given)
            result = self.office.send(sent) if who == "human" else self.actors[who](f"task.{verb}", **given)
        except CedargateError:
            return
        self.last = (sent, result) if who == "human" else self.last
        assert who == "human" or verb not in {"approve", "start", "resume"}
        self.base = self.base or (self.text() if verb == "start" else None)
        self.failures += verb == "attempt"
        if verb == "gates" and result[0]["passed"]:
            self.gated = self.text(self.office.workspace if self.state == "integrated" else None)
        elif verb in {"report", "propose"}:
            assert verb == "propose" or who in {"human", "tester"}
            self.tested = self.text() if verb == "report" else None
        elif verb == "verify" and result["state"] == "verified_in_workspace":
            assert self.gated == self.tested == self.text() != self.base
            self.verified = self.text()
        elif verb == "integrate":
            assert self.verified == self.text() == self.text(self.office.workspace)
        elif verb == "verify":
            assert self.gated == self.text(self.office.workspace)

    @initialize(opening=st.sampled_from(OPENINGS))
    def begin(self, opening):
        stages, lapse = opening
        for _ in range(stages):
            self.go_on("")
        self.go_on(lapse)

    @rule(skipped=_LAPSE)
    def go_on(self, skipped):
        """With one of the steps left out, or with an edit before the last."""
        *steps, last = DUE.get(self.state, ["verify"])
        for verb in [*steps, *["late edit"] * (skipped == "late"), last]:
            if verb in {"edit", "late edit"} and verb != skipped:
                self.edit(self.text() + "more\n")
            elif verb == "merge" != skipped:
                self.merge()
            elif verb != skipped:
                self.act("human", verb)
        self.state = self.office("task.board")[0]["state"]

    @rule(who=st.sampled_from(["human", "tester"]), times=st.integers(1, 2))
    def fail(self, who, times):
        for _ in range(times):
            self.act(who, "attempt")

    @rule(text=st.sampled_from(["x = 1\n", "x = 3\n", "BROKEN\n"]))
    def edit(self, text):
        put(self.tree / "src/app.py", text)

    @rule()
    def merge(self):
        put(self.office.workspace / "src/app.py", self.text())
        self.office.sh("git commit -qam merged --allow-empty")

    @rule()
    def restart_and_repeat(self):
        before = self.office("task.replay", task=self.task)
        self.office.restart()
        if self.last:
            assert self.office.send(self.last[0]) == self.last[1]
        assert self.office("task.replay", task=self.task) == before

    @invariant()
    def its_events_give_its_state_and_there_is_no_fourth_round(self):
        (result,) = self.office("task.replay")
        self.state = result["state"]
        assert result["differing"] == []
        assert self.failures < 3 or (self.failures, self.state) == (3, "leftover")


TestLeases, TestTasks = Leases.TestCase, Tasks.TestCase
# Each step runs git, so shrinking a failure would take many minutes.
TestLeases.settings = TestTasks.settings = settings(max_examples=40, stateful_step_count=10, phases=[Phase.generate])
