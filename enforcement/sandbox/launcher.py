"""Runs one command in the sandbox, and stands for it: signals go to it, and its end is this process's end.

    shell STATE HOST SESSION WORKSPACE LINE    what a host runs in place of a shell command
    run STATE PROGRAM...                       what `cedargate run` becomes
    order DESCRIPTOR                           what the daemon runs for a step

If any part of the sandbox cannot be set up, the command does not run.
"""

import _signal  # type: ignore[import-not-found]
import marshal
import os

from enforcement.sandbox import channel, enclosure, kernel, mounts
from enforcement.sandbox.order import FORWARDED, NOT_STARTED, Order, complain, is_inside

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NoReturn

ANSWER_S = 120
"""The first command in a large workspace waits for its index."""

_FROM_TERMINAL = 0x80
_ATTEMPTS = 3
_NO_NESTING = (
    "the host's own sandbox allows none inside it. The user can start the host with `cedargate run`, "
    "which puts Cedargate's around it, or turn one of the two off"
)


def main(role: str, *arguments: str) -> "NoReturn":
    if role == "order":
        with open(int(arguments[0]), "rb") as file:
            order = Order.decoded(file.read())
        _guarded(order, None)
    if role == "run":
        state, *argv = arguments
        request = {"host": "run", "session": "", "workspace": "", "argv": argv}
    else:
        state, host, session, workspace, line = arguments
        request, argv = {"host": host, "session": session, "workspace": workspace, "line": line}, ["bash", "-c", line]
    if is_inside():
        become_program(argv, given_environment())
    try:
        order, warden = _ask(state, request | {"cwd": os.getcwd(), "environment": given_environment()})
    except Exception as error:  # noqa: BLE001 - whatever it is, the command does not run
        _refuse(error)
    if order.hosts_agent and not os.fork():
        _keep_daemon_running(state)
    _guarded(order, warden)


def given_environment() -> dict[str, str]:
    """As this process got it: Python adds to its own."""
    with open("/proc/self/environ", "rb") as file:
        return dict(os.fsdecode(entry).partition("=")[::2] for entry in file.read().split(b"\0") if b"=" in entry[1:])


def end_as(status: int) -> "NoReturn":
    """A negative status is a signal."""
    if status < 0:
        if -status != _signal.SIGKILL:
            _signal.signal(-status, _signal.SIG_DFL)
        _signal.pthread_sigmask(_signal.SIG_UNBLOCK, [-status])
        if -status in FORWARDED - {_signal.SIGQUIT} | {_signal.SIGKILL, _signal.SIGPIPE}:
            os.kill(os.getpid(), -status)
    # The other signals would have this process dump a core of its own.
    os._exit(128 - status if status < 0 else status)


def become_program(argv: list[str], environment: dict[str, str]) -> "NoReturn":
    for ignored_by_python in (_signal.SIGPIPE, _signal.SIGXFSZ):
        _signal.signal(ignored_by_python, _signal.SIG_DFL)
    folders = [""] if "/" in argv[0] else environment.get("PATH", os.defpath).split(":")
    failure = OSError(2, "command not found")
    for folder in folders:
        try:
            os.execve(os.path.join(folder, argv[0]), argv, environment)  # noqa: S606
        except (FileNotFoundError, NotADirectoryError):
            continue
        except OSError as error:
            failure = error
    complain(f"cedargate: {argv[0]}: {failure.strerror}")
    os._exit(127 if failure.errno == 2 else NOT_STARTED)


def _refuse(cause: object) -> "NoReturn":
    complain(f"Cedargate did not run this command: {cause}. A human can run `cedargate doctor` to see what is wrong.")
    os._exit(NOT_STARTED)


def _ask(state: str, request: dict[str, object]) -> tuple[Order, channel.Socket | None]:
    state = os.path.expanduser(state)
    namespaces = {"mounts": os.stat("/proc/self/ns/mnt").st_ino, "processes": os.stat("/proc/self/ns/pid").st_ino}
    message = marshal.dumps(request | namespaces)
    for _ in range(_ATTEMPTS):
        try:
            warden = channel.connect(f"{state}/run/sandbox.sock")
            warden.settimeout(ANSWER_S)
            channel.send(warden, message)
            return Order.decoded(channel.receive(warden)[0]), warden
        except PermissionError:
            from enforcement.sandbox import pipes

            return Order.decoded(pipes.ask(f"{state}/run/pipes", message, ANSWER_S)), None
        except (FileNotFoundError, ConnectionError):
            from authz.autostart import ensure_running

            ensure_running(state, 30)
    raise OSError("the service ended without answering")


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


def _guarded(order: Order, warden: channel.Socket | None) -> "NoReturn":
    if order.refusal:
        _refuse(order.refusal)
    if order.unconfined:
        become_program(order.argv, order.environment)
    try:
        end_as(_run_nested(order) if order.nested else _run(order, warden))
    except Exception as error:  # noqa: BLE001 - whatever it is, the command does not run
        _refuse(f"its sandbox cannot be set up: {error}")


def _run(order: Order, warden: channel.Socket | None) -> int:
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
            _refuse(_NO_NESTING)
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
        _refuse(f"its sandbox cannot be set up: {error}")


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
