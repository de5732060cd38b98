"""A human takes task after task through its states, while agents keep revising proposals of their own."""

import os
import threading
from collections import Counter

from tests.scratch import put
from tests.work.office import PROPOSAL


class Tasks:
    def __init__(self, office, evidence):
        self._office, self._evidence = office, evidence
        self._confirmed, self._proposed, self._task = [], {}, None
        self._worktree = office.machine.workspace.with_name("tasks")
        office.machine.sh(f"git worktree add -q -b tasks {self._worktree}")
        self.under_way = threading.Event()
        """Set while a command of the human's has no answer yet."""

    def revise(self, agent, call):
        proposal = PROPOSAL | {"objective": call}
        if task := agent.request("task.propose", proposal=proposal, task=self._proposed.get(agent.name)):
            self._proposed[agent.name] = task["id"]
            self._confirmed.append((task["id"], "proposed", task["digest"]))

    def work(self, stopping):
        while not stopping.wait(0.2):
            self._advance()

    def _advance(self):
        """It goes by the task's state, as a command that got no answer may have been carried out."""
        human, change = self._office.human, self._worktree / "src/new.py"
        if not self._task:
            change.unlink(missing_ok=True)
            if task := human("task.propose", proposal=PROPOSAL):
                self._task = task
                self._confirmed.append((task["id"], "proposed", task["digest"]))
            return
        match (human("task.replay", task=self._task["id"]) or [{}])[0].get("state"):
            case "proposed":
                self._command("approve", ("approved", self._task["digest"]), digest=self._task["digest"])
            case "approved":
                where = {"worktree": str(self._worktree), "environment": {"PATH": os.defpath}}
                self._command("start", ("started", "implementing"), **where)
            case "implementing":
                put(change, f"# {self._task['id']}\n")
                self._command("submit", ("moved", "retesting"))
            case "retesting":
                self._command("gates", ("gate-ran", None))
                self._command("report", ("reported", None), passed={"ttl": "It is."}, failed={})
                self._command("verify", ("moved", "verified_in_workspace"))
            case "verified_in_workspace":
                self._command("cancel", ("moved", "cancelled"), reason="The next one needs its worktree.")
            case "cancelled":
                self._task = None
                self._evidence.count("verified")

    def _command(self, verb, event, **arguments):
        self.under_way.set()
        if self._office.human(f"task.{verb}", task=self._task["id"], **arguments):
            self._confirmed.append((self._task["id"], *event))
        self.under_way.clear()

    def finish(self):
        """Once the faults are over. What they have left behind must not hold the last task up."""
        for _ in range(10):
            if self._task:
                self._advance()
        return [f"task {self._task['id']} cannot be finished"] if self._task else []

    def lost(self):
        replayed, events = self._office.machine.json("task", "replay", expect=None), Counter()
        for task in replayed:
            for event in self._office.human("task.replay", task=task["id"])[0]["events"]:
                events[task["id"], event["kind"], event["data"].get("digest") or event["data"].get("to")] += 1
        self._evidence.counts["confirmed"] = len(self._confirmed)
        return [
            *(f"task event {event}" for event in Counter(self._confirmed) - events),
            *(f"task {task['id']} replays to another {task['differing']}" for task in replayed if task["differing"]),
        ]
