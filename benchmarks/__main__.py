"""Run the benchmarks, each in a network that has only loopback, and print what docs/performance.md holds.

A benchmark is any script here whose name does not start with `_`. Exits with 1 if one fails; a missed bar is a result.
"""

import argparse
import os
import platform
import signal
import subprocess
import sys
import time
from pathlib import Path

from benchmarks._measure import BAR, QUICK_VARIABLE, table
from tests.rig import offline

SCRIPTS = {path.stem: path for path in sorted(Path(__file__).parent.glob("[!_]*.py"))}


def main():
    parser = argparse.ArgumentParser(prog="scripts/benchmark", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(SCRIPTS)}; the default is all")
    parser.add_argument("--quick", action="store_true", help="a tenth of the rounds and sizes: to try it, not to quote")
    given = parser.parse_args()
    if unknown := [name for name in given.names if name not in SCRIPTS]:
        parser.error(f"there is no benchmark `{unknown[0]}`: choose from {', '.join(SCRIPTS)}")
    environment = os.environ | {QUICK_VARIABLE: "1" * given.quick, "PYTHONUNBUFFERED": "1"}
    print(f"{os.cpu_count()} cores, Python {platform.python_version()}, load {os.getloadavg()[0]:.1f}\n")
    bars, failed = [], []
    for name in given.names or SCRIPTS:
        print(f"## {name}\n", flush=True)
        start, argv = time.monotonic(), [sys.executable, "-P", str(SCRIPTS[name])]
        with offline.started(argv, env=environment, stdout=subprocess.PIPE, text=True) as (process, _):
            # It has a session of its own, and must get to stop its daemons.
            signal.signal(signal.SIGINT, lambda *_, process=process: process.send_signal(signal.SIGINT))
            for line in process.stdout:
                if line.startswith(BAR):
                    bars.append([line.removeprefix(BAR).strip()])
                else:
                    print(line, end="", flush=True)
            if process.wait() == -signal.SIGINT:
                return "interrupted"
            failed += [name] if process.returncode else []
        print(f"({time.monotonic() - start:.0f} s)\n")
    print("## The bars\n")
    table(["Figure", "Bar", "Measured", "Result"], bars)
    return f"failed: {', '.join(failed)}" if failed else 0


sys.exit(main())
