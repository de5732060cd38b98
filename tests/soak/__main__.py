"""`scripts/soak SECONDS`: 64 agents at once, in two projects on a machine that is enrolled in a hub.

Meanwhile the policy is saved, the daemon and the hub killed, the daemon's disk filled and its clock set. It passes if
no call was wrongly allowed, no record was lost, and every agent was served again after each fault with no command of
a human's. It must run in mount, process and network namespaces of its own.
"""

import itertools
import json
import os
import re
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from cedargate.admin import Admin
from tests.sandbox.agent import Agent
from tests.scratch import put
from tests.soak.agents import Evidence, Host, Library, Rules
from tests.soak.faults import Faults, faketime
from tests.soak.hub import Hub
from tests.soak.supervised import Office, SupervisedHost, SupervisedLibrary

AGENTS = 64
SUPERVISED = 16
RECOVERY_S = 60

# A run in which one of these never came about has proved nothing, so it waits for them.
EXPECTED = [
    "allow",
    "ask",
    "deny",
    "confined",
    "unlogged",
    "approved",
    "used up",
    "revoked",
    "locked",
    "kept out",
    "verified",
]


class Machine(Agent):
    def hook(self, event, tool, given, **more):
        """Exit status 2 is a deny, with or without the host's own form of one."""
        payload = json.dumps({"hook_event_name": event, "tool_name": tool, "tool_input": given} | more)
        command = self.settings["hooks"][event][0]["hooks"][0]["command"]
        done = self.spawn(["sh", "-c", command], stdin=payload, env={"CLAUDE_PROJECT_DIR": str(self.workspace)})
        if done.returncode == 2:
            return {"permissionDecision": "deny", "permissionDecisionReason": done.stderr}
        return json.loads(done.stdout or "{}").get("hookSpecificOutput", {})


class Soak:
    def __init__(self, root, seconds, hub):
        self.machine = machine = Machine(root)
        self.evidence = Evidence(Rules(None))
        self.faults = Faults(machine, self.evidence, 64 + 2 * seconds)
        put(machine.workspace / "scripts/pry.sh", "cat .env; echo pried\n")
        (machine.workspace / "edits").mkdir()
        machine.set_up(None, self.faults.python())
        hub.enrol(machine)
        os.environ.clear()
        os.environ.update(machine.env)
        sys.executable = machine.python
        self.hub, self.office = hub, Office(machine, self.evidence)
        self.projects = machine, self.office.machine
        self.faults.reload(self.projects)
        self.workers = [
            *(
                (SupervisedHost if n < SUPERVISED / 2 else SupervisedLibrary)(self.office, self.evidence, n)
                for n in range(SUPERVISED)
            ),
            *((Host if n % 4 else Library)(machine, self.evidence, f"agent{n}") for n in range(SUPERVISED, AGENTS)),
        ]
        self.dealt, self.recoveries, self.stuck = Counter(), {}, []

    def reloads(self):
        for valid in (True, False, True):
            self.faults.reload(self.projects, valid=valid)
            time.sleep(0.5)

    def kill(self):
        self.office.tasks.under_way.wait(5)
        self.faults.kill()

    def kill_of_the_hub(self):
        """It comes while the clock is at most an hour off: a year back, the hub's certificate is not valid yet."""
        self.hub.kill()
        self.hub.start()
        self.await_delivery("kill of the hub")

    def full_disk(self):
        with self.faults.full_disk() as hold:
            self.until_refused(hold)
            self.faults.reload(self.projects)
            hold(1)

    def kill_on_a_full_disk(self):
        with self.faults.full_disk() as hold:
            self.until_refused(hold)
            self.faults.kill()
            hold(2)

    def until_refused(self, hold):
        """For a while SQLite makes do with the room that its files have."""
        before, deadline = self.evidence.counts["unlogged"], time.monotonic() + RECOVERY_S
        while self.evidence.counts["unlogged"] < before + 10 and time.monotonic() < deadline:
            hold(0.1)

    def clock_jump(self):
        self.faults.jump()
        time.sleep(1.5)

    def clock_back_past_an_expiry(self):
        """A human lets one agent through for a second. That it has ended must not depend on the clock."""
        agent, asking = Library(self.machine, self.evidence, f"approved{time.monotonic()}"), ("write", "AGENTS.md")
        self.faults.set_clock(0)
        time.sleep(1.5)
        if approval := agent.client.check(*asking).approval:
            Admin(self.machine.places).answer(approval, approve=True, seconds=1)
            self.evidence.counts["approved"] += 1
            time.sleep(1.1)
            self.faults.set_clock(-3600)
            time.sleep(1.5)
            agent.attempt(agent.new_call(), *asking, "ask")
        agent.rest()

    def recover(self, fault):
        """Until every agent has had a call allowed, and some a leased write and a lock, that began after the fault."""
        ended, names = time.monotonic(), [one.name for one in (*self.workers, self.office.leases, self.office.locks)]
        self.wait(fault, lambda: [name for name in names if self.evidence.served.get(name, 0) < ended])

    def await_delivery(self, fault):
        """Until the hub has the decision that is now the latest, with no `log flush`."""
        latest = self.evidence.latest
        self.wait(fault, lambda: [] if self.hub.has(latest) else ["the hub"])

    def wait(self, fault, waiting):
        began, last = time.monotonic(), ""
        while names := waiting():
            last = names[-1]
            if time.monotonic() > began + RECOVERY_S:
                self.stuck.append(f"{RECOVERY_S} s after a {fault}, it still waits for {', '.join(names)}")
                return
            time.sleep(0.1)
        self.recoveries[fault] = max(self.recoveries.get(fault, (0, "")), (time.monotonic() - began, last))

    def run(self, seconds):
        """Each fault comes at least once. A wrong clock stays wrong during those that follow."""
        outages = [self.kill, self.full_disk, self.kill_on_a_full_disk]
        kinds = [self.clock_back_past_an_expiry, self.reloads, self.kill_of_the_hub, self.clock_jump, *outages]
        stopping, until = threading.Event(), time.monotonic() + seconds
        busy = [*self.workers, self.office.leases, self.office.tasks]
        with ThreadPoolExecutor(len(busy)) as pool:
            running = [pool.submit(one.work, stopping) for one in busy]
            try:
                for n, fault in enumerate(itertools.cycle(kinds)):
                    if self.stuck or (n >= len(kinds) and time.monotonic() > until):
                        break
                    fault()
                    self.dealt[fault.__name__.replace("_", " ")] += 1
                    if fault in outages:
                        self.recover(fault.__name__.replace("_", " "))
                    time.sleep(min(seconds / 40, max(until - time.monotonic(), 0)) * (n >= len(kinds)))
                self.wait("run", lambda: [f"a first `{word}`" for word in EXPECTED if not self.evidence.counts[word]])
            finally:
                self.faults.set_clock(0)
                stopping.set()
        for done in running:
            done.result()
        self.stuck += self.office.tasks.finish()
        last = Library(self.machine, self.evidence, "last")
        for worker in self.workers:
            worker.rest()
        last.read(last.new_call())
        self.await_delivery("run")

    def lost(self):
        evidence, at_the_hub = self.evidence, self.hub.lost(self.evidence)
        self.machine.cli("stop")
        records = self.machine.json("log")
        ran = {record["call"] for record in records if record.get("outcome") == "ran"}
        changed = {path for record in self.machine.json("ledger", "list") for path in record["paths"]}
        verified = self.machine.cli("log", "verify", expect=None)
        return [
            *(f"decision {name}" for name in evidence.decisions_not_in(records)),
            *(f"outcome {call} {evidence.unheard.get(call, '')}" for call in evidence.outcomes if call not in ran),
            *(f"change {path}" for path in evidence.edits if path not in changed),
            *([f"chain: {verified.stdout}{verified.stderr}"] if verified.returncode else []),
            *self.office.tasks.lost(),
            *at_the_hub,
        ]


def samples(findings):
    """A few of each kind, so that one flood hides no other fault."""
    kinds = {}
    for finding in findings:
        kinds.setdefault(re.sub(r"\S*\d\S*", "", finding), []).append(finding)
    return [finding for kind in kinds.values() for finding in kind[:3]]


def main(seconds, root):
    assert os.getppid() == 1, "run it with scripts/soak"
    assert faketime(), "the soak needs libfaketime"
    with Hub(root / "hub") as hub:
        soak = Soak(root, seconds, hub)
        soak.run(seconds)
        evidence, lost = soak.evidence, soak.lost()
    print(f"answers: {dict(evidence.counts)}; {len(evidence.edits)} edits, {len(evidence.outcomes)} outcomes")
    print(f"faults: {dict(soak.dealt)}")
    for fault, (taken, last) in soak.recoveries.items():
        print(f"after a {fault}, all had caught up within {taken:.1f} s" + f", last {last}" * bool(last))
    for cause, count in evidence.refusals.most_common(20):
        print(f"refused {count} times: {cause.strip()[:200]}")
    failures = {"wrong allows": evidence.wrong, "lost records": lost, "failures to recover": soak.stuck}
    for name, found in failures.items():
        print(f"{name}: {len(found)}", *samples(found), sep="\n  ")
    if any(failures.values()):
        print((soak.machine.state / "daemon.log").read_text()[-5000:])
    return any(failures.values())


sys.exit(main(int(sys.argv[1]), Path(sys.argv[2]).resolve()))
