"""Where a call takes place."""

import os
import pwd
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache

from authz.access import UNKNOWN
from authz.analysis.catalog import Catalog


@dataclass(frozen=True, slots=True)
class Scene:
    cwd: str
    env: Mapping[str, str]
    """The variables whose values are known: HOME, and TMPDIR where it is set."""

    catalog: Catalog


@cache
def user_name() -> str:
    """The service runs as the agent's user."""
    try:
        return pwd.getpwuid(os.geteuid()).pw_name
    except KeyError:
        return UNKNOWN
