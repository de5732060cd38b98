"""Start a program in a network namespace that has loopback and nothing else.

Run as a script, this file enters the namespace, hands a listening socket back to its parent and becomes the program.
The model is thus served from the test's own process. Processes and files are shared, so a daemon outlives the program.
"""

import ctypes
import fcntl
import os
import signal
import socket
import struct
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

# Always free, for each run has a network of its own.
ADDRESS = ("127.0.0.1", 8471)
URL = "http://{}:{}".format(*ADDRESS)

CLONE_NEWUSER = 0x10000000
CLONE_NEWNET = 0x40000000
SIOCSIFFLAGS = 0x8914
IFF_UP = 1


@contextmanager
def started(argv, **options):
    """Yield the process and the socket that it reaches at `URL`. Its process group ends with the block."""
    ours, theirs = socket.socketpair()
    with ours:
        with theirs:
            process = subprocess.Popen(
                [sys.executable, "-IS", __file__, str(theirs.fileno()), *argv],
                pass_fds=[theirs.fileno()],
                start_new_session=True,
                **options,
            )
        try:
            problem, sockets, _, _ = socket.recv_fds(ours, 1024, 1)
            if not sockets:
                raise OSError(f"cannot make a network namespace; are user namespaces allowed? {problem.decode()}")
            yield process, socket.socket(fileno=sockets[0])
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def _leave_the_network():
    unshare = ctypes.CDLL(None, use_errno=True).unshare
    user, group = os.geteuid(), os.getegid()
    if unshare(CLONE_NEWNET) != 0:
        if unshare(CLONE_NEWUSER | CLONE_NEWNET) != 0:
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
        # The same ids inside as outside, so that owners of files and sockets compare equal.
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
        Path("/proc/self/gid_map").write_text(f"{group} {group} 1")
    with socket.socket() as control:
        fcntl.ioctl(control, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))


def _main(channel, *argv):
    with socket.socket(fileno=int(channel)) as parent:
        try:
            _leave_the_network()
        except OSError as error:
            parent.sendall(str(error).encode())
            raise
        with socket.create_server(ADDRESS) as listener:
            socket.send_fds(parent, [b"."], [listener.fileno()])
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execv(argv[0], argv)


if __name__ == "__main__":
    _main(*sys.argv[1:])
