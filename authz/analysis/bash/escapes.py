"""Backslash escapes, as `$'...'`, `echo -e`, `printf` and most script languages read them."""

import re
import sys

_ESCAPE = re.compile(r"\\(?:(0?[0-7]{1,3})|x([\da-fA-F]{1,2})|u([\da-fA-F]{1,4})|U([\da-fA-F]{1,8})|(.))", re.DOTALL)
_NAMED = dict(zip("abeEfnrtv\\'\"", "\a\b\x1b\x1b\f\n\r\t\v\\'\"", strict=True))


def unescape(text: str) -> str:
    return _ESCAPE.sub(_character, text)


def _character(escape: re.Match[str]) -> str:
    if escape[5]:
        return _NAMED.get(escape[5], escape[0])
    code = int(escape[1], 8) if escape[1] else int(escape[2] or escape[3] or escape[4], 16)
    return chr(min(code, sys.maxunicode))
