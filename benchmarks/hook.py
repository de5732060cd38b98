"""Each host's hook from spawn to exit, and a whole tool call in Claude Code beside cc-safety-net's one hook.

The log, the ledger and the sandbox are on, and no payload is sent twice.
"""

import json
import statistics
import time
from collections import defaultdict
from functools import partial

from benchmarks._measure import BARE, SETTLE_S, bar, bare_start, interleaved, ms, scaled, side_by_side, spawned, table
from benchmarks._peers import safety_net
from hooks import hosts
from hooks.installs import Installs
from hooks.plan import Plan
from tests.sandbox.agent import working

COMMANDS = [
    "cd src && grep -rn 'name{n}' . | head -20",
    "test -f tests/test_{n}.py && python -m pytest tests/test_{n}.py -x -q 2>&1 | tail -30; true",
    "mkdir -p build && sort README.md > build/sorted{n}.txt",
]


class Claude:
    def __init__(self, agent):
        self._agent, self.checks, self.parts = agent, 0, defaultdict(list)
        self.options = agent.options({"CLAUDE_PROJECT_DIR": str(agent.workspace), "PWD": str(agent.workspace)})

    def payload(self, event, call, tool, given):
        fields = {"hook_event_name": event, "session_id": "s1", "cwd": str(self._agent.workspace), "tool_use_id": call}
        return json.dumps(fields | {"tool_name": tool, "tool_input": given, "prompt": f"Go on with {call}"})

    def hook(self, event, call, tool="", given=None, status=0):
        self.checks += event == "PreToolUse"
        settings = self._agent.settings
        argv = [settings["env"]["CLAUDE_CODE_SHELL_PREFIX"], settings["hooks"][event][0]["hooks"][0]["command"]]
        return spawned(argv, status, input=self.payload(event, call, tool, given), **self.options)

    def both(self, *call):
        return self.hook("PreToolUse", *call), self.hook("PostToolUse", *call)

    def whole(self, call, tool, given):
        """Both hooks, and what the sandbox adds to the command between them."""
        before, sandbox = self.hook("PreToolUse", call, tool, given), 0
        if tool == "Bash":
            argv, options = self._agent.launch(given["command"])
            sandbox = spawned(argv, **self._agent.options(**options))
        after = self.hook("PostToolUse", call, tool, given)
        if tool == "Bash":
            time.sleep(SETTLE_S)
            sandbox -= spawned(["bash", "-c", argv[1]], **self._agent.options())
        self.parts[tool].append((before, sandbox, after))
        return before + sandbox + after

    def peer(self, call, tool, given):
        argv, variables = safety_net()
        options = self.options | {"env": self.options["env"] | variables}
        return spawned(argv, input=self.payload("PreToolUse", call, tool, given), **options)


def shell(n, salt=0):
    return "Bash", {"command": COMMANDS[n % len(COMMANDS)].format(n=f"{salt}{n}")}


def read(n):
    return "Read", {"file_path": f"src/{n}.py"}


def hooks(agent, claude):
    def before(name, call):
        return lambda n: claude.both(f"{name}{n}", *call(n))[0]

    def other(name):
        adapter, project = hosts.adapter(name), str(agent.workspace)
        hook = Installs.read(Plan(), agent.places.state).hook(
            agent.places.state, name, project if adapter.per_project else None
        )

        def run(n):
            claude.checks += 1
            payload = json.dumps(adapter.sample(project, f"{project}/src/{n}.py"))
            return spawned(["/bin/sh", "-c", hook.command("before")], input=payload, **claude.options)

        return run

    edit, content = {"file_path": "src/app.py", "old_string": "x = 1"}, "x = 1\n" * 20_000
    variants = {
        BARE: bare_start,
        "Claude Code: a read": before("read", read),
        "Claude Code: a denied read": lambda n: claude.hook(
            "PreToolUse", f"deny{n}", "Read", {"file_path": f"{n}/.env"}, 2
        ),
        "Claude Code: an edit": before("edit", lambda n: ("Edit", edit | {"new_string": f"x = {n}"})),
        "Claude Code: a shell pipeline": before("shell", shell),
        "Claude Code: a 120 kB write": before(
            "write", lambda n: ("Write", {"file_path": f"{n}.py", "content": content})
        ),
        "Claude Code: after a read": lambda n: claude.both(f"after{n}", *read(n))[1],
        "Claude Code: a prompt": lambda n: claude.hook("UserPromptSubmit", f"prompt{n}"),
        **{f"{hosts.adapter(name).title}: a read": other(name) for name in hosts.NAMES if name != "claude"},
    }
    medians = interleaved(variants, scaled(80))
    rows = [[name, ms(taken), f"{taken / medians[BARE]:.2f}"] for name, taken in medians.items()]
    table(["Hook", "Time", "Bare starts"], rows)
    bar("The slowest hook, in bare starts", max(medians.values()) / medians[BARE], most=1.5)


def whole_calls(claude):
    kinds, variants = {"A shell command": partial(shell, salt=1), "A read": read}, {BARE: bare_start}
    for name, call in kinds.items():
        for run in (claude.whole, claude.peer):
            variants[name, run] = lambda n, name=name, call=call, run=run: run(f"{name} {n}", *call(n))
    medians, columns = interleaved(variants, scaled(60)), {}
    for name, call in kinds.items():
        ours, peer = medians[name, claude.whole], medians[name, claude.peer]
        parts = map(statistics.median, zip(*claude.parts[call(0)[0]], strict=True))
        times = dict(zip(("The hook before", "The sandbox", "The hook after"), parts, strict=True))
        times |= {"The whole call": ours, "cc-safety-net's one hook": peer}
        columns[name] = {part: f"{ms(t)} ({t / medians[BARE]:.2f})" if t else "" for part, t in times.items()}
        bar(f"{name} in Claude Code, whole, to cc-safety-net's hook", ours / peer, most=0.5)
    side_by_side("Time, and bare starts", columns)


def main():
    with working() as agent:
        agent.cli("init", *(f"--host={name}" for name in hosts.NAMES))
        claude = Claude(agent)
        argv, variables = safety_net()
        refused = agent.spawn(
            argv, stdin=claude.payload("PreToolUse", "", "Read", {"file_path": ".env"}), env=variables
        )
        assert '"deny"' in refused.stdout, "the peer does not decide"
        whole_calls(claude)
        hooks(agent, claude)
        assert len(agent.json("log")) == claude.checks, "a call was not logged"


if __name__ == "__main__":
    main()
