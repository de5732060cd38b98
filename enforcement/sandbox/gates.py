"""Running a gate for the service, in a sandbox of its own."""

import os
import shlex
import subprocess
import tempfile
from collections.abc import Mapping

from authz.v1 import authz_pb2 as pb
from enforcement.sandbox.orders import Orders, spawn_arguments

MAX_OUTPUT_BYTES = 4 << 20
TIMED_OUT = 124


def run(  # noqa: PLR0913, PLR0917 - as the service calls it
    orders: Orders, token: str, argv: list[str], cwd: str, environment: Mapping[str, str], limit_s: int
) -> tuple[int, str]:
    """Its exit status, and the end of its output. Where the policy restricts the network, it has none."""
    call = pb.Call(token=token, cwd=cwd, operations=[pb.Operation(exec=shlex.join(argv))])
    order = orders.order(orders.confine(pb.ConfineRequest(call=call, environment=environment)), argv, cwd, environment)
    order.umask = 0o022
    with tempfile.TemporaryFile() as output, spawn_arguments(order) as (arguments, descriptor):
        launcher = subprocess.Popen(
            arguments,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            pass_fds=[descriptor],
            start_new_session=True,
        )
        # It ends the gate's processes once its input closes, which the daemon's death does too.
        ending = ["/bin/sh", "-c", 'read _; kill -s KILL -- "-$0"', str(launcher.pid)]
        with subprocess.Popen(ending, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL, start_new_session=True):
            try:
                status = launcher.wait(limit_s)
            except subprocess.TimeoutExpired:
                status = TIMED_OUT
        launcher.wait()
        output.seek(max(0, output.seek(0, os.SEEK_END) - MAX_OUTPUT_BYTES))
        return status if status >= 0 else 128 - status, output.read().decode(errors="replace")
