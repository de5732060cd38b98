"""Timing, and printing the tables of docs/performance.md."""

import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from tests.scratch import Machine

QUICK_VARIABLE = "CEDARGATE_BENCHMARK_QUICK"
BARE = "A bare start"
BAR = "bar: "
SETTLE_S = 0.03
"""A command's placeholders are removed just after it returns, and that must not be charged to what comes next."""


def scaled(count):
    """A tenth of it in a quick run."""
    return max(count // 10, 3) if os.environ.get(QUICK_VARIABLE) else count


def timed(function, *arguments, **options):
    """The seconds that it took, and its result."""
    start = time.perf_counter()
    result = function(*arguments, **options)
    return time.perf_counter() - start, result


def spawned(argv, status=0, **options):
    """The seconds from a program's spawn to its exit, which must be with `status`."""
    taken, done = timed(subprocess.run, argv, capture_output=True, check=False, **options)
    assert done.returncode == status, done
    return taken


def bare_start(_n):
    return spawned([sys.executable, "-IS", "-c", "pass"], env={})


def interleaved(variants, rounds, *, together=1):
    """The median seconds of each variant, which takes a number that is new to it and returns what it timed.

    A round runs each `together` times, in a shuffled order, so that other work on the machine falls on all alike.
    """
    times = {name: [] for name in variants}
    for first in range(0, rounds * together, together):
        for name in random.sample(list(variants), len(variants)):
            times[name] += map(variants[name], range(first, first + together))
    return {name: statistics.median(taken) for name, taken in times.items()}


@contextmanager
def scratch():
    """A scratch project and home, whose daemon ends with the block."""
    with tempfile.TemporaryDirectory() as root:
        machine = Machine(Path(root).resolve())
        try:
            yield machine
        finally:
            machine.stop()


def resident_mib(pid, field="VmRSS"):
    return int(Path(f"/proc/{pid}/status").read_text().partition(f"{field}:")[2].split()[0]) / 1024


def ms(seconds):
    return f"{seconds * 1000:.{2 if seconds < 0.01 else 1 if seconds < 0.1 else 0}f} ms"


def table(headings, rows):
    lines = [f"| {' | '.join(map(str, cells))} |" for cells in (headings, *rows)]
    print(lines[0], "|---" * len(headings) + "|", *lines[1:], "", sep="\n", flush=True)


def side_by_side(corner, columns):
    """`columns` has, under each heading, a figure for the name of each row."""
    names = next(iter(columns.values()))
    table([corner, *columns], [[name, *(column[name] for column in columns.values())] for name in names])


def bar(name, figure, *, most=None, least=None):
    """A figure that has a target. The run gathers these into its last table."""
    target, met = (f"at most {most}", figure <= most) if least is None else (f"at least {least}", figure >= least)
    print(
        f"{BAR}{name} | {target} | {figure:.{2 if abs(figure) < 10 else 1}f} | {'met' if met else 'missed'}", flush=True
    )
