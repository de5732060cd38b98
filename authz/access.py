"""Accesses: what a tool call would do, stated as facts. Which of them are allowed is Cedar's business."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum

UNKNOWN = "\0"
"""Stands for a stretch of a path or word that cannot be known. No real path holds it."""


class Action(StrEnum):
    READ = "read"
    WRITE = "write"
    DELETE = "delete"
    EXEC = "exec"
    NETWORK = "network"
    DISPATCH = "dispatch"
    USE = "use"


class Effect(StrEnum):
    """What a command does, however it is spelled. `policies/schema.cedarschema` describes each."""

    PRIVILEGE = "privilege"
    LOSE_WORK = "lose-work"
    PUSH = "push"
    FORCE_PUSH = "force-push"
    MERGE_REQUEST = "merge-request"
    PUBLISH = "publish"
    DESTROY_CLOUD = "destroy-cloud"
    DESTROY_DATA = "destroy-data"
    FORMAT_DISK = "format-disk"
    PRINT_CREDENTIAL = "print-credential"
    RUN_DOWNLOAD = "run-download"
    PRIVILEGED_CONTAINER = "privileged-container"
    UNDETERMINED = "undetermined"
    UNANALYSED = "unanalysed"
    GOVERN = "govern"
    REQUEST = "request"
    INSTALL_HOOKS = "install-hooks"
    SKIP_HOOKS = "skip-hooks"


@dataclass(frozen=True, slots=True)
class File:
    """A path as the call spells it. The service resolves it and walks its tree."""

    path: str
    """Absolute, with `..` and links left in. It starts with `UNKNOWN` when not even its place is known."""

    follow: bool = True
    """Whether a link at the end of the path is followed. `rm` and `mv` act on the link itself."""

    directory: bool = False
    """Whether the call makes it a directory. One that exists is recognised without this."""

    contents: str | None = None
    """A directory whose entries are accessed too, as though they lay below `path`.

    It is `path` itself for `rm -r`, and the source for the destination of `cp -r`.
    """

    select: Callable[[str], bool] | None = None
    """Narrows `contents` to the entries whose relative path it accepts; a directory's ends in `/`."""


@dataclass(frozen=True, slots=True)
class Command:
    program: str
    """The bare name, or empty when it cannot be known."""

    subcommand: str = ""
    flags: frozenset[str] = frozenset()
    operands: tuple[str, ...] = ()
    effects: frozenset[Effect] = frozenset()

    script: str | None = None
    """The absolute path of the file that runs, for `./build.sh` and `python tool.py` alike."""


@dataclass(frozen=True, slots=True)
class Endpoint:
    host: str
    """In lower case, or empty when it cannot be known."""

    scheme: str = ""
    port: int = 0


@dataclass(frozen=True, slots=True)
class Tool:
    name: str
    server: str = ""
    known: bool = True


@dataclass(frozen=True, slots=True)
class Credential:
    name: str


@dataclass(frozen=True, slots=True)
class Role:
    name: str


Resource = File | Command | Endpoint | Tool | Credential | Role


@dataclass(frozen=True, slots=True)
class Access:
    action: Action
    resource: Resource

    part: str = ""
    """The simple command that makes this access, as written, so that a refusal can quote it."""

    note: str = ""
    """What the analysis has to add to a refusal, such as the limit that was passed."""
