"""Time that outlasts a wrong clock. The boot clock cannot be set, counts a suspend, and outlives a daemon."""

import json
import os
import time
from contextlib import suppress
from functools import cache

from authz.files import replace_file

DAY_US = 86_400_000_000

_BOOT_CLOCK = getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)
_NOTICED_US = 500_000


def now_us() -> int:
    return time.time_ns() // 1000


def uptime_us() -> int:
    return time.clock_gettime_ns(_BOOT_CLOCK) // 1000


def set_back(offset_us: int) -> tuple[int, int]:
    """How far the clock was set back since it was `offset_us` ahead of the boot clock, and how far ahead it is now."""
    # Read on both sides, so that a thread that is held up sees no jump.
    before, now, after = uptime_us(), now_us(), uptime_us()
    lost_us = offset_us - (now - before)
    return lost_us if lost_us > _NOTICED_US else 0, now - after


def anchor(state: str, known_us: int) -> None:
    """Once in each boot, note a time that has surely come. Raises OSError if it cannot be noted."""
    if _anchored(state).get("boot") != boot_id():
        noted = {"version": 1, "boot": boot_id(), "known_us": min(known_us, now_us()), "uptime_us": uptime_us()}
        replace_file(_path(state), json.dumps(noted))


def trusted_us(state: str) -> int:
    """What pruning goes by: no later than the anchor, plus the time that has really passed since."""
    match _anchored(state):
        case {"boot": boot, "known_us": int(known_us), "uptime_us": int(since_us)}:
            return min(now_us(), known_us + (uptime_us() - since_us if boot == boot_id() else 0))
    return now_us()


def _path(state: str) -> str:
    return os.path.join(state, "clock.json")


def _anchored(state: str) -> dict[str, object]:
    with suppress(OSError, ValueError, TypeError), open(_path(state), encoding="utf-8") as file:
        return dict(json.load(file))
    return {}


@cache
def boot_id() -> str:
    """Where boots have no names, each process counts as one."""
    with suppress(OSError), open("/proc/sys/kernel/random/boot_id", encoding="ascii") as file:
        return file.read().strip()
    return str(os.getpid())
