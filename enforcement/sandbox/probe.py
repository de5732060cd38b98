"""Whether this machine can run the sandbox, found out by running one, and if not what to do about it."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from typing import NamedTuple

from enforcement.sandbox.order import HIDDEN, READ_ONLY, WRITABLE, Order, is_inside
from enforcement.sandbox.orders import bubblewrap, spawn_arguments

_TRIAL_S = 30
_TRIAL = "umount secret 2>/dev/null; cat secret 2>/dev/null || echo held"


class Fault(NamedTuple):
    cause: str
    remedy: str


def fault(workspace: str) -> Fault | None:
    if sys.platform != "linux":
        return Fault("it needs Linux", "Run the agent in a Linux container or virtual machine.")
    if is_inside():
        return None
    if os.geteuid() == 0 and os.stat(workspace).st_uid != 0:
        return Fault(
            f"in it root cannot write another user's files, such as `{workspace}`", "Run the agent as that user."
        )
    if (program := bubblewrap()) is None:
        return Fault("bubblewrap is not installed", "Install it: `sudo apt-get install bubblewrap`.")
    return Fault(cause, _remedy(cause)) if (cause := _trial(program)) else None


def gaps() -> Iterator[str]:
    """What this kernel leaves open."""
    from enforcement.sandbox import kernel

    if (rules := kernel.abstract_socket_rules()) is None:
        yield "abstract Unix sockets, such as an X server's, stay reachable: that takes Linux 6.12 with Landlock"
    else:
        os.close(rules)


def _trial(bubblewrap: str) -> str:
    with tempfile.TemporaryDirectory(prefix="cedargate-trial-") as scratch:
        place = os.path.realpath(scratch)
        os.mkdir(f"{place}/enclosures")
        with open(f"{place}/secret", "w", encoding="ascii") as file:
            file.write("read\n")
        order = Order(
            argv=["/bin/sh", "-c", _TRIAL],
            cwd=place,
            environment={"PATH": os.defpath},
            walls=[("/", READ_ONLY), (place, WRITABLE), (f"{place}/secret", HIDDEN)],
            workspace=place,
            door=place,
            enclosure=f"{place}/enclosures/trial",
            bubblewrap=bubblewrap,
        )
        try:
            with spawn_arguments(order) as (arguments, descriptor):
                done = subprocess.run(
                    arguments, pass_fds=[descriptor], capture_output=True, text=True, timeout=_TRIAL_S, check=False
                )
        except subprocess.TimeoutExpired:
            return f"a trial did not end in {_TRIAL_S} s"
    if done.stdout == "held\n":
        return ""
    return done.stderr.partition("cannot be set up: ")[2].rpartition(". A human")[0] or "a trial's mask did not hold"


def _setting(name: str) -> str:
    try:
        with open(f"/proc/sys/{name.replace('.', '/')}", encoding="ascii") as file:
            return file.read().strip()
    except OSError:
        return ""


def _remedy(cause: str) -> str:
    if "not implemented" in cause:
        return "It needs Linux 5.12 or later, and no filter on its mount calls."
    if _setting("kernel.apparmor_restrict_unprivileged_userns") == "1":
        return "AppArmor restricts user namespaces here: give bubblewrap the profile in docs/sandbox.md."
    for name, value in (("user.max_user_namespaces", "15000"), ("kernel.unprivileged_userns_clone", "1")):
        if _setting(name) == "0":
            return f"User namespaces are turned off: run `sudo sysctl {name}={value}`."
    return (
        "It needs user namespaces and a /proc of its own. In a container, start that with "
        "`--security-opt seccomp=unconfined --security-opt apparmor=unconfined --security-opt systempaths=unconfined`."
    )
