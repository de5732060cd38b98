"""What a tree holds, as one example of each kind of entry that a policy can tell apart."""

import os
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

from authz.facts.ground import Ground
from authz.files import Stamp, settled, stamp
from authz.policy.rules import Uid

KEPT_DIRECTORIES = 100_000

Kind = tuple[frozenset[Uid], bool]
"""An entry's groups, and whether it is a directory."""


class TooLargeError(Exception):
    """The call's time ran out."""


class _Listing(NamedTuple):
    taken: Stamp
    kinds: dict[Kind, str]
    directories: list[str]


def kinds(
    ground: Ground, source: str, place: str, select: Callable[[str], bool] | None, deadline: float
) -> Iterator[tuple[Kind, str]]:
    """The entries below `source`, judged as though they lay below `place`. Links are not followed.

    Raises:
        TooLargeError: `deadline` passed.

    """
    source, place = source.rstrip("/"), place.rstrip("/")
    seen: set[Kind] = set()
    pending = [""]
    while pending:
        if time.monotonic() > deadline:
            raise TooLargeError
        below = pending.pop()
        listing = _listing(ground, source, place, below, select)
        pending += listing.directories
        for kind in [kind for kind in listing.kinds if kind not in seen]:
            seen.add(kind)
            yield kind, listing.kinds[kind]


def entries(directory: str) -> list[tuple[str, bool]]:
    """Each name, and whether it is a directory. What the user cannot list, the agent cannot either."""
    try:
        with os.scandir(directory) as found:
            return [(entry.name, entry.is_dir(follow_symlinks=False)) for entry in found]
    except OSError:
        return []


def _listing(ground: Ground, source: str, place: str, below: str, select: Callable[[str], bool] | None) -> _Listing:
    directory, key = f"{source}/{below}", (f"{source}/{below}", f"{place}/{below}")
    listing = _Listing(None, {}, [])
    try:
        taken = stamp(directory)
        kept = ground.trees.get(key)
        if select is None and isinstance(kept, _Listing) and kept.taken == taken:
            return kept._replace(directories=[f"{below}{name}/" for name in kept.directories])
        lasting = select is None and settled(taken)
    except OSError:
        return listing
    for name, is_directory in entries(directory):
        if is_directory:
            listing.directories.append(name)
        if select is None or select(f"{below}{name}/" if is_directory else below + name):
            path = f"{place}/{below}{name}"
            listing.kinds.setdefault((ground.groups(path, directory=is_directory), is_directory), path)
    if lasting:
        if len(ground.trees) >= KEPT_DIRECTORIES:
            ground.trees.clear()
        ground.trees[key] = listing._replace(taken=taken)
    return listing._replace(directories=[f"{below}{name}/" for name in listing.directories])
