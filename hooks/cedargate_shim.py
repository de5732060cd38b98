"""What a host spawns: `python -IS cedargate_shim.py STATE HOST SCOPE PHASE`. It only carries bytes.

It is compiled on every call, so all but the usual path is in `rescue.py`.
"""

import _signal  # type: ignore[import-not-found]
import _socket
import posix
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType


def exchange(path: str, request: bytes) -> None:
    """Returns only if no whole answer came."""
    relay = _socket.socket(_socket.AF_UNIX)
    try:
        relay.connect(path)
        relay.sendall(request)
        relay.shutdown(1)
        answer = b"".join(iter(lambda: relay.recv(1 << 18), b""))
    except OSError:
        return
    if answer.count(b"\0") == 3:
        code, out, err, _ = answer.split(b"\0")
        for stream, data in ((sys.stdout, out), (sys.stderr, err)):
            stream.buffer.write(data)
            stream.flush()
        posix._exit(int(code))  # noqa: SLF001 - skips a teardown that takes longer than the call


def rescue() -> "ModuleType":
    sys.path.append(__file__.rsplit("/", 2)[0])
    from hooks import rescue

    return rescue


def main() -> None:
    _signal.signal(_signal.SIGALRM, lambda *_: rescue().timed_out())
    _signal.alarm(8)
    payload = sys.stdin.buffer.read((32 << 20) + 1)
    while sys.stdin.buffer.read(1 << 16):
        pass
    try:
        directory = posix.getcwdb()
    except OSError:
        directory = b"?"
    request = b"\0".join(
        [*map(str.encode, sys.argv[2:]), directory, *map(b"=".join, posix.environ.items()), b"", payload]
    )
    state = sys.argv[1]
    if state[0] == "~":
        state = posix.environ[b"HOME"].decode() + state[1:]
    exchange(state + "/run/hook.sock", request)
    rescue().start_and_retry(state, request, exchange)


if __name__ == "__main__":
    try:
        main()
    except BaseException as error:  # noqa: BLE001 - a host would let the call run
        rescue().refuse(error)
