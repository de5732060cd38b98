"""The operators of `${name...}` that compute a new string from a known one."""

import re

from authz.access import UNKNOWN
from authz.analysis import patterns
from authz.analysis.limits import Budget
from authz.analysis.values import derived

MAX_TRIMMED_CHARS = 1024

_SLICE = re.compile(r" *(-?\d{1,9}) *(?:: *(\d{1,9}))?")
_CASES = {"^^": str.upper, ",,": str.lower}


def apply_operator(value: str, operator: str, argument: str, budget: Budget) -> str:
    if operator.endswith("?"):
        return value
    if UNKNOWN in value or UNKNOWN in argument or len(value) > MAX_TRIMMED_CHARS:
        return derived([value, argument])
    if operator[0] in "#%":
        budget.characters.spend(len(value) ** 2 // 16)
        return _trim(value, operator, argument)
    if operator in _CASES and not argument:
        return _CASES[operator](value)
    if operator == ":" and (limits := _SLICE.fullmatch(argument)):
        return value[int(limits[1]) :][: int(limits[2]) if limits[2] else None]
    return _replace(value, operator, argument, budget) if operator[0] == "/" else UNKNOWN


def _replace(value: str, operator: str, argument: str, budget: Budget) -> str:
    old, _, new = argument.partition("/")
    if old[:1] in {"", "#", "%"} or patterns.has_magic(old) or "&" in new or "\\" in argument:
        return UNKNOWN
    budget.characters.spend(len(value) * len(new))
    return value.replace(patterns.unescape(old), patterns.unescape(new), -1 if operator == "//" else 1)


def _trim(value: str, operator: str, pattern: str) -> str:
    matches = patterns.matcher(pattern)
    cuts = range(len(value) + 1)
    for cut in reversed(cuts) if operator in {"##", "%"} else cuts:
        removed, kept = (value[:cut], value[cut:]) if operator[0] == "#" else (value[cut:], value[:cut])
        if matches(removed):
            return kept
    return value
