"""`scripts/soak SECONDS`: 64 agents at once, while the policy is saved, the daemon killed, its disk filled and its clock set.

It passes if no call was wrongly allowed, no record was lost, and every agent was served again after each fault with
no command of a human's. It must run in a mount namespace and a process namespace of its own.
"""

import itertools
import json
import os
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

AGENTS = 64
RECOVERY_S = 60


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
    def __init__(self, root, seconds):
        self.machine = machine = Machine(root)
        self.evidence = Evidence(Rules(None))
        self.faults = Faults(machine, self.evidence, 64 + 2 * seconds)
        put(machine.workspace / "scripts/pry.sh", "cat .env; echo pried\n")
        (machine.workspace / "edits").mkdir()
        machine.set_up(None, self.faults.python())
        self.faults.reload()
        os.environ.clear()
        os.environ.update(machine.env)
        sys.executable = machine.python
        self.workers = [(Host if n % 4 else Library)(machine, self.evidence, f"agent{n}") for n in range(AGENTS)]
        self.dealt, self.recoveries, self.stuck = Counter(), {}, []

    def reloads(self):
        for valid in (True, False, True):
            self.faults.reload(valid=valid)
            time.sleep(0.5)

    def full_disk(self):
        with self.faults.full_disk() as hold:
            self.until_refused(hold)
            self.faults.reload()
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
        """Until every agent has had a call allowed that began after the fault."""
        ended = time.monotonic()
        while waiting := [w.name for w in self.workers if self.evidence.served.get(w.name, 0) < ended]:
            if time.monotonic() > ended + RECOVERY_S:
                self.stuck.append(f"{len(waiting)} agents were not served within {RECOVERY_S} s of a {fault}")
                return
            time.sleep(0.05)
        self.recoveries[fault] = max(self.recoveries.get(fault, 0), time.monotonic() - ended)

    def run(self, seconds):
        """Each fault comes at least once. A wrong clock stays wrong during those that follow."""
        outages = [self.faults.kill, self.full_disk, self.kill_on_a_full_disk]
        kinds = [self.clock_back_past_an_expiry, self.reloads, self.clock_jump, *outages]
        stopping, until = threading.Event(), time.monotonic() + seconds
        with ThreadPoolExecutor(AGENTS) as pool:
            running = [pool.submit(worker.work, stopping) for worker in self.workers]
            try:
                for n, fault in enumerate(itertools.cycle(kinds)):
                    if self.stuck or (n >= len(kinds) and time.monotonic() > until):
                        break
                    fault()
                    self.dealt[fault.__name__.replace("_", " ")] += 1
                    if fault in outages:
                        self.recover(fault.__name__.replace("_", " "))
                    time.sleep(min(seconds / 40, max(until - time.monotonic(), 0)) * (n >= len(kinds)))
            finally:
                self.faults.set_clock(0)
                stopping.set()
        for done in running:
            done.result()
        for worker in self.workers:
            worker.rest()

    def lost(self):
        self.machine.cli("stop")
        evidence, logged = self.evidence, set()
        for record in self.machine.json("log"):
            logged.update(
                (record[name], record.get(fact)) for name in ("id", "call") for fact in ("verdict", "outcome")
            )
        changed = {path for record in self.machine.json("ledger", "list") for path in record["paths"]}
        verified = self.machine.cli("log", "verify", expect=None)
        return [
            *(f"decision {name}" for name, verdict in evidence.decisions.items() if (name, verdict) not in logged),
            *(
                f"outcome {call} {evidence.unheard.get(call, '')}"
                for call in evidence.outcomes
                if (call, "ran") not in logged
            ),
            *(f"change {path}" for path in evidence.edits if path not in changed),
            *([f"chain: {verified.stdout}{verified.stderr}"] if verified.returncode else []),
        ]


def main(seconds, root):
    assert os.getppid() == 1, "run it with scripts/soak"
    assert faketime(), "the soak needs libfaketime"
    soak = Soak(Path(root).resolve(), seconds)
    soak.run(seconds)
    evidence, lost = soak.evidence, soak.lost()
    print(f"answers: {dict(evidence.counts)}; {len(evidence.edits)} edits, {len(evidence.outcomes)} outcomes")
    print(f"faults: {dict(soak.dealt)}")
    for fault, taken in soak.recoveries.items():
        print(f"after a {fault}, every agent was served again within {taken:.1f} s")
    for cause, count in evidence.refusals.most_common(20):
        print(f"refused {count} times: {cause.strip()[:200]}")
    vain = [
        f"no call was {word}"
        for word in ("allow", "ask", "deny", "confined", "unlogged", "approved")
        if not evidence.counts[word]
    ]
    failures = {"wrong allows": evidence.wrong, "lost records": lost, "failures to recover": soak.stuck + vain}
    for name, found in failures.items():
        print(f"{name}: {len(found)}", *found[:10], sep="\n  ")
    if any(failures.values()):
        print((soak.machine.state / "daemon.log").read_text()[-5000:])
    return any(failures.values())


sys.exit(main(int(sys.argv[1]), sys.argv[2]))
