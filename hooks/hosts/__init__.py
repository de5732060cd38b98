"""One module for each host, named as the host is. Each defines `ADAPTER`."""

import importlib
import pkgutil
from functools import cache

from authz.errors import InputError
from hooks.adapter import Adapter

NAMES = tuple(module.name for module in pkgutil.iter_modules(__path__) if not module.name.startswith("_"))


@cache
def adapter(name: str) -> Adapter:
    if name not in NAMES:
        raise InputError(f"there is no host `{name}`: choose from {', '.join(NAMES)}")
    found: Adapter = importlib.import_module(f"{__name__}.{name}").ADAPTER
    return found
