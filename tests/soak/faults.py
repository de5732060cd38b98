"""What goes wrong in the soak. Each fault reaches only the scratch projects, their daemon and its tmpfs."""

import errno
import glob
import os
import random
import signal
import subprocess
import sys
import sysconfig
import time
from contextlib import contextmanager, suppress

from authz.files import replace_file
from cedargate import admin
from tests.scratch import put
from tests.soak.agents import Rules

DAY_S = 86_400

# A daemon inherits few variables, so the interpreter that the hooks name gives it libfaketime as it starts.
_STARTUP = """
import os, select, site, sys, time
if "cedargate.daemon" in sys.orig_argv and "LD_PRELOAD" not in os.environ:
    os.execve(sys.executable, sys.orig_argv, os.environ | {variables!r})
if "LD_PRELOAD" in os.environ:  # libfaketime 0.9.10 fails the sleep that Python uses
    time.sleep = lambda seconds: select.select([], [], [], seconds)
site.addsitedir({libraries!r})
"""
_FORBID = '@id("{0}") forbid (principal, action in Action::"change", resource in Glob::"{0}/**");\n'


def faketime():
    return next(iter(glob.glob("/usr/lib/*/faketime/libfaketimeMT.so.1")), None)


class Faults:
    def __init__(self, machine, evidence, megabytes):
        self._machine, self._evidence, self._chance = machine, evidence, random.Random(0)
        self._clock, self._ahead, self._saves = machine.root / "clock", 0, 0
        machine.state.mkdir(parents=True)
        subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={megabytes}m,mode=700", "soak", machine.state], check=True)
        self.set_clock(0)

    def python(self):
        """An interpreter whose daemon, and nothing else, reads the time that `set_clock` sets."""
        place = self._machine.root / "python"
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", place], check=True)
        variables = {
            "LD_PRELOAD": faketime(),
            "FAKETIME_TIMESTAMP_FILE": str(self._clock),
            "FAKETIME_CACHE_DURATION": "1",
            "FAKETIME_DONT_FAKE_MONOTONIC": "1",
            "NO_FAKE_STAT": "1",
            "FAKETIME_FORCE_MONOTONIC_FIX": "0",  # or each timed wait, as for the GIL, spins
        }
        (packages,) = place.glob("lib/*/site-packages")
        put(packages / "soak_startup.py", _STARTUP.format(variables=variables, libraries=sysconfig.get_path("purelib")))
        put(packages / "soak.pth", "import soak_startup\n")
        return str(place / "bin/python")

    def set_clock(self, seconds):
        if seconds > self._ahead:
            self._evidence.set_forward = time.monotonic()
        self._ahead = seconds
        replace_file(str(self._clock), f"{seconds:+}\n")

    def jump(self):
        self.set_clock(self._chance.choice([-400 * DAY_S, -3600, 3600, 400 * DAY_S, 800 * DAY_S]))

    def kill(self):
        if pid := admin.daemon_pid(self._machine.places):
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)

    def reload(self, projects, *, valid=True):
        """Saved by a rename, or in place and slowly. The rule that every version has comes last."""
        self._saves += 1
        closed, free = ("even", "odd")[:: 1 if self._saves % 2 else -1]
        parts = [f"// {self._saves}\n", _FORBID.format(closed), "" if valid else "forbid (", _FORBID.format("never")]
        self._evidence.rules = Rules(frozenset([closed, free]))
        for path in (project.layer() / "policies/soak.cedar" for project in projects):
            if self._chance.random() < 0.5:
                replace_file(str(path), "".join(parts))
                continue
            with path.open("wb", buffering=0) as file:
                for part in parts:
                    file.write(part.encode())
                    time.sleep(0.02)
        self._evidence.rules = Rules(frozenset([free]) if valid else None)

    @contextmanager
    def full_disk(self):
        """Gives a function that waits, and meanwhile takes whatever room comes free."""
        path = self._machine.state / "ballast"
        with path.open("wb", buffering=0) as file:

            def hold(seconds):
                until = time.monotonic() + seconds
                while time.monotonic() < until:
                    room = os.statvfs(path)
                    try:
                        os.posix_fallocate(file.fileno(), path.stat().st_size, max(room.f_bavail * room.f_frsize, 1))
                    except OSError as error:
                        if error.errno != errno.ENOSPC:
                            raise
                    time.sleep(0.01)

            hold(0.01)
            yield hold
        path.unlink()
