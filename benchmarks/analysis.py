"""How long the analysis of a shell command takes, against a bare interpreter start.

    python benchmarks/analysis.py [CASES.jsonl]

A line of CASES has the command under `input.command`, with `{WS}` for the workspace. Without the file, the harmless
commands of the test suite are used. Exits with 1 when a target is missed.
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).parent.parent
sys.path.insert(0, str(ROOT))

from authz.analysis import Catalog, Scene, shell  # noqa: E402 - needs the path above
from tests.scratch import InProcess, put  # noqa: E402 - likewise

ROUNDS = 3
TARGETS = {50: 40, 99: 4}
"""For a percentile, how many analyses must fit into one interpreter start."""


def seconds(run, *arguments):
    start = time.perf_counter()
    run(*arguments)
    return time.perf_counter() - start


def commands(workspace):
    if len(sys.argv) > 1:
        lines = Path(sys.argv[1]).read_text(encoding="utf-8").splitlines()
        return [json.loads(line)["input"]["command"].replace("{WS}", str(workspace)) for line in lines]
    texts = [path.read_text(encoding="utf-8") for path in (ROOT / "tests/analysis/cases").glob("*.txt")]
    return [line[6:].replace("⏎", "\n") for text in texts for line in text.splitlines() if line.startswith("allow")]


def latency(gate):
    scene = Scene(str(gate.workspace), {"HOME": str(gate.home)}, Catalog.shipped())
    bare = statistics.median(seconds(subprocess.run, [sys.executable, "-IS", "-c", "pass"]) for _ in range(31))
    listed = commands(gate.workspace)
    rounds = [[seconds(shell, command, scene) for command in listed] for _ in range(ROUNDS)]
    percentiles = statistics.quantiles(map(statistics.median, zip(*rounds, strict=True)), n=100)
    print(f"bare start: {bare * 1000:.1f} ms; {len(listed)} commands")
    for percentile, target in TARGETS.items():
        taken = percentiles[percentile - 1]
        print(f"p{percentile}: {taken * 1000:.3f} ms, 1/{bare / taken:.0f} of a start (target: under 1/{target})")
    return all(percentiles[percentile - 1] < bare / target for percentile, target in TARGETS.items())


def large_tree(gate):
    for number in range(50_000):
        put(gate.workspace / f"node_modules/p{number // 50}/f{number}.js", "")
    taken = seconds(lambda: gate.check(exec="rm -rf node_modules"))
    queries = len(gate.dry_run(exec="rm -rf node_modules").accesses)
    print(f"rm -rf node_modules with 50,000 files: {queries} queries, {taken * 1000:.0f} ms")
    return queries < 100


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as root:
        scratch = InProcess(Path(root))
        sys.exit(not all([latency(scratch), large_tree(scratch)]))
