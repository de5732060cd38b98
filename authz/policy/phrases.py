"""Writing Cedar. Whatever the text that goes in, it comes out as a literal."""

import re
from collections.abc import Iterable


def quote(text: str) -> str:
    spelled = (c if c.isprintable() else rf"\u{{{ord(c):x}}}" for c in re.sub(r'["\\]', r"\\\g<0>", text))
    return f'"{"".join(spelled)}"'


def entity(kind: str, name: str) -> str:
    return f"{kind}::{quote(name)}"


def strings(texts: Iterable[str]) -> str:
    return f"[{', '.join(map(quote, sorted(texts)))}]"


def exact_glob(path: str) -> str:
    """The glob for a path and what it holds. The path is absolute, starts with `~/`, or lies in the workspace."""
    if path in {".", "/", "~/"}:
        return {".": "**", "/": "//**", "~/": "~/**"}[path]
    literal = re.sub(r"[][*?{}\\]", r"\\\g<0>", path)
    # A glob's trailing space is dropped, unless it is in a class.
    literal = re.sub(r"\s$", r"[\g<0>]", literal)
    return literal if path.startswith("~/") else f"/{literal}"


def rule(effect: str, annotations: dict[str, str], scope: str, *conditions: str) -> str:
    head = [f"@{name}({quote(value)})" for name, value in annotations.items()]
    return "\n".join([*head, f"{effect} (principal, {scope})", *filter(None, conditions)]) + ";\n"
