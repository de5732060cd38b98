"""Turns a tool call into the accesses that it would make. It reports facts; what is allowed is Cedar's business.

Every function may be called from any thread. docs/commands.md says what is and is not understood.
"""

from authz.analysis.calls import code, mentions, patch, search, shell, url
from authz.analysis.catalog import Catalog
from authz.analysis.entry import ProgramEntry
from authz.analysis.outline import outline
from authz.analysis.rewriting import rewrite
from authz.analysis.scene import Scene

__all__ = [
    "Catalog",
    "ProgramEntry",
    "Scene",
    "code",
    "mentions",
    "outline",
    "patch",
    "rewrite",
    "search",
    "shell",
    "url",
]
