"""Where Cedargate's files are."""

import json
import os
from dataclasses import dataclass
from typing import Literal

from authz.errors import ServiceError

INSTALLED_AT = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
PACKAGES = ("authz", "cedargate", "enforcement", "hooks", "policies")
SHIPPED_POLICIES = os.path.join(INSTALLED_AT, "policies")
PROJECT_LAYER = ".cedargate"

SYSTEM_PATH = "/usr/bin:/bin:/usr/local/bin:/opt/homebrew/bin:/run/current-system/sw/bin"
"""Where the programs that Cedargate runs are looked for. An agent may be able to write to a directory on the PATH."""


@dataclass(frozen=True)
class Places:
    home: str
    state: str
    user_layer: str
    system_layer: str = "/etc/cedargate"

    @classmethod
    def from_environment(cls) -> "Places":
        from platformdirs.unix import Unix

        unix = Unix("cedargate")
        return cls(os.path.abspath(os.path.expanduser("~")), unix.user_state_dir, unix.user_config_dir)

    @classmethod
    def remembered(cls, state: str) -> "Places":
        """The places that `init` saw.

        A hook starts the daemon with the host's environment, which may lack the XDG variables of the user's shell.
        """
        try:
            with open(os.path.join(state, "places.json"), encoding="utf-8") as file:
                saved = json.load(file)
            return cls(saved["home"], state, saved["user_layer"])
        except FileNotFoundError:
            here = cls.from_environment()
            return cls(here.home, state, here.user_layer)
        except (ValueError, KeyError, TypeError):
            raise ServiceError(f"`{state}/places.json` is damaged: run `cedargate init` again") from None

    def remember(self) -> None:
        from authz.autostart import private_directory
        from authz.files import replace_file

        private_directory(self.state)
        saved = {"version": 1, "home": self.home, "user_layer": self.user_layer}
        replace_file(os.path.join(self.state, "places.json"), json.dumps(saved))

    @property
    def worker_temps(self) -> str:
        """Beside the state, which no agent may enter."""
        return f"{self.state}-workers"

    def worker_files(self, worker: str) -> str:
        return os.path.join(self.state, "workers", worker)

    def task_files(self, task: str) -> str:
        return os.path.join(self.state, "tasks", task)

    def membership(self, kind: Literal["machine", "person"]) -> str:
        """The file that makes this account a member of a hub."""
        return os.path.join(self.state, "hub", kind, "member.json")

    @property
    def enrolled(self) -> bool:
        return os.path.lexists(self.membership("machine"))

    def key(self, name: str) -> str:
        return os.path.join(self.state, "keys", name)
