"""How long the analysis of a shell command takes, against a bare interpreter start.

    python benchmarks/analysis.py [CASES.jsonl]

A line of CASES has the command under `input.command`, with `{WS}` for the workspace. Without the file, the harmless
commands of the test suite are used.
"""

import json
import statistics
import sys
import tempfile
from pathlib import Path

from authz.analysis import Catalog, Scene, shell
from benchmarks._measure import bar, bare_start, ms, scaled, table, timed
from tests.scratch import InProcess, put

ROUNDS = 3
TARGETS = {50: 40, 99: 4}
"""For a percentile, how many analyses must fit into one interpreter start."""


def commands(workspace):
    if len(sys.argv) > 1:
        lines = Path(sys.argv[1]).read_text(encoding="utf-8").splitlines()
        return [json.loads(line)["input"]["command"].replace("{WS}", str(workspace)) for line in lines]
    texts = [path.read_text(encoding="utf-8") for path in Path(__file__).parents[1].glob("tests/analysis/cases/*.txt")]
    return [line[6:].replace("⏎", "\n") for text in texts for line in text.splitlines() if line.startswith("allow")]


def latency(gate):
    scene = Scene(str(gate.workspace), {"HOME": str(gate.home)}, Catalog.shipped())
    bare, listed = statistics.median(map(bare_start, range(31))), commands(gate.workspace)
    rounds = [[timed(shell, command, scene)[0] for command in listed] for _ in range(ROUNDS)]
    percentiles = statistics.quantiles(map(statistics.median, zip(*rounds, strict=True)), n=100)
    taken = {percentile: percentiles[percentile - 1] for percentile in TARGETS}
    table(
        [f"Percentile of {len(listed):,} commands", "Time", "Share of a bare start"],
        [[f"{percentile}th", ms(seconds), f"1/{bare / seconds:.0f}"] for percentile, seconds in taken.items()],
    )
    for percentile, least in TARGETS.items():
        bar(f"Analyses in a bare start, at the {percentile}th percentile", bare / taken[percentile], least=least)


def large_tree(gate, files):
    for number in range(files):
        put(gate.workspace / f"node_modules/p{number // 50}/f{number}.js", "")
    taken, _ = timed(gate.check, exec="rm -rf node_modules")
    queries = len(gate.dry_run(exec="rm -rf node_modules").accesses)
    print(f"`rm -rf node_modules` with {files:,} files in it takes {queries} queries, and {ms(taken)} at first.\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as root:
        scratch = InProcess(Path(root))
        latency(scratch)
        large_tree(scratch, scaled(50_000))
