"""A project under the supervised preset, in process, with a clock that the test sets and workers that never run."""

import json
import os
import subprocess
from datetime import UTC, datetime, timedelta

from authz.directing import command
from authz.v1 import authz_pb2 as pb
from authz.wire import decoded
from authz.work import commands
from cedargate.setup import Setup
from tests.scratch import InProcess, put

START = {"arguments": ["-p"], "variables": ["HOME"], "environment_digest": "0"}
GONE = {"pid": 2**22 + 7, "start": "another-boot/1"}

CONFIG = """
[workers]
developer = { role = "developer", host = "claude", tier = "medium", model = "sonnet", mode = "workspace-write" }
codex = { role = "developer", host = "codex", tier = "large", model = "gpt-5.5", effort = "low", mode = "workspace-write" }
tester = { role = "tester", host = "claude", tier = "medium", model = "sonnet" }
reviewer = { role = "reviewer", host = "claude", tier = "large", model = "opus" }
coordinator = { role = "coordinator", host = "claude", tier = "large", model = "opus" }

[budgets]
calls = { each = 1000 }
tokens = { each = 1000, pool = 5000 }

[gates.test]
argv = ["sh", "check.sh"]
count = '(\\d+) passed'

[gates.lint]
argv = ["sh", "-c", "! grep -r TODO src"]
"""
CHECK = 'grep -rq BROKEN src && exit 1; echo "$(cat tests/*.py | wc -l) passed"\n'
PROPOSAL = {
    "objective": "Tokens last longer.",
    "write": ["src/**", "tests/**", "/package.json"],
    "forbidden": ["src/config/**"],
    "gates": ["test"],
    "acceptance": {"ttl": "The lifetime is 120."},
}


def furnish(scratch):
    """The load of the machine that runs the tests is no part of them."""
    rules = scratch.layer() / "policies/supervised.cedar"
    rules.write_text(rules.read_text().replace("load_percent > 800", "load_percent > 80000"))
    scratch.config(CONFIG)
    put(scratch.workspace / "check.sh", CHECK)
    scratch.sh("git add -A && git commit -qm supervised")


def unconfined(_token, argv, cwd, environment, _limit_s):
    done = subprocess.run(argv, cwd=cwd, env=environment, capture_output=True, text=True, check=False)
    return done.returncode, done.stdout + done.stderr


class Actor:
    def __init__(self, office, name="", **session):
        self.office, self.id, self.session = office, name, session

    def __call__(self, verb, **arguments):
        service = self.office.service
        session = service.tokens.session(self.office.call(session=self.session).token)
        return json.loads(commands.of_agent(service, session, command(verb, **arguments), unconfined))

    def check(self, call=None, **operations):
        return self.office.check(session=self.session, call=call, **operations)

    def verdict(self, call=None, **operations):
        return decoded(self.check(call, **operations).verdict).value

    def stopped_by(self, **operations):
        decision = self.check(**operations)
        return {rule.id for rule in decision.rules} if decision.verdict != pb.VERDICT_ALLOW else set()


class Office(InProcess):
    def __post_init__(self):
        super().__post_init__()
        Setup(self.places, str(self.workspace)).install([], observe=False, supervised=True).apply()
        furnish(self)
        for host in ("claude", "codex"):
            put(self.home / ".local/bin" / host, "#!/bin/sh\n").chmod(0o755)
        self.config('launcher.directories = ["~/.local/bin"]\n', "user")
        self.now, self.elapsed = datetime.now(UTC), 0
        self._set_clock()

    def _set_clock(self):
        books = self.service.books
        books.clock, books.timer, books._opened = lambda: self.now, lambda: self.elapsed, self.elapsed  # noqa: SLF001

    def restart(self):
        super().restart()
        self._set_clock()

    def wait(self, seconds):
        self.now += timedelta(seconds=seconds)

    def __call__(self, verb, **arguments):
        """As the human."""
        return self.send(command(verb, **arguments))

    def send(self, sent):
        return json.loads(commands.of_human(self.service, str(self.workspace), sent, unconfined))

    def agent(self, **session):
        return Actor(self, **session)

    def worktree(self, name):
        self.sh(f"git worktree add -q -b {name} ../{name.replace('/', '-')}")
        return self.workspace.with_name(name.replace("/", "-"))

    def plan(self, profile, **order):
        order = {key: str(value) if key == "worktree" else value for key, value in order.items()}
        return self("worker.plan", order={"profile": profile, "prompt": "Work.", **order}, start=START)

    def launch(self, profile, **order):
        launched = self("worker.launch", fingerprint=self.plan(profile, **order)["fingerprint"], start=START)
        self("worker.claim", worker=launched["id"], supervisor=GONE, host=GONE)
        session = {"worker": launched["credential"], "workspace": launched["worktree"], "id": launched["id"]}
        actor = Actor(self, launched["id"], host=launched["profile"]["host"], **session)
        actor.prompt = launched["prompt"]
        return actor

    def started(self, name="job", **changes):
        """A task that is being implemented, and its worktree."""
        task = self("task.propose", proposal=PROPOSAL | changes)
        self("task.approve", task=task["id"], digest=task["digest"])
        tree = self.worktree(name)
        self("task.start", task=task["id"], worktree=str(tree), environment={"PATH": os.defpath})
        return task["id"], tree

    def resume(self, task):
        return self("task.resume", task=task, tree=self("task.show", task=task)["tree"])

    def kinds(self, **wanted):
        return [record["kind"] for record in reversed(self.records(governance=True, **wanted))]
