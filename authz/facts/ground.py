"""The zones and globs that a path is in, for one workspace under one policy."""

import os
import site
import sys
import sysconfig
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import NamedTuple

from authz.facts import git, paths
from authz.facts.claims import Claims
from authz.nesting import within
from authz.places import INSTALLED_AT, PACKAGES, Places
from authz.policy.compile import Policy
from authz.policy.rules import Uid

TEMP_DIRECTORIES = ("/tmp", "/var/tmp", "/dev/shm")  # noqa: S108 - named, not used

OUTSIDE: Uid = "Zone", "outside"
_WORKSPACE: Uid = "Zone", "workspace"
_TEMP: Uid = "Zone", "temp"
_OWN_TEMP: Uid = "Zone", "own-temp"


class Site(NamedTuple):
    """Where a session works."""

    project: str
    roots: tuple[str, ...]
    started_in: str
    temp_dir: str
    settings_paths: tuple[str, ...]
    worker: str = ""
    claims: Claims | None = None

    def root_of(self, directory: str) -> str:
        return max((root for root in self.roots if within(directory, root)), key=len, default=self.project)


class Place(NamedTuple):
    zone: Uid = OUTSIDE
    roots: tuple[str, ...] = ()
    guarded: frozenset[Uid] = frozenset()


@cache
def installed_code() -> tuple[str, ...]:
    """Whatever the hook or the daemon would run."""
    environment = [sys.prefix] if sys.prefix != sys.base_prefix else site.getsitepackages()
    ours = [os.path.join(INSTALLED_AT, package) for package in PACKAGES]
    return *ours, *environment, sys.executable, sysconfig.get_path("stdlib")


def _and_real(*names: str) -> Iterator[str]:
    for name in names:
        yield from paths.spellings(name, "/")


class Ground:
    def __init__(self, places: Places, policy: Policy, where: Site, aliases: tuple[tuple[str, str], ...]) -> None:
        self.policy, self.site, self.home = policy, where, os.path.realpath(places.home)
        self.places = places
        self.trees: dict[tuple[str, str], object] = {}
        self.aliases = aliases
        self._roots = set(where.roots)
        self._temps = set(_and_real(*TEMP_DIRECTORIES))
        if where.temp_dir and not within(self.home, own := os.path.realpath(where.temp_dir)):
            self._temps.add(own)
        loaded = [f"{layer.directory}/{name}" for layer in policy.files for name, _ in layer.texts]
        setup = _and_real(
            *(layer.directory for layer in policy.files), *loaded, *installed_code(), *where.settings_paths
        )
        self._guarded = dict.fromkeys(setup, ("Zone", "cedargate-setup"))
        self._guarded |= dict.fromkeys(_and_real(places.state), ("Zone", "cedargate-state"))
        self._guarded |= dict.fromkeys(_and_real(places.worker_temps), ("Zone", "others-temp"))
        self._own = set(_and_real(f"{places.worker_temps}/{where.worker}") if where.worker else ())
        working = [where.project, *(root for root in where.roots if within(where.started_in, root))]
        self._above: dict[str, set[Uid]] = {}
        for zone, directories in (("workspace-root", working), ("home-root", [self.home])):
            for above in (path for directory in directories for path in git.ancestors(directory)):
                self._above.setdefault(above, set()).add(("Zone", zone))
        self._marked, self._targets = self.landmarks, tuple(target for target, _ in aliases)
        self._shortened = [(sign, f"{top}/") for sign, top in (("", where.project), ("~/", self.home)) if top != "/"]
        self._directory = lru_cache(maxsize=4096)(self._descend)

    def groups(self, path: str, *, directory: bool) -> frozenset[Uid]:
        """The zones and globs of a normalised absolute path."""
        place, found = self._descend(path) if path in self._marked else self._directory(path.rpartition("/")[0])
        if matched := self.policy.globs.match(path, place.roots, self.home, directory=directory):
            found = found.union([("Glob", glob) for glob in matched])
        if (claims := self.site.claims) and place.roots:
            found = found.union(claims.groups(path, place.roots[-1], directory=directory))
        return found.union(self._above[path]) if path in self._above else found

    @property
    def landmarks(self) -> set[str]:
        """The paths at which a zone begins."""
        return {*self._roots, *self._temps, *self._guarded, *self._own, self.home}

    def linked_from(self, path: str) -> list[str]:
        """The names that well-known links give to a real path."""
        if not path.startswith(self._targets):
            return []
        return [link + path[len(target) :] for target, link in self.aliases if within(path, target)]

    def shown(self, path: str) -> str:
        """As a person in the project would write it."""
        for prefix, directory in self._shortened:
            if (path + "/").startswith(directory):
                return prefix + path[len(directory) :] or "."
        return path

    def unshown(self, shown: str) -> str:
        return self.home + shown[1:] if shown.startswith("~/") else os.path.join(self.site.project, shown)

    def _descend(self, directory: str) -> tuple[Place, frozenset[Uid]]:
        place = Place()
        for path in reversed(list(git.ancestors(directory or "/"))):
            place = self._step(place, path)
        return place, place.guarded | {place.zone}

    def _step(self, parent: Place, path: str) -> Place:
        """The innermost of workspace, temp and home decides the zone, but nothing inside a workspace leaves it."""
        if path in self._own:
            return Place(_TEMP, (), frozenset([_OWN_TEMP]))
        if path in self._guarded:
            parent = parent._replace(guarded=parent.guarded | {self._guarded[path]})
        if path in self._roots:
            return parent._replace(zone=_WORKSPACE, roots=(*parent.roots, path))
        if not parent.roots and (path in self._temps or path == self.home):
            return parent._replace(zone=OUTSIDE if path == self.home else _TEMP)
        return parent


_ground = lru_cache(maxsize=32)(Ground)


@lru_cache(maxsize=32)
def _named_places(policy: Policy, home: str) -> frozenset[str]:
    return paths.named_places(policy.patterns, os.path.realpath(home))


def survey(places: Places, policy: Policy, where: Site) -> Ground:
    """The ground as it is now. The same object comes back while nothing that it depends on has changed."""
    if policy.settings.roots:
        where = where._replace(roots=(*where.roots, *map(os.path.realpath, policy.settings.roots)))
    aliases = paths.aliases(_named_places(policy, places.home), where.project)
    return _ground(places, policy, where, aliases)
