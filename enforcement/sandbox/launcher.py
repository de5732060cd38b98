"""What starts a confined command. It asks the daemon first and loads the rest while it waits, so it imports little.

    shell STATE HOST SESSION WORKSPACE LINE    what a host runs in place of a shell command
    run STATE PROGRAM...                       what `cedargate run` becomes
    order DESCRIPTOR                           what the daemon runs for a step

If any part of the sandbox cannot be set up, the command does not run.
"""

import marshal
import posix

from enforcement.sandbox import channel

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NoReturn

ANSWER_S = 120
"""The first command in a large workspace waits for its index."""

_ATTEMPTS = 3


def main(role: str, *arguments: str) -> "NoReturn":
    try:
        if role == "order":
            with open(int(arguments[0]), "rb") as file:
                answer, warden = file.read(), None
        else:
            answer, warden = _ask(role, *arguments)
    except Exception as error:  # noqa: BLE001 - whatever it is, the command does not run
        from enforcement.sandbox.process import refuse

        refuse(error)
    from enforcement.sandbox import supervisor

    supervisor.carry_out(answer, warden, state=arguments[0], patient=role != "shell")


def given_environment() -> dict[str, str]:
    """As this process got it: Python adds to its own."""
    with open("/proc/self/environ", encoding="utf-8", errors="surrogateescape", newline="") as file:
        return dict(entry.partition("=")[::2] for entry in file.read().split("\0") if "=" in entry[1:])


def _ask(role: str, state: str, *words: str) -> tuple[bytes, channel.Socket | None]:
    request: dict[str, object] = {"host": "run", "session": "", "workspace": "", "argv": list(words)}
    if role == "shell":
        request = dict(zip(("host", "session", "workspace", "line"), words, strict=True))
    environment = given_environment()
    request |= {"mounts": posix.stat("/proc/self/ns/mnt").st_ino, "processes": posix.stat("/proc/self/ns/pid").st_ino}
    message = marshal.dumps(request | {"cwd": posix.getcwd(), "environment": environment})
    for _ in range(_ATTEMPTS):
        try:
            warden = channel.connect(f"{state}/run/sandbox.sock")
            warden.settimeout(ANSWER_S)
            channel.send(warden, message)
            __import__("enforcement.sandbox.supervisor")
            return channel.receive(warden)[0], warden
        except (PermissionError, FileNotFoundError, ConnectionError) as error:
            from authz.autostart import ensure_running
            from enforcement.sandbox import order, pipes, process

            if order.is_inside():
                process.become_program(["bash", "-c", words[-1]] if role == "shell" else list(words), environment)
            if isinstance(error, PermissionError):
                return pipes.ask(f"{state}/run/pipes", message, ANSWER_S), None
            ensure_running(state, 30)
    raise OSError("the service ended without answering")
