"""Finding a session's enclosure, and having bubblewrap make it when there is none."""

import fcntl
import marshal
import os
import sys

from enforcement.sandbox import channel
from enforcement.sandbox.order import ENTRY, Order

_ATTEMPTS = 3
# By a worker's credential, its enclosure can be found and ended when its supervisor has gone.
_KEPT_VARIABLES = ("LD_LIBRARY_PATH", "CEDARGATE_WORKER")
_DEVICES = ("dri", "kfd", "kvm", "dxg", "nvidia", "shm")
# Root writes these by owning them, with no capability.
_KERNEL_CONTROLS = ("sys", "sysrq-trigger", "irq", "bus", "fs", "acpi", "scsi", "driver", "mtrr", "dynamic_debug")


def arguments(bubblewrap: str, *, own_network: bool) -> list[str]:
    """Up to the program that is to run."""
    words = [bubblewrap, "--unshare-user", "--uid", "0", "--gid", "0", "--unshare-pid", "--as-pid-1"]
    words += ["--cap-drop", "ALL", "--chdir", "/", *(["--unshare-net"] if own_network else [])]
    words += ["--bind", "/", "/", "--ro-bind-try", "/sys", "/sys", "--proc", "/proc"]
    for name in _KERNEL_CONTROLS if os.geteuid() == 0 else ():
        words += ["--ro-bind-try", f"/proc/{name}", f"/proc/{name}"]
    words += ["--dev", "/dev", "--dev-bind", "/dev/null", "/dev/console"]
    for name in sorted(os.listdir("/dev")):
        words += ["--dev-bind", f"/dev/{name}", f"/dev/{name}"] if name.startswith(_DEVICES) else []
    return [*words, "--remount-ro", "/dev", "--"]


def enter(order: Order) -> tuple[channel.Socket, list[int]]:
    """The line to the keeper, which holds the placeholders while it is open, and the enclosure's descriptors.

    Raises:
        OSError: with bubblewrap's own words, if there can be no enclosure.

    """
    for _ in range(_ATTEMPTS):
        try:
            keeper = _connect(order)
            channel.send(keeper, marshal.dumps((order.placeholders, order.vacate)))
            problem, descriptors = channel.receive(keeper)
        except ConnectionError:
            # It may have been on its way out.
            continue
        if problem:
            raise OSError(os.fsdecode(problem))
        return keeper, descriptors
    with open(f"{order.enclosure}.log", encoding="utf-8", errors="replace") as log:
        raise OSError(log.read().strip().rpartition("\n")[2] or "bubblewrap ended without a word")


def leave(keeper: channel.Socket) -> None:
    """Returns once the placeholders have gone, if this was the last command."""
    try:
        keeper.settimeout(5)
        channel.send(keeper, b"")
        keeper.recv(1)
    except OSError:
        return


def _connect(order: Order) -> channel.Socket:
    try:
        return channel.connect(order.enclosure)
    except (FileNotFoundError, ConnectionRefusedError):
        lock = os.open(os.path.dirname(order.enclosure), os.O_RDONLY)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX)
        try:
            return channel.connect(order.enclosure)
        except (FileNotFoundError, ConnectionRefusedError):
            listener = channel.listen(order.enclosure)
            keeper = channel.connect(order.enclosure)
            _start(order, listener.fileno())
            listener.close()
            return keeper
    finally:
        os.close(lock)


def _start(order: Order, listener: int) -> None:
    """As no child of ours and with none of our descriptors: a host waits for those, and kills what it started."""
    warden = os.path.join(os.path.dirname(os.path.dirname(order.enclosure)), "sandbox.sock")
    keep = [
        sys.executable,
        "-IS",
        ENTRY,
        "keep",
        "3",
        order.workspace,
        warden,
        "own" if order.own_network else "shared",
    ]
    if child := os.fork():
        os.waitpid(child, 0)
        return
    try:
        os.setsid()
        if not os.fork():
            log = os.open(f"{order.enclosure}.log", os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
            sources = [os.open(os.devnull, os.O_RDONLY), log, log, listener]
            for number, source in enumerate([fcntl.fcntl(source, fcntl.F_DUPFD, 10) for source in sources]):
                os.dup2(source, number)
            os.closerange(4, os.sysconf("SC_OPEN_MAX"))
            kept = {name: value for name, value in os.environ.items() if name in _KEPT_VARIABLES}
            os.execve(order.bubblewrap, [*arguments(order.bubblewrap, own_network=order.own_network), *keep], kept)  # noqa: S606
    finally:
        os._exit(0)
