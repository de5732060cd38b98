"""What runs inside a sandbox in place of git, and of each program that has a login."""

import os

from enforcement.sandbox import door
from enforcement.sandbox.process import complain, end_as


def main(_role: str, program: str, real: str, *arguments: str) -> None:
    """`real` is where the true git can be run from in this sandbox, if it can."""
    try:
        if real:
            from enforcement.sandbox.git.front import run

            end_as(run(program, real, list(arguments)))
        end_as(door.run(program, list(arguments)))
    except door.RefusedError as refusal:
        complain(refusal)
        os._exit(1)
