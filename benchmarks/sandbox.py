"""What confining a command adds, with a warm daemon, against a bare interpreter start.

    python benchmarks/sandbox.py [ROUNDS]

A command goes the way that Claude Code sends it. Each round runs every variant once, in a shuffled order.
"""

import random
import statistics
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.sandbox.agent import working
from tests.scratch import put

WORKSPACES = [(100, 30), (50_000, 30), (100, 500), (50_000, 500)]
FILES_A_DIRECTORY = 10
PAUSE_S = 0.05
"""A command's placeholders are removed just after it returns, and that must not be charged to the next."""


def fill(agent, files, masks):
    """Masks are spread over the tree, for each directory above one needs a mount too."""
    directories = [agent.workspace / f"pkg{n // 100}/mod{n}" for n in range(files // FILES_A_DIRECTORY)]
    for directory in directories:
        for n in range(FILES_A_DIRECTORY):
            put(directory / f"file{n}.py", "")
    for n in range(masks):
        put(directories[n * len(directories) // masks] / f"secret{n}.key", "secret\n")


def main(rounds):
    with ExitStack() as stack:
        runs = {"bare start": ([sys.executable, "-IS", "-c", "pass"], {})}
        for files, masks in WORKSPACES:
            agent = stack.enter_context(working())
            fill(agent, files, masks)
            start = time.perf_counter()
            assert "Permission denied" in agent.script("cat pkg0/mod0/secret0.key").stderr
            print(f"first command among {files} files: {time.perf_counter() - start:.2f} s")
            argv, options = agent.launch("true")
            runs[f"{files} files, {masks} masks"] = argv, agent.options(**options)
        runs["unconfined"] = ["bash", "-c", argv[1]], agent.options()
        plain = stack.enter_context(working())
        for command in ("git status", "git log"):
            argv, options = plain.launch(command)
            runs[command] = argv, plain.options(**options)
        times = {name: [] for name in runs}
        for _ in range(rounds):
            for name in random.sample(list(runs), len(runs)):
                argv, options = runs[name]
                time.sleep(PAUSE_S)
                start = time.perf_counter()
                subprocess.run(argv, capture_output=True, check=True, **options)
                times[name].append(time.perf_counter() - start)
    medians = {name: statistics.median(taken) for name, taken in times.items()}
    bare, unconfined = medians.pop("bare start"), medians.pop("unconfined")
    print(f"{'bare start':24} {bare * 1000:11.1f} ms")
    for name, median in medians.items():
        print(f"{name:24} adds {(median - unconfined) * 1000:6.1f} ms  {(median - unconfined) / bare:5.2f}x")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 100)
