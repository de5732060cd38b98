"""Leases and locks as one agent meets them: as groups that files are in."""

from collections import defaultdict
from functools import lru_cache
from typing import NamedTuple

from authz.policy import globs
from authz.policy.rules import Uid

LEASED: Uid = "Zone", "leased"
DELETABLE: Uid = "Zone", "deletable"
LOCKED: Uid = "Zone", "locked"


class Claim(NamedTuple):
    globs: tuple[str, ...]
    groups: frozenset[Uid]
    excepted: tuple[str, ...] = ()


class Claims:
    def __init__(self, claims: tuple[Claim, ...], root: str) -> None:
        """With a `root`, the agent's own leases hold in that worktree alone. Others' hold in all."""
        self.root = root
        self._by_glob: defaultdict[str, list[Claim]] = defaultdict(list)
        for claim in claims:
            for glob in claim.globs:
                self._by_glob[glob].append(claim)
        named = {glob for claim in claims for glob in (*claim.globs, *claim.excepted)}
        self._globs = globs.GlobSet(pattern for glob in named for pattern in globs.parse(glob))
        leased = (globs.parse(glob) for claim in claims if LEASED in claim.groups for glob in claim.globs)
        self.directories = {name for patterns in leased for pattern in patterns if (name := _directory(pattern))}
        """Those that are leased whole, below the root."""

    def groups(self, path: str, root: str, *, directory: bool) -> list[Uid]:
        matched = self._globs.match(path, [root], root, directory=directory)
        return [
            group
            for glob in matched
            for claim in self._by_glob.get(glob, ())
            if matched.isdisjoint(claim.excepted) and (self.root in {"", root} or LOCKED in claim.groups)
            for group in claim.groups
        ]


def _directory(pattern: globs.Pattern) -> str:
    name = pattern.text.removesuffix("/**").removesuffix("/")
    return name.strip("/") if name != pattern.text and set(name).isdisjoint("*?[\\") else ""


interned = lru_cache(maxsize=64)(Claims)
"""The same object for the same claims, so that what was worked out under them is kept."""
