"""Stream editors and patch tools, whose scripts and patches name further files."""

import re
from collections.abc import Callable, Sequence

from authz.access import UNKNOWN, Effect
from authz.analysis import running
from authz.analysis.arguments import Arguments
from authz.analysis.call import Call
from authz.analysis.patches import apply_patch

_SED_COMMAND = re.compile(
    r"""(?:[\s;{}!,$~+\dIM]|/(?:[^/\\\n]|\\.)*+/|\\(?P<a>.)(?:(?!(?P=a))[^\\\n]|\\.)*+(?P=a))*+
    (?: [sy](?P<d>[^\n])(?:(?:(?!(?P=d))[^\\]|\\.)*+(?P=d)){2}(?P<flags>[gpiImMe\d]*)
      | (?P<verb>[rRwWe])[ \t]*(?P<operand>[^\n]*)
      | [aic\#](?:[^\\\n]|\\.)*+
      | [:btT][^;\n]*
      | [^sy/\\]
    )""",
    re.VERBOSE | re.DOTALL,
)
_AWK_STRING = r'"((?:[^"\\\n]|\\.){1,4096}+)"'
_AWK_ACCESS = re.compile(
    rf"""(?P<system>\bsystem\s*\(\s*|(?<!\|)\|\s*){_AWK_STRING}
    | (?P<read>\bgetline\b[^<;"]{{0,40}}<\s*){_AWK_STRING}
    | (?P<write>\bprintf?\b(?:[^;{{}}>"(\n]|"[^"\n]{{0,200}}"|\([^()]{{0,200}}\)){{0,200}}+>>?\s*){_AWK_STRING}
    | {_AWK_STRING}(?P<pipe>\s*\|\s*getline)?""",
    re.VERBOSE,
)


def in_place(flags: str) -> Callable[[Sequence[str]], Sequence[str]]:
    """Respells `-i`, whose suffix is optional and attached, as `--in-place`. `flags` may come before it."""
    option = re.compile(rf"-([{flags}]*)i(.*)")

    def respell(words: Sequence[str]) -> Sequence[str]:
        respelled: list[str] = []
        for word in words:
            if found := option.fullmatch(word):
                respelled += ["-" + found[1]] * bool(found[1]) + ["--in-place=" + found[2]]
            elif word or respelled[-1:] != ["--in-place="]:  # BSD's `-i ''`
                respelled.append(word)
        return respelled

    return respell


def edit_in_place(call: Call, arguments: Arguments, files: Sequence[str] | None = None) -> None:
    suffix = arguments.value("--in-place")
    if arguments.has("--in-place"):
        for word in arguments.operands + arguments.rest[1:] if files is None else files:
            call.edit(word)
            if suffix:
                call.write(word + suffix)


def sed(call: Call, arguments: Arguments) -> None:
    inline = not arguments.has("--expression", "--file")
    files = arguments.operands[inline:]
    for word in files:
        call.read(word)
    edit_in_place(call, arguments, files)
    script = "\n".join(arguments.operands[:1] if inline else arguments.values("--expression"))
    at = 0
    while found := _SED_COMMAND.match(script, at):
        at = found.end()
        if "e" in (found["flags"] or "") or (found["verb"] == "e" and not found["operand"]):
            call.effects.add(Effect.UNDETERMINED)
        elif found["verb"] == "e":
            running.run_code(call, "shell", found["operand"])
        elif found["verb"]:
            (call.read if found["verb"] in "rR" else call.write)(found["operand"])


def awk(call: Call, arguments: Arguments) -> None:
    inline = not arguments.has("--file")
    for word in arguments.operands[inline:]:
        if not re.match(r"\w+=", word):
            (call.edit if "inplace" in arguments.values("--include") else call.read)(word)
    for found in _AWK_ACCESS.finditer("".join(arguments.operands[:inline])):
        text = found[2] or found[4] or found[6] or found[7]
        if found["system"] or found["pipe"]:
            running.run_code(call, "shell", text)
        elif found["read"] or found["write"]:
            (call.read if found["read"] else call.write)(text)
    call.output = None


def _apply_files(call: Call, words: Sequence[str], strip: str | None, directory: str | None) -> None:
    texts = [call.load(word) for word in words or ["-"]]
    call.enter(directory or ".")
    for text in texts:
        apply_patch(call, text, int(strip[:3]) if strip and strip.isdecimal() else None)
        if text.startswith(UNKNOWN):
            call.write(call.path(".") + "/" + UNKNOWN)


def patch(call: Call, arguments: Arguments) -> None:
    if arguments.operands:
        (call.read if arguments.has("--output") else call.edit)(arguments.operands[0])
    else:
        _apply_files(call, arguments.values("--input"), arguments.value("--strip"), None)


def git_apply(call: Call, arguments: Arguments) -> None:
    _apply_files(call, arguments.operands, arguments.value("-p") or "1", arguments.value("--directory"))


def apply_patch_tool(call: Call) -> None:
    call.operands = []
    apply_patch(call, call.words[1] if len(call.words) > 1 else call.load("-"))
