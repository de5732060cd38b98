"""The shim's work: it only carries bytes. It is loaded apart from its package, and imports next to nothing.

All but the usual path is in `rescue.py`.
"""

import _signal  # type: ignore[import-not-found]
import _socket
import posix
import sys


def exchange(path: str, request: bytes) -> None:
    """Returns only if no whole answer came."""
    relay, answer = _socket.socket(_socket.AF_UNIX), b""
    try:
        relay.connect(path)
        relay.sendall(request)
        relay.shutdown(1)
        while answer.count(b"\0") < 3 and (part := relay.recv(65536)):
            answer += part
        code, out, err, _ = answer.split(b"\0")
    except (OSError, ValueError):
        return
    for stream, data in ((sys.stdout, out), (sys.stderr, err)):
        stream.buffer.write(data)
        stream.flush()
    posix._exit(int(code))  # noqa: SLF001 - skips a teardown that takes longer than the call


def rescue(step: str, *arguments: object) -> None:
    sys.path.append(__file__.rsplit("/", 2)[0])
    from hooks import rescue

    getattr(rescue, step)(*arguments)


def _carry(state: str, *fields: str) -> None:
    _signal.signal(_signal.SIGALRM, lambda *_: rescue("timed_out"))
    _signal.alarm(8)
    payload = sys.stdin.buffer.read((32 << 20) + 1)
    while payload[32 << 20 :] and sys.stdin.buffer.read(65536):
        pass
    try:
        directory = posix.getcwdb()
    except OSError:
        directory = b"?"
    request = b"\0".join([*map(str.encode, fields), directory, *map(b"=".join, posix.environ.items()), b"", payload])
    if state[0] == "~":
        state = posix.environ[b"HOME"].decode() + state[1:]
    exchange(state + "/run/hook.sock", request)
    rescue("start_and_retry", state, request, exchange)


def main(*arguments: str) -> None:
    try:
        _carry(*arguments)
    except BaseException as error:  # noqa: BLE001 - a host would let the call run
        rescue("refuse", error)
