"""Keeping the ledger within its limits, and free of what may not be read."""

import json
import os
from collections.abc import Collection, Iterable

from authz.v1.authz_pb2 import LedgerLimits
from enforcement.ledger.calls import OpenCall
from enforcement.ledger.store import Store, now_us

_DAY_US = 86_400_000_000
_SHARE = 0.85
"""Pruning goes below the limit, so that it need not run again at once."""

_OLDEST = """
    DELETE FROM records WHERE n IN (SELECT n FROM records ORDER BY n LIMIT (SELECT count(*) / 16 + 1 FROM records))
"""
_UNUSED = """
    DELETE FROM copies WHERE hash IN (
        SELECT hash FROM copies EXCEPT SELECT hash FROM files EXCEPT SELECT value FROM json_each(?)
        EXCEPT SELECT before FROM touched WHERE NOT forgotten EXCEPT SELECT after FROM touched WHERE NOT forgotten
    )
"""


def prune(store: Store, limits: LedgerLimits, calls: Collection[OpenCall], live: Collection[str]) -> None:
    """Call this only while no copy has been taken that nothing names yet. `live` are the roots that are in use."""
    pairs = [(seen.before, seen.after) for call in calls for seen in call.seen.values()]
    pairs += [(state, None) for call in calls for state in call.before.values()]
    held = json.dumps([state.hash for pair in pairs for state in pair if state])
    oldest = now_us() - limits.days * _DAY_US
    idle = [
        (root, used)
        for root, used in store.rows("SELECT root, used_us FROM roots ORDER BY used_us")
        if root not in live
    ]
    with store.transaction() as connection:
        connection.execute("DELETE FROM records WHERE time_us < ?", [oldest])
        connection.execute("DELETE FROM turns WHERE time_us < ?", [oldest])
        for root, used in idle:
            if used < oldest or not os.path.isdir(root):
                _drop_root(store, root)
        connection.execute(_UNUSED, [held])
        target = limits.bytes * _SHARE if store.size() > limits.bytes else limits.bytes
        # An idle workspace's copies can be taken again. Records cannot, so they go last, the oldest first.
        while store.size() > target:
            if idle:
                _drop_root(store, idle.pop(0)[0])
            elif not connection.execute(_OLDEST).rowcount:
                break
            connection.execute(_UNUSED, [held])
    store.flush()


def _drop_root(store: Store, root: str) -> None:
    store.rows("DELETE FROM files WHERE root = ?", [root])
    store.rows("DELETE FROM roots WHERE root = ?", [root])


def recorded_paths(store: Store, project: str) -> list[str]:
    """Those with a copy in some record of the project."""
    query = """
        SELECT DISTINCT path FROM touched JOIN records ON record = n
        WHERE workspace = ? AND NOT forgotten AND (before > '' OR after > '')
    """
    return [os.fsdecode(path) for (path,) in store.rows(query, [project])]


def forget(store: Store, paths: Iterable[str]) -> None:
    """Let go of every recorded version of these paths."""
    with store.transaction() as connection:
        for path in paths:
            connection.execute("UPDATE touched SET forgotten = 1 WHERE path = ?", [os.fsencode(path)])
