"""A record's body as JSON. orjson is several times quicker, but refuses a file name that is not UTF-8."""

import json
from typing import Any

import orjson

from authz.store.chain import Body


def encoded(body: Body) -> str:
    """Always ASCII."""
    try:
        return orjson.dumps(body).decode("ascii")
    except (TypeError, UnicodeDecodeError):
        return json.dumps(body, separators=(",", ":"))


def decoded(text: str) -> Any:  # noqa: ANN401 - whatever was stored
    """Raises as `json.loads` does."""
    try:
        return orjson.loads(text)
    except ValueError:
        return json.loads(text)
