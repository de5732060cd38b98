"""The kinds of value that commands take."""

import hashlib
import json
from typing import Annotated

from pydantic import AfterValidator, Field, StringConstraints

from authz.redact import redact


def _below(path: str) -> str:
    if {"", ".", ".."} & set(path.removesuffix("/").split("/")):
        raise ValueError(f"`{path}` is not a plain path below the workspace")
    return path.removesuffix("/")


Seconds = Annotated[int, Field(gt=0, le=366 * 86400)]
Name = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=300, pattern=r"^[^\x00-\x1f]*$")
]
Path = Annotated[Name, AfterValidator(_below)]
Prose = Annotated[str, StringConstraints(strip_whitespace=True, max_length=4000), AfterValidator(redact)]
Said = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=4000), AfterValidator(redact)]


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()
