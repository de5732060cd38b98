"""Messages with descriptors over a Unix socket. `_socket` and `posix` load much faster than `socket` and `os`."""

import _socket
import posix
import struct

MAX_BYTES = 64 << 20
_MAX_DESCRIPTORS = 8
_LENGTH = struct.Struct("I")

Socket = _socket.socket


def _at(path: str, action: str) -> Socket:
    """Through a descriptor of its directory, so that a path of any length fits in a socket address."""
    folder, _, name = path.rpartition("/")
    directory = posix.open(folder, posix.O_PATH)
    try:
        made = Socket(_socket.AF_UNIX)
        getattr(made, action)(f"/proc/self/fd/{directory}/{name}")
        return made
    finally:
        posix.close(directory)


def connect(path: str) -> Socket:
    return _at(path, "connect")


def listen(path: str) -> Socket:
    if posix.access(path, posix.F_OK):
        posix.unlink(path)
    listener = _at(path, "bind")
    listener.listen(256)
    return listener


def accept(listener: Socket) -> Socket:
    return Socket(fileno=listener._accept()[0])  # type: ignore[attr-defined]  # noqa: SLF001 - what `socket` calls


def send(peer: Socket, message: bytes, descriptors: "tuple[int, ...] | list[int]" = ()) -> None:
    rights = [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, struct.pack(f"{len(descriptors)}i", *descriptors))]
    peer.sendmsg([_LENGTH.pack(len(message))], rights if descriptors else [], _socket.MSG_NOSIGNAL)
    if message:
        peer.sendall(message, _socket.MSG_NOSIGNAL)


def receive(peer: Socket) -> tuple[bytes, list[int]]:
    """Raises ConnectionError if the peer has gone."""
    head, rights, _, _ = peer.recvmsg(_LENGTH.size, _socket.CMSG_SPACE(4 * _MAX_DESCRIPTORS), _socket.MSG_CMSG_CLOEXEC)
    descriptors = [number for _, _, data in rights for (number,) in struct.iter_unpack("i", data)]
    try:
        if len(head) < _LENGTH.size or (left := _LENGTH.unpack(head)[0]) > MAX_BYTES:
            raise ConnectionResetError(0, "the other side has gone")
        parts = []
        while left:
            parts.append(part := peer.recv(min(left, 1 << 20)))
            if not part:
                raise ConnectionResetError(0, "the other side has gone")
            left -= len(part)
    except OSError:
        close(descriptors)
        raise
    return b"".join(parts), descriptors


def close(descriptors: list[int]) -> None:
    for descriptor in descriptors:
        posix.close(descriptor)
