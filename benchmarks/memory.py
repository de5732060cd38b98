"""The daemon's resident memory over a million distinct decisions under the recommended preset, from its first start."""

import itertools
import os
import time
from unittest.mock import patch

from benchmarks import _workload
from benchmarks._measure import bar, resident_mib, scaled, scratch, table
from cedargate import Client
from cedargate.admin import Admin

BATCH = 500
SESSIONS = 16


def mixed():
    """One in fifty is a shell command."""
    for n, (action, path) in enumerate(_workload.requests()):
        yield ("exec", f"grep -n name{n} {path} | head -20") if n % 50 == 0 else (action, path)


def main(count):
    with scratch() as machine, patch.dict(os.environ, machine.env, clear=True):
        machine.cli("init", "--host", "claude")
        clients = itertools.cycle([Client(machine.workspace) for _ in range(SESSIONS)])
        pid, requests, resident = machine.pid, mixed(), {}
        start = time.perf_counter()
        for done in range(BATCH, count + 1, BATCH):
            assert all(decision.id for decision in next(clients).check_batch(itertools.islice(requests, BATCH)))
            if done in {count // 100, count // 4, count // 2, 3 * count // 4, count}:
                resident[done] = resident_mib(pid)
        rate, peak = count / (time.perf_counter() - start), resident_mib(pid, "VmHWM")
        assert Admin(machine.places).status().records >= count, "a decision was not logged"
    table(
        ["Decisions", *(f"{done:,}" for done in resident), "Peak"],
        [["Resident", *(f"{mib:.0f} MiB" for mib in (*resident.values(), peak))]],
    )
    print(
        f"That took {count / rate:.0f} s, or {rate:,.0f} decisions a second, with the log's index kept up meanwhile.\n"
    )
    bar(f"The daemon's peak over {count:,} decisions, in MiB", peak, most=120)
    # Not the last sample alone: the kernel may take back pages of libraries at any time.
    growth = max(mib for done, mib in resident.items() if done >= count // 2) - resident[count // 2]
    bar("Its growth over the second half, in MiB", growth, most=2)


if __name__ == "__main__":
    main(scaled(1_000_000))
