"""Checks over streams that stay open, which spares each the setting up of an RPC."""

from collections.abc import Iterator
from contextlib import suppress
from queue import SimpleQueue

from authz.connection import Connection
from authz.v1 import authz_pb2 as pb

_Stream = tuple[SimpleQueue[pb.CheckStreamRequest | None], Iterator[pb.CheckStreamResponse]]


class CheckStreams:
    """One stream for each check under way. There is no deadline: that is the caller's to keep."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._idle: list[_Stream] = []

    def check(self, call: pb.Call) -> pb.Decision:
        """Raises as `Connection.call` does. A stream that failed is not used again."""
        try:
            requests, answers = self._idle.pop()
        except IndexError:
            requests = SimpleQueue()
            answers = self._connection.stream("CheckStream", iter(requests.get, None))
        requests.put(pb.CheckStreamRequest(call=call))
        try:
            decision = next(answers).decision
        except BaseException:
            requests.put(None)
            raise
        self._idle.append((requests, answers))
        return decision

    def close(self) -> None:
        with suppress(IndexError):
            while True:
                self._idle.pop()[0].put(None)
