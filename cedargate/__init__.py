"""One Cedar policy between every AI coding agent and the machine."""

import importlib

TYPE_CHECKING = False
if TYPE_CHECKING:
    from authz.client import Client, Decision, Rule
    from authz.errors import CedargateError
    from authz.verdict import Verdict
    from cedargate.guarding import RefusedError, guard

__all__ = ["CedargateError", "Client", "Decision", "RefusedError", "Rule", "Verdict", "guard"]

_HOMES = {"CedargateError": "authz.errors", "RefusedError": "cedargate.guarding", "guard": "cedargate.guarding"}


def __getattr__(name: str) -> object:
    """On first use, so that the command line does not pay for gRPC until it needs it."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES.get(name, "authz.client")), name)
