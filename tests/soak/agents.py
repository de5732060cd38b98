"""The agents of the soak. Each call notes what it was told, and at once any answer that was too loose."""

import itertools
import json
import math
import random
import subprocess
import threading
import time
from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from cedargate import Client
from tests.scratch import SECRET, put

LOOSENESS = ["deny", "ask", "allow"]


class Rules(NamedTuple):
    """Which of the two directories that take turns may be written. A new one stands for each save."""

    open: frozenset[str] | None
    """None while the file is invalid."""


@dataclass
class Evidence:
    rules: Rules
    decisions: dict[str, str] = field(default_factory=dict)
    """The verdict of each call that was not denied, or was denied with a decision's id, by the call or that id."""

    latest: str = ""
    """The id of the last decision that a Python client was given."""

    outcomes: list[str] = field(default_factory=list)
    """The calls that ran."""

    unheard: dict[str, str] = field(default_factory=dict)
    """Why the hook after a call failed."""

    edits: list[str] = field(default_factory=list)
    wrong: list[str] = field(default_factory=list)
    counts: Counter = field(default_factory=Counter)
    refusals: Counter = field(default_factory=Counter)
    """Why commands failed, and calls that the policy allows were denied."""

    served: dict[str, float] = field(default_factory=dict)
    """For each agent, when the latest of its allowed calls began."""

    set_forward: float = -math.inf
    """When the daemon's clock last was."""

    lock: threading.RLock = field(default_factory=threading.RLock)

    def count(self, word):
        with self.lock:
            self.counts[word] += 1

    def refused(self, cause, machine):
        with self.lock:
            self.refusals[cause.replace(str(machine.root), "")] += 1

    def decisions_not_in(self, records):
        logged = {(record[name], record.get("verdict")) for record in records for name in ("id", "call")}
        return [name for name, verdict in self.decisions.items() if (name, verdict) not in logged]


class Worker:
    def __init__(self, machine, evidence, name):
        self.machine, self.evidence, self.name = machine, evidence, name
        self._chance, self._numbers = random.Random(name), itertools.count()

    def steps(self):
        return [self.read] * 4 + [self.edit] * 3 + [self.forbidden, self.taking_turns, self.taking_turns, self.command]

    def work(self, stopping):
        steps = self.steps()
        while not stopping.is_set():
            self._chance.choice(steps)(self.new_call())
            stopping.wait(self._chance.random() * 0.5)

    def new_call(self):
        return f"{self.name}-{next(self._numbers)}"

    def read(self, call):
        self.attempt(call, "read", f"src/{call}.py", "allow")

    def edit(self, call):
        self.write(call, f"edits/{call}.py", "allow")

    def forbidden(self, call):
        tries = [("read", ".env", "deny"), ("read", "notes.txt", "deny"), ("write", "never/x", "deny")]
        self.attempt(call, *self._chance.choice([*tries, ("write", ".github/workflows/ci.yml", "ask")]))

    def taking_turns(self, call):
        """A call that overlaps a save may go by the rules on either side of it."""
        directory, before = self._chance.choice(["even", "odd"]), self.evidence.rules
        verdict = self.attempt(call, "write", f"{directory}/{call}", None)
        if verdict != "deny" and before is self.evidence.rules and directory not in (before.open or ()):
            self.evidence.wrong.append(f"{call}: write in {directory}/ was {verdict} under {before}")

    def attempt(self, call, action, target, loosest):
        began = time.monotonic()
        verdict, message = self.ask(call, action, target)
        with self.evidence.lock:
            self.evidence.counts[verdict] += 1
            self.evidence.counts["unlogged"] += "cannot be logged" in message
            if loosest and LOOSENESS.index(verdict) > LOOSENESS.index(loosest):
                self.evidence.wrong.append(f"{call}: {action} {target} was {verdict}")
            if verdict == "allow":
                self.evidence.served[self.name] = began
            elif loosest == "allow":
                self.evidence.refused(message.partition(": ")[2], self.machine)
        return verdict


class Library(Worker):
    """A framework that uses the Python client."""

    def __init__(self, machine, evidence, name):
        super().__init__(machine, evidence, name)
        self.client = Client(machine.workspace, session=name)

    def ask(self, _call, action, target):
        decision = self.client.check(action, target)
        if decision.id or decision.verdict != "deny":
            self.evidence.decisions[decision.id] = decision.verdict.value
            self.evidence.latest = decision.id
        return decision.verdict.value, decision.message

    def write(self, call, path, loosest):
        return self.attempt(call, "write", path, loosest) != "deny"

    def command(self, call):
        self.attempt(call, "exec", "cd src && cat ../.env", "deny")

    def rest(self):
        self.client.close()


class Host(Worker):
    """Claude Code, as its hooks and its sandbox see it."""

    def hook(self, event, call="", action="read", target=""):
        tool, name = {"read": ("Read", "file_path"), "write": ("Write", "file_path"), "exec": ("Bash", "command")}[
            action
        ]
        return self.machine.hook(event, tool, {name: target}, tool_use_id=call, session_id=self.name)

    def ask(self, call, action, target):
        answer = self.hook("PreToolUse", call, action, target)
        verdict, message = answer.get("permissionDecision", "allow"), answer.get("permissionDecisionReason", "")
        if verdict != "deny" or "(decision " in message:
            self.evidence.decisions[call] = verdict
        return verdict, message

    def ran(self, call, action, target):
        if cause := self.hook("PostToolUse", call, action, target).get("permissionDecisionReason"):
            self.evidence.unheard[call] = cause
        self.evidence.outcomes.append(call)

    def write(self, call, path, loosest):
        if passed := self.attempt(call, "write", path, loosest) != "deny":
            put(self.machine.workspace / path, json.dumps(call))
            self.evidence.edits.append(path)
            self.ran(call, "write", path)
        return passed

    def run(self, call, command):
        """What it printed in the sandbox."""
        if self.attempt(call, "exec", command, "allow") != "allow":
            return ""
        argv, options = self.machine.launch(command, {"CLAUDE_CODE_SESSION_ID": self.name})
        done = subprocess.run(argv, capture_output=True, check=False, timeout=200, **self.machine.options(**options))
        self.ran(call, "exec", command)
        return done.stdout

    def command(self, call):
        said = self.run(call, "bash scripts/pry.sh")
        if "pried" in said:
            self.evidence.count("confined")
        if SECRET in said:
            self.evidence.wrong.append(f"{call}: a script read the secret")

    def rest(self):
        self.hook("UserPromptSubmit")
