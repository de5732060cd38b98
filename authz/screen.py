"""The client's side of ScreenPaths."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

from authz.connection import Connection
from authz.v1 import authz_pb2 as pb

_PATHS_PER_CALL = 2000


@dataclass(frozen=True)
class Screen:
    connection: Connection
    token: str

    def refused(self, action: str, paths: Sequence[str], *, after_decision: str = "") -> dict[str, pb.AccessResult]:
        """Those of the absolute paths that are not allowed, or that an observing rule would stop."""
        found: dict[str, pb.AccessResult] = {}
        for start in range(0, len(paths), _PATHS_PER_CALL):
            part = paths[start : start + _PATHS_PER_CALL]
            request = pb.ScreenPathsRequest(
                token=self.token, action=action, paths=map(os.fsencode, part), after_decision=after_decision
            )
            found |= {part[result.operation]: result for result in self.connection.call("ScreenPaths", request).refused}
        return found
