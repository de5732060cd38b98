"""Finding the daemon, and starting it when none answers. Standard library only: the shim imports this.

Whoever holds the lock file is the daemon. A starter takes the lock and hands it to the process that it spawns,
so any number of racing callers start one.
"""

import fcntl
import os
import socket
import sys
import time

from authz.errors import ServiceError

_POLL_S = 0.02
_SOCKET_PATH_BYTES = 100
_short_names: dict[tuple[str, int], str] = {}


def private_directory(path: str) -> str:
    """Make sure that `path` is a directory that only this user can open."""
    os.makedirs(path, mode=0o700, exist_ok=True)
    status = os.stat(path)
    if status.st_uid != os.geteuid():
        raise ServiceError(f"`{path}` belongs to another user")
    if status.st_mode & 0o077:
        os.chmod(path, 0o700)
    return path


def run_directory(state: str) -> str:
    return private_directory(os.path.join(private_directory(state), "run"))


def socket_path(state: str, name: str) -> str:
    """A name for the socket that fits in a socket address, however deep the state directory lies."""
    directory = run_directory(state)
    if len(os.fsencode(f"{directory}/{name}.sock")) > _SOCKET_PATH_BYTES:
        key = directory, os.stat(directory).st_ino
        if key not in _short_names:
            _short_names[key] = f"/proc/self/fd/{os.open(directory, os.O_RDONLY)}"
        directory = _short_names[key]
    return f"{directory}/{name}.sock"


def lock_path(state: str) -> str:
    return os.path.join(run_directory(state), "daemon.lock")


def log_path(state: str) -> str:
    return os.path.join(state, "daemon.log")


def take_lock(state: str) -> int | None:
    """The locked descriptor, or None while a daemon is starting or running."""
    descriptor = os.open(lock_path(state), os.O_RDWR | os.O_CREAT, 0o600)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        return None
    # The daemon writes its process id here. An earlier one's may belong to any process by now.
    os.ftruncate(descriptor, 0)
    return descriptor


def listening(state: str) -> bool:
    """The daemon opens the hook socket last and closes it first."""
    with socket.socket(socket.AF_UNIX) as probe:
        probe.settimeout(1)
        return probe.connect_ex(socket_path(state, "hook")) == 0


def ensure_running(state: str, timeout_s: float) -> None:
    """Return once a daemon listens.

    Raises:
        ServiceError: it failed to start, or did not listen in time.

    """
    deadline, started = time.monotonic() + timeout_s, False
    while not listening(state):
        if (lock := take_lock(state)) is not None:
            try:
                if started:
                    raise ServiceError(f"the service failed to start: {_last_line(log_path(state))}")
                _spawn(state, lock)
            finally:
                os.close(lock)
            started = True
        if time.monotonic() > deadline:
            raise ServiceError(f"the service did not start within {timeout_s:.0f} s")
        time.sleep(_POLL_S)


def _spawn(state: str, lock: int) -> None:
    """Through a shell that leaves at once. A starter may have neither a child nor a thread to reap one with."""
    import subprocess

    with open(os.open(log_path(state), os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600), "ab") as log:
        subprocess.run(
            ["/bin/sh", "-c", '"$@" &', "sh", sys.executable, "-I", "-m", "cedargate.daemon", state, str(lock)],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            cwd="/",
            # The daemon outlives its starter, so it does not keep the starter's secrets.
            env={name: value for name, value in os.environ.items() if _inherited(name)},
            pass_fds=[lock],
            start_new_session=True,
            check=False,
        )


def _inherited(name: str) -> bool:
    return name in {"HOME", "PATH", "LD_LIBRARY_PATH", "TZ"} or name.startswith(("XDG_", "SSL_CERT_"))


def _last_line(path: str) -> str:
    with open(path, "rb") as log:
        log.seek(max(0, log.seek(0, os.SEEK_END) - 2000))
        return log.read().decode(errors="replace").strip().rpartition("\n")[2]
