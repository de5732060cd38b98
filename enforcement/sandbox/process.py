"""The ways in which a launcher or a stand-in ends."""

import _signal  # type: ignore[import-not-found]
import os

from enforcement.sandbox.order import FORWARDED

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NoReturn

NOT_STARTED = 126


def complain(message: object) -> None:
    os.write(2, f"{message}\n".encode(errors="replace"))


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


def refuse(cause: object) -> "NoReturn":
    complain(f"Cedargate did not run this command: {cause}. A human can run `cedargate doctor` to see what is wrong.")
    os._exit(NOT_STARTED)
