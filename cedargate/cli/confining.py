"""`run`."""

import os
import sys
from typing import Annotated

import typer

from authz.errors import ServiceError
from authz.places import Places


def run(program: Annotated[list[str], typer.Argument(metavar="-- PROGRAM...")]) -> None:
    """Run a program, or a whole agent host, in the sandbox of the policy here."""
    from enforcement.sandbox.order import ENTRY

    if sys.platform != "linux":
        raise ServiceError("the sandbox needs Linux")
    # A fresh interpreter, for only a process with one thread can enter a user namespace.
    os.execv(sys.executable, [sys.executable, "-IS", ENTRY, "run", Places.from_environment().state, *program])  # noqa: S606
