"""Runs one command in the sandbox, and stands for it: signals go to it, and its end is this process's end."""

import _signal  # type: ignore[import-not-found]
import os

from enforcement.sandbox import channel, enclosure, kernel, mounts
from enforcement.sandbox.order import FORWARDED, Order
from enforcement.sandbox.process import become_program, end_as, refuse

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NoReturn

_FROM_TERMINAL = 0x80
_NO_NESTING = (
    "the host's own sandbox allows none inside it. The user can start the host with `cedargate run`, "
    "which puts Cedargate's around it, or turn one of the two off"
)


def carry_out(answer: bytes, warden: channel.Socket | None, *, state: str, patient: bool) -> "NoReturn":
    """Unless `patient`, the placeholders go a moment after this process, so that the host is not kept waiting."""
    order = Order.decoded(answer)
    if order.refusal:
        refuse(order.refusal)
    if order.unconfined:
        become_program(order.argv, order.environment)
    if order.hosts_agent and warden and not os.fork():
        _keep_daemon_running(state)
    try:
        end_as(_run_nested(order) if order.nested else _run(order, warden, patient=patient))
    except Exception as error:  # noqa: BLE001 - whatever it is, the command does not run
        refuse(f"its sandbox cannot be set up: {error}")


def _keep_daemon_running(state: str) -> "NoReturn":
    import time

    from authz.autostart import ensure_running

    kernel.die_with_parent()
    os.setsid()
    os.closerange(3, os.sysconf("SC_OPEN_MAX"))
    while True:
        time.sleep(1)
        try:
            ensure_running(state, 30)
        except Exception:  # noqa: BLE001, S112 - the host's hooks deny meanwhile, and say why
            continue


def _run(order: Order, warden: channel.Socket | None, *, patient: bool) -> int:
    ids = os.geteuid(), os.getegid()
    keeper, (users, processes, files, *network) = enclosure.enter(order)
    if warden and network:
        channel.send(warden, b"", network[1:])
        channel.receive(warden)
    if order.reseal:
        files = os.open(f"/proc/{order.reseal}/ns/mnt", os.O_RDONLY)
    kernel.join(users)
    terminal = _terminal()
    for namespace in (processes, files, *network[:1]):
        kernel.join(namespace)
    if order.reseal:
        mounts.raise_again(order.walls)
        return 0
    status = _supervise(order, ids, terminal)
    if patient:
        enclosure.leave(keeper)
    return status


def _run_nested(order: Order) -> int:
    """The host's sandbox ends every process with the command, so the placeholders need no keeper."""
    from enforcement.sandbox.placeholders import Placeholders

    placeholders = Placeholders(order.workspace)
    try:
        placeholders.hold(order.placeholders, order.vacate)
        # Root without capabilities may not map its id. It then shows as nobody, and loses all capabilities on exec.
        ids = (os.geteuid(), os.getegid()) if os.geteuid() else None
        try:
            kernel.become(*ids) if ids else kernel.unshare(kernel.NEW_USERS)
        except PermissionError:
            refuse(_NO_NESTING)
        if order.own_network:
            kernel.unshare(kernel.NEW_NETWORK)
        return _supervise(order, ids, None)
    finally:
        placeholders.release()


def _supervise(order: Order, ids: tuple[int, int] | None, terminal: int | None) -> int:
    blocked = _signal.pthread_sigmask(_signal.SIG_BLOCK, {*FORWARDED, _signal.SIGCHLD})
    _signal.signal(_signal.SIGCHLD, _signal.SIG_DFL)
    if child := os.fork():
        return _wait(child)
    try:
        umask = os.umask(0o022)
        mounts.raise_walls(order, terminal)
        os.umask(umask if order.umask < 0 else order.umask)
        if ids:
            kernel.become(*ids)
        os.chdir(order.cwd)
        kernel.give_up_privileges()
        kernel.die_with_parent()
        _signal.pthread_sigmask(_signal.SIG_SETMASK, blocked)
        become_program(order.argv, order.environment)
    except Exception as error:  # noqa: BLE001 - it must never go on without its walls
        refuse(f"its sandbox cannot be set up: {error}")


def _terminal() -> int | None:
    """A mount of the caller's terminal, so that programs can find its name. Other terminals stay out of reach."""
    try:
        name = os.ttyname(next(filter(os.isatty, range(3))))
        kernel.own_mounts()
        return kernel.copy_of(kernel.locate(name))
    except (StopIteration, OSError):
        return None


def _wait(child: int) -> int:
    while True:
        received = _signal.sigwaitinfo({*FORWARDED, _signal.SIGCHLD})
        if received.si_signo == _signal.SIGCHLD:
            ended, status = os.waitpid(child, os.WNOHANG)
            if ended:
                return os.waitstatus_to_exitcode(status)
        elif received.si_code != _FROM_TERMINAL:
            # The terminal's own signals reach the command directly.
            os.kill(child, received.si_signo)
