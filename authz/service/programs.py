"""What `policies/sandbox.toml` says of programs, and where they are on this machine."""

import glob
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from typing import Literal

from authz.loading import shipped
from authz.policy.documents import Document, read_toml

# Git keeps the programs that it talks to remotes with beside its own, off the PATH.
_GIT_PROGRAMS = ("../lib/git-core", "../libexec/git-core")


class Login(Document):
    programs: tuple[str, ...] = ()
    reads: tuple[str, ...] = ()
    writes: tuple[str, ...] = ()
    inherited: str = ""
    passed: str = ""
    arguments: str = "(?s).*"
    direct_network: bool = False

    reads_repository: bool = False
    """It obeys the configuration in `$GIT_DIR`, so it gets its login only where an agent cannot write that."""


class Known(Document):
    version: Literal[1]
    lookers: frozenset[str]
    exact: frozenset[str]
    in_place: frozenset[str]
    closed: tuple[str, ...]
    system: tuple[str, ...]
    sockets: tuple[str, ...]
    inherited: str
    passed: str
    caches: dict[str, tuple[str, ...]]
    logins: dict[str, Login]
    hosts: dict[str, Login]

    def kept(self, environment: Mapping[str, str]) -> dict[str, str]:
        """The part of a host's environment that a ticket carries, less the tokens: a step passes those itself."""
        names = "|".join([self.inherited, *self.sockets, *(login.inherited for login in self.logins.values())])
        return matching(environment, f"(?!.*(?:TOKEN|SECRET))(?:{names})")

    def login_of(self, program: str) -> str:
        return next((name for name, login in self.logins.items() if program in login.programs), "")


@cache
def known() -> Known:
    return read_toml(Known, shipped("sandbox.toml"), "sandbox.toml")


def matching(environment: Mapping[str, str], names: str) -> dict[str, str]:
    pattern = re.compile(names)
    return {name: value for name, value in environment.items() if name and pattern.fullmatch(name)}


def expanded(paths: Iterable[str], home: str, environment: Mapping[str, str]) -> Iterator[str]:
    """Real paths. A variable stands for the path in its value, as in `unix:///run/x.sock` or `/tmp/x,1,0`."""
    for path in paths:
        if path.startswith("$"):
            found = re.match(r"(?:unix:(?://|path=)?)?(/[^,;]+)", environment.get(path[1:], ""))
            yield from [os.path.realpath(found[1])] if found else []
        elif "*" in path:
            yield from map(os.path.realpath, glob.glob(path.replace("~", glob.escape(home), 1)))
        else:
            yield os.path.realpath(path.replace("~", home, 1))


def candidates(name: str, search_path: str) -> list[str]:
    """Where a program of this name would be looked for."""
    below = _GIT_PROGRAMS if name.startswith("git-") else ("",)
    folders = [folder for folder in dict.fromkeys(search_path.split(":")) if folder.startswith("/")]
    return [os.path.normpath(os.path.join(folder, part, name)) for folder in folders for part in below]
