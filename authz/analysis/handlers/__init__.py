"""Code for the programs that an entry alone cannot describe, by the name of their entry."""

from collections.abc import Callable, Sequence

from authz.analysis.arguments import Arguments
from authz.analysis.call import Call
from authz.analysis.handlers import searching

OWN_SYNTAX: dict[str, Callable[[Call], None]] = {}
RESPELL: dict[str, Callable[[Sequence[str]], Sequence[str]]] = {}
AFTER_ENTRY: dict[str, Callable[[Call, Arguments], None]] = {"grep": searching.grep}
