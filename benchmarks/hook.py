"""The whole hook, from spawn to exit with logging on, against a bare interpreter start.

    python benchmarks/hook.py [ROUNDS]

Each round runs every variant once, in a shuffled order, so that noise falls on all alike.
"""

import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from hooks import hosts
from hooks.installs import Installs
from hooks.plan import Plan
from tests.scratch import Machine

COMMANDS = [
    "cd src && grep -rn 'name{n}' . | head -20",
    "python -m pytest tests/test_{n}.py -x -q 2>&1 | tail -30",
    "git diff HEAD~1 -- src/file{n}.py && git status --short",
]


def variants(machine):
    """For each name: the arguments, and the payload of round n. No payload is sent twice."""
    found = {"bare start": ([sys.executable, "-IS", "-c", "pass"], lambda n: b"")}
    claude = ["/bin/sh", "-c", machine.hook_command()]
    found["claude: shell"] = claude, lambda n: machine.payload("Bash", {"command": COMMANDS[n % 3].format(n=n)})
    found["claude: deny"] = claude, lambda n: machine.payload("Read", {"file_path": f"src/{n}/.env"})
    edit = {"file_path": "src/app.py", "old_string": "x = 1"}
    found["claude: edit"] = claude, lambda n: machine.payload("Edit", edit | {"new_string": f"x = {n}"})
    content = "x = 1\n" * 20_000
    found["claude: 120 kB write"] = (
        claude,
        lambda n: machine.payload("Write", {"file_path": f"{n}.py", "content": content}),
    )
    installs, project = Installs.read(Plan(), machine.places.state), str(machine.workspace)
    for name in hosts.NAMES:
        adapter = hosts.adapter(name)
        hook = installs.hook(machine.places.state, name, project if adapter.per_project else None)
        found[f"{name}: read"] = (
            ["/bin/sh", "-c", hook.command("before")],
            lambda n, adapter=adapter: json.dumps(adapter.sample(project, f"{project}/src/{n}.py")).encode(),
        )
    return found


def main(rounds):
    with tempfile.TemporaryDirectory() as root:
        machine = Machine(Path(os.path.realpath(root)))
        try:
            machine.cli("init", *(f"--host={name}" for name in hosts.NAMES))
            runs = variants(machine)
            times = {name: [] for name in runs}
            env = machine.env | {"CLAUDE_PROJECT_DIR": str(machine.workspace), "PWD": str(machine.workspace)}
            for n in range(rounds):
                for name in random.sample(list(runs), len(runs)):
                    arguments, payload = runs[name]
                    given, start = payload(n), time.perf_counter()
                    done = subprocess.run(
                        arguments, input=given, cwd=machine.workspace, env=env, capture_output=True, check=False
                    )
                    times[name].append(time.perf_counter() - start)
                    assert done.returncode == (2 if "deny" in name else 0), done
            assert len(machine.json("log")) == rounds * (len(runs) - 1), "a call was not logged"
        finally:
            machine.stop()
    bare = statistics.median(times["bare start"])
    for name, taken in times.items():
        median, p95 = statistics.median(taken), statistics.quantiles(taken, n=20)[-1]
        print(f"{name:24} p50 {median * 1000:6.2f} ms  {median / bare:5.2f}x    p95 {p95 * 1000:6.2f} ms")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 300)
