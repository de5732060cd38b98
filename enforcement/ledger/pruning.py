"""Keeping the ledger within its limits."""

import json
import os
from collections.abc import Collection

from authz.clock import DAY_US, now_us, trusted_us
from authz.v1.authz_pb2 import LedgerLimits
from enforcement.ledger.calls import OpenCall
from enforcement.ledger.roots import Roots
from enforcement.ledger.store import Store

_SHARE = 0.85
"""Pruning goes below the limit, so that it need not run again at once."""

_OLDEST = """
    DELETE FROM records WHERE n IN (SELECT n FROM records ORDER BY n LIMIT (SELECT count(*) / 16 + 1 FROM records))
"""
# What follows a recent record is recent too, whatever a wrong clock wrote in it.
_EXPIRED = """
    DELETE FROM records WHERE time_us < ?
    AND n < (SELECT coalesce(min(n), 1e18) FROM records WHERE time_us BETWEEN ? AND ?)
"""
_MIRRORED = "SELECT total(length(data)) FROM copies WHERE hash IN (SELECT hash FROM files)"
_UNUSED = """
    DELETE FROM copies WHERE hash IN (
        SELECT hash FROM copies EXCEPT SELECT hash FROM files EXCEPT SELECT value FROM json_each(?)
        EXCEPT SELECT before FROM touched WHERE NOT forgotten EXCEPT SELECT after FROM touched WHERE NOT forgotten
    )
"""


def prune(store: Store, limits: LedgerLimits, calls: Collection[OpenCall], roots: Roots) -> None:
    """Call this only while no copy has been taken that nothing names yet."""
    pairs = [(seen.before, seen.after) for call in calls for seen in call.seen.values()]
    pairs += [(state, None) for call in calls for state in call.before.values()]
    held = json.dumps([state.hash for pair in pairs for state in pair if state])
    oldest = trusted_us(store.state) - limits.days * DAY_US
    watched, recency = {call.root for call in calls if call.open_ended}, list(roots.live)
    stored = store.rows("SELECT root, used_us FROM roots ORDER BY used_us")
    idle = [(root, used) for root, used in stored if root not in recency]
    spare = [root for root in (*(root for root, _ in idle), *recency[:-1]) if root not in watched]
    with store.transaction() as connection:
        connection.execute(_EXPIRED, [oldest, oldest, now_us()])
        connection.execute("DELETE FROM turns WHERE time_us < ?", [oldest])
        for root, used in idle:
            if used < oldest or not os.path.isdir(root):
                _drop_root(store, root)
        connection.execute(_UNUSED, [held])
        target = limits.bytes * _SHARE if store.size() > limits.bytes else limits.bytes
        # Workspaces share half the room, for their copies can be taken again. Records cannot, and have the rest.
        while store.size() > target:
            mirrored = connection.execute(_MIRRORED).fetchone()[0]
            if mirrored > limits.bytes / 2 and spare:
                if roots.release(root := spare.pop(0)):
                    _drop_root(store, root)
            elif store.size() - mirrored < limits.bytes / 4 or not connection.execute(_OLDEST).rowcount:
                break
            connection.execute(_UNUSED, [held])
    store.flush()


def _drop_root(store: Store, root: str) -> None:
    store.rows("DELETE FROM files WHERE root = ?", [root])
    store.rows("DELETE FROM roots WHERE root = ?", [root])
