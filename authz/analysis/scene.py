"""Where a call takes place."""

from collections.abc import Mapping
from dataclasses import dataclass

from authz.analysis.catalog import Catalog


@dataclass(frozen=True, slots=True)
class Scene:
    cwd: str
    env: Mapping[str, str]
    """The variables whose values are known: HOME, and TMPDIR where it is set."""

    catalog: Catalog
