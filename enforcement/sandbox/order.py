"""Everything that it takes to start one confined command. A plain class: `dataclasses` is slow to import."""

import _signal  # type: ignore[import-not-found]
import marshal
import os

HIDDEN, READ_ONLY, WRITABLE = 1, 2, 3
"""As in the service's `Wall`."""

INSIDE = "/sys/firmware"
"""Where each sandbox keeps its ticket, its stand-ins for programs, and the door.

This directory always exists, no work needs it, and unlike /dev it is still there in a sandbox made inside this one.
"""

DOOR = f"{INSIDE}/door/door.sock"
WALLS = f"{INSIDE}/walls"
"""For when the door cannot be reached: each wall's path, its kind and whether it is a placeholder."""

FORWARDED = {getattr(_signal, f"SIG{name}") for name in ("HUP", "INT", "QUIT", "TERM", "USR1", "USR2", "ALRM", "WINCH")}
PROXY_PORT = 3128
ENTRY = os.path.join(os.path.dirname(os.path.abspath(__file__)), "cedargate_sandbox.py")

Wall = tuple[str, int]


class Order:
    argv: list[str]
    cwd: str
    environment: dict[str, str]

    refusal = ""
    """Why the command must not run."""

    unconfined = False
    workspace = ""
    ticket = ""

    walls: list[Wall]
    """Outer ones first."""

    placeholders: list[str]
    vacate: list[str]

    enclosure = ""
    """The socket of the keeper that this session's commands share."""

    hosts_agent = False
    """It is a whole host, whose hooks cannot start the daemon from inside."""

    nested = False
    """It starts inside a host's own sandbox, which then serves as its enclosure."""

    bubblewrap = ""
    own_network = False
    door = ""

    programs: dict[str, str]
    """The executables that get a stand-in, and their names."""

    holds_login = False
    """Then git, which runs whatever a repository tells it to, must not run here."""

    settings: tuple[str, str] | None = None
    """A git configuration file, and a directory with the copy of it that the command is to change instead."""

    reseal = 0
    """In place of a command: the process whose sandbox is to get the walls again."""

    umask = -1

    def __init__(self, **fields: object) -> None:
        self.argv, self.cwd, self.environment, self.programs = [], "/", {}, {}
        self.walls, self.placeholders, self.vacate = [], [], []
        self.__dict__.update(fields)

    def encoded(self) -> bytes:
        return marshal.dumps(self.__dict__)

    @classmethod
    def decoded(cls, data: bytes) -> "Order":
        return cls(**marshal.loads(data))  # noqa: S302 - it comes from the daemon


def kind_at(walls: dict[str, int], path: str) -> int:
    while path not in walls:
        path = path.rpartition("/")[0] or "/"
    return walls[path]


def is_inside() -> bool:
    """Whether this process is in a sandbox already. Nobody can make this file outside one."""
    return os.path.exists(f"{INSIDE}/ticket")


def quoted(word: str) -> str:
    return "'" + word.replace("'", "'\\''") + "'"
