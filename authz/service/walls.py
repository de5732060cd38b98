"""The fewest walls that hold a command's processes to their rights.

1. Gather every path at which the rights can change: the index's borders, and the places that globs and zones name.
2. Carry a link's restriction to where it leads.
3. Open the directories that a grant needs, and wall in the other entries of each one by one.
4. Reserve the protected paths that could otherwise be created.
5. Drop each wall that says the same as the one around it.
"""

import glob
import os
import re
from collections.abc import Hashable, Iterable, Iterator
from functools import lru_cache

from authz.facts import git
from authz.facts.borders import CLOSED, Border, Borders, holding
from authz.facts.glance import Glance
from authz.nesting import within
from authz.policy.compile import Policy
from authz.policy.globs import Base
from authz.service.programs import candidates, known
from authz.service.rights import Kind, Rights
from authz.v1.authz_pb2 import Wall
from authz.verdict import Verdict

KEPT_PLANS = 64

_WILDCARD = re.compile(r"[*?\[\\]")

_borders = lru_cache(maxsize=16)(Borders)
_kept: dict[Hashable, "Walls"] = {}


@lru_cache(maxsize=32)
def _named(policy: Policy, home: str) -> tuple[set[str], set[str], set[str]]:
    """What the globs spell out: paths below a workspace, absolute paths, and absolute patterns of a fixed depth."""
    relative, absolute, wild = set(), set(), set()
    for pattern in policy.patterns:
        text = pattern.text.removesuffix("/**").strip("/")
        if pattern.base in {Base.WORKSPACE, Base.ANYWHERE}:
            text = text.removeprefix("**/")
            relative |= set() if _WILDCARD.search(text) else {text}
        elif not _is_kernels(f"/{text}") or pattern.base is Base.HOME:
            base = home if pattern.base is Base.HOME else ""
            if _WILDCARD.search(text):
                wild.add(f"{glob.escape(base)}/{text}")
            else:
                absolute.add(f"{base}/{text}")
    return relative, absolute, wild


def _is_kernels(path: str) -> bool:
    """The sandbox has its own of these."""
    return f"{path}/".startswith(("/dev/", "/proc/", "/sys/")) and not within(path, "/dev/shm")  # noqa: S108


def walls_for(rights: Rights) -> "Walls":
    """Working them out takes longer than starting the command, so they are kept until the disk says otherwise."""
    borders, key = _borders(rights.ground).current(), rights.identity
    walls = _kept.get(key)
    if walls is None or walls.borders != borders or not walls.suit(rights.made) or not walls.disk.holds():
        if len(_kept) >= KEPT_PLANS:
            _kept.clear()
        walls = _kept[key] = Walls(rights, borders)
    return walls


class Walls:
    def __init__(self, rights: Rights, borders: dict[Border, set[str]]) -> None:
        self._rights, self._ground = rights, rights.ground
        self.borders, self.disk = borders, Glance()
        self._kinds: dict[str, Kind] = {}
        self._missing: set[str] = set()
        self._links: list[str] = []
        self._expected, self._asked = rights.made, set[str]()
        self._caches = set(self._find_caches())
        absent = self._gather()
        self._follow_links()
        self._open()
        self._reserve(absent)
        self.needed = self._needed()
        self.programs = dict(self._find_programs())

    def suit(self, made: set[str]) -> bool:
        """Whether they would be the same for a command that makes these paths."""
        return self._asked.isdisjoint(made ^ self._expected)

    def _made(self, path: str) -> bool:
        self._asked.add(path)
        return path in self._expected

    def _needed(self) -> list[Wall]:
        """Step 5."""
        return [
            Wall(path=os.fsencode(path), kind=kind.value, missing=path in self._missing)
            for path, kind in sorted(self._kinds.items())
            if path == "/" or kind is not self._around(path) or (path in self._missing and kind is Kind.WRITABLE)
        ]

    def at(self, path: str) -> Kind:
        while path not in self._kinds:
            path = path.rpartition("/")[0] or "/"
        return self._kinds[path]

    def _around(self, path: str) -> Kind:
        return self.at(path.rpartition("/")[0] or "/")

    def _add(self, path: str) -> bool:
        """Returns whether there is anything at the path."""
        mode = self.disk.type(path)
        if mode and path not in self._kinds and not _is_kernels(path):
            self._kinds[path] = self._rights.kind(path, directory=self.disk.is_directory(path))
            if self.disk.is_link(path):
                self._links.append(path)
        return bool(mode)

    def _gather(self) -> list[str]:
        """Step 1. Returns the named paths at which there is nothing."""
        ground, rights, project = self._ground, self._rights, self._ground.site.project
        for border, paths in self.borders.items():
            if border is CLOSED:
                self._kinds |= dict.fromkeys(paths, Kind.HIDDEN)
            elif rights.differ(*border):
                for path in paths:
                    self._add(path)
        relative, absolute, wild = _named(ground.policy, ground.home)
        named = {"/", *known().system, *ground.landmarks, *rights.singled_out, *absolute}
        named |= {path for pattern in wild for path in self.disk.matches(pattern)}
        named |= {f"{root}/{name}" for root in rights.working for name in relative}
        if repository := rights.repository:
            named |= {repository, *(repository + name[4:] for name in relative if name.startswith(".git/"))}
            named |= self.disk.matches(f"{glob.escape(repository)}/worktrees/*/*")
        self._links += [link for _, link in ground.aliases if within(link, ground.home) and not within(link, project)]
        absent = []
        for path in named:
            parent, name = os.path.split(path)
            real = os.path.join(self.disk.real(parent), name)
            if real != path and self.disk.type(real):
                self._links.append(path)
            elif not self._add(real) and real == path:
                absent.append(path)
            if real != path:
                self._add(next(above for above in git.ancestors(path) if self.disk.is_link(above)))
        return absent

    def _follow_links(self) -> None:
        """Step 2. A link that is protected stays in place too, but hiding it would hide nothing."""
        rights = self._rights
        while self._links:
            link = self._links.pop()
            target = self.disk.real(link)
            if self._kinds.get(link) is Kind.HIDDEN:
                self._kinds[link] = Kind.READ_ONLY
            if self._add(target) and target in self._kinds:
                directory = self.disk.is_directory(target)
                # Only what a rule says of the link's name counts, not the zone where the link lies.
                globs = {group for group in holding(self._ground, link, directory=directory) if group[0] == "Glob"}
                named = holding(self._ground, target, directory=directory) | globs
                self._kinds[target] = min(self._kinds[target], rights.kind(target, directory=directory, groups=named))

    def _open(self) -> None:
        """Step 3."""
        for path in self._rights.entries:
            directory = self.disk.is_directory(path)
            if not _is_kernels(path) and self._rights.kind(path, directory=directory) is Kind.WRITABLE:
                parent = next(above for above in git.ancestors(os.path.dirname(path)) if self.disk.type(above))
                if self.at(parent) is not Kind.WRITABLE:
                    self._spell_out(parent, Kind.WRITABLE)
        # A hidden directory is replaced as a whole, so one that holds something visible cannot be.
        for path in [path for path, kind in self._kinds.items() if kind is not Kind.HIDDEN and path != "/"]:
            for above in reversed(list(git.ancestors(os.path.dirname(path)))):
                if self.at(above) is Kind.HIDDEN:
                    self._spell_out(above, Kind.READ_ONLY)

    def _spell_out(self, directory: str, kind: Kind) -> None:
        hidden = self.at(directory) is Kind.HIDDEN and self._rights.kind(directory, directory=True) is not Kind.HIDDEN
        self._kinds[directory] = kind
        for name in self.disk.names(directory):
            path = os.path.join(directory, name)
            fresh = path not in self._kinds
            if self._add(path) and path in self._kinds:
                if self.disk.is_link(path):
                    self._kinds[path] = max(self._kinds[path], Kind.READ_ONLY)
                elif hidden and fresh:
                    # It was hidden for a link that leads here, which the entry's own name does not show.
                    self._kinds[path] = Kind.HIDDEN

    def _reserve(self, absent: Iterable[str]) -> None:
        """Step 4. The placeholder goes on the first name that is missing, unless the command makes that itself."""
        rights, made = self._rights, self._made
        for path in self._caches | rights.own | set(filter(self._has_no_link, rights.leased)):
            if not self.disk.type(path) and rights.kind(path, directory=True) is Kind.WRITABLE:
                self._kinds[path] = Kind.WRITABLE
                self._missing.add(path)
        for path in (f"{root}/{name}" for root in rights.working for name in known().closed):
            if self.disk.is_directory(path) and self.at(path) is Kind.WRITABLE and not made(path):
                self._spell_out(path, Kind.READ_ONLY)
        for path in sorted(absent):
            if self._around(path) is not Kind.WRITABLE or path in self._missing or made(path):
                continue
            missing = [above for above in git.ancestors(path) if not self.disk.type(above)]
            first = next((above for above in reversed(missing) if above not in self._missing and not made(above)), path)
            if self.disk.is_directory(os.path.dirname(missing[-1])) and self._worth_reserving(path, missing[-1]):
                self._kinds[first] = Kind.READ_ONLY
                self._missing.add(first)

    def _has_no_link(self, path: str) -> bool:
        return self.disk.real(path) == path

    def _worth_reserving(self, path: str, first_missing: str) -> bool:
        """A placeholder that `ls` and `*` show would upset builds, so it takes an owner's deny or an owner's word."""
        rights, ground = self._rights, self._ground
        # `git init` is ordinary work, and an empty `.git` would mislead whatever looks for the repository.
        if first_missing.endswith("/.git"):
            return False
        kind = rights.kind(path, directory=True)
        if kind is Kind.WRITABLE or rights.may_make_directory(path):
            return False
        # A token that its tool would keep in a cache: making one gives nothing away, and a placeholder stops the tool.
        if kind is Kind.HIDDEN and any(within(path, cache) for cache in self._caches):
            return False
        if "/." in "/" + ground.shown(first_missing) or path in ground.landmarks:
            return True
        verdict, layers = rights.rules_against(path)
        return ground.shown(path) in ground.policy.settings.reserved or (
            verdict is Verdict.DENY and "builtin" not in layers
        )

    def _find_caches(self) -> Iterator[str]:
        environment = self._rights.ticket.environment
        for program, caches in known().caches.items():
            if any(map(self.disk.runs, candidates(program, environment["PATH"]))):
                yield from (self.disk.real(cache.replace("~", self._ground.home, 1)) for cache in caches)

    def _find_programs(self) -> Iterator[tuple[str, str]]:
        """An executable is trusted if no agent can have put it there, and it does not serve as several programs."""
        ticket, roots = self._rights.ticket, self._ground.site.roots
        names = ["git", *(name for login in known().logins.values() for name in login.programs)]
        for name in () if ticket.only_looks else names:
            for path in filter(self.disk.runs, candidates(name, ticket.environment["PATH"])):
                real = self.disk.real(path)
                fixed = all(self.at(place) is Kind.READ_ONLY for place in (real, self.disk.real(os.path.dirname(path))))
                if fixed and os.path.basename(real) == name and not any(within(real, root) for root in roots):
                    yield real, name
