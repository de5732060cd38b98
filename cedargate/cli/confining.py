"""`run`."""

import os
import sys
from typing import Annotated

import typer

from authz.errors import ServiceError
from authz.places import Places


def run(
    program: Annotated[list[str], typer.Argument(metavar="-- PROGRAM...")],
    task: Annotated[str, typer.Option(metavar="ID", help="Under this task's lease, holds and policy.")] = "",
) -> None:
    """Run a program, or a whole agent host, in the sandbox of the policy here."""
    from enforcement.sandbox.order import ENTRY

    if sys.platform != "linux":
        raise ServiceError("the sandbox needs Linux")
    if task:
        from authz.client import TASK_VARIABLE
        from cedargate.work import ask

        os.environ[TASK_VARIABLE] = ask("task.show", task=task)["id"]
    # A fresh interpreter, for only a process with one thread can enter a user namespace.
    os.execv(sys.executable, [sys.executable, "-IS", ENTRY, "run", Places.from_environment().state, *program])  # noqa: S606
