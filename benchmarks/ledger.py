"""What the ledger adds to a call: both hooks together, with it on against with it off.

python benchmarks/ledger.py [ROUNDS]
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.scratch import Machine, put

CALLS = {
    "read": ("Read", lambda name: {"file_path": name}),
    "file edit": ("Edit", lambda name: {"file_path": name, "old_string": "a", "new_string": "b"}),
    "shell command": ("Bash", lambda name: {"command": "make generate"}),
}


def timed(function, *arguments, **options):
    start = time.perf_counter()
    done = function(*arguments, **options)
    assert done.returncode == 0, done
    return time.perf_counter() - start


def both_hooks(machine, kind, n):
    (tool, given), name = CALLS[kind], f"p{n % 10}/m0/f{n % 10}.py"
    fields = {"tool_use_id": f"{kind}{n}"}
    taken = timed(machine.send, machine.payload(tool, given(name), **fields))
    if kind != "read":
        put(machine.workspace / name, f"value = '{kind} {n}'\n" * 200)
    return taken + timed(machine.send, machine.payload(tool, given(name), "PostToolUse", **fields), "PostToolUse")


def measure(root, files, rounds):
    on, off = machines = [Machine(root / name) for name in ("on", "off")]
    try:
        off.config("[ledger]\nenabled = false", "user")
        for n in range(files):
            put(on.workspace / f"p{n // 10 % 100}/m{n // 1000}/f{n % 10}.py", f"value = {n}\n" * 100)
        on.sh("git add -A && git -c gc.auto=0 commit -qm files")
        for machine in machines:
            machine.cli("init", "--host", "claude")
        start = time.perf_counter()
        while on.send(on.payload("Bash", {"command": "make"}, tool_use_id=str(time.time()))).stdout:
            pass
        print(f"{files:,} files: first copy {time.perf_counter() - start:.1f} s")
        on.send(on.payload("", {}, "UserPromptSubmit", prompt="Go on"), "UserPromptSubmit")
        added, bare, status = {kind: [] for kind in CALLS}, [], []
        for n in range(rounds):
            for kind in CALLS:
                taken = {
                    machine is on: both_hooks(machine, kind, n) for machine in (machines if n % 2 else machines[::-1])
                }
                added[kind].append(taken[True] - taken[False])
            bare.append(timed(subprocess.run, [sys.executable, "-IS", "-c", "pass"]))
            status.append(
                timed(subprocess.run, ["git", "status", "--porcelain"], cwd=on.workspace, capture_output=True)
            )
        assert len(on.json("ledger", "list")) == 2 * rounds, "a change was not recorded"
    finally:
        for machine in machines:
            machine.stop()
    bare, status = statistics.median(bare), statistics.median(status)
    print(f"  bare start {bare * 1000:.1f} ms, git status {status * 1000:.1f} ms")
    for kind, differences in added.items():
        cost = statistics.median(differences)
        print(
            f"  {kind:14} adds {cost * 1000:5.2f} ms: {cost / bare:5.2f}x a bare start, {cost / status:5.2f}x git status"
        )


if __name__ == "__main__":
    for size in (1000, 50_000):
        with tempfile.TemporaryDirectory() as directory:
            measure(Path(os.path.realpath(directory)), size, int(sys.argv[1]) if len(sys.argv) > 1 else 100)
