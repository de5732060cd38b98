"""Inline JavaScript, Perl, Ruby and PHP, read as tokens: a known call, then arguments made of literals."""

import os
import re
from collections.abc import Sequence
from typing import NamedTuple

from authz.access import UNKNOWN
from authz.analysis.bash.escapes import unescape
from authz.analysis.call import Call
from authz.analysis.inline import sinks, sql
from authz.analysis.inline.sinks import Argument, Sink

MAX_ARGUMENT_TOKENS = 200


def _perl_open(call: Call, arguments: Sequence[Argument]) -> None:
    spelled = " ".join(argument for argument in arguments[1:] if isinstance(argument, str)).strip()
    path = re.sub(r"^[+<>|-]+(?::\S+)?\s*|\s*\|$", "", spelled)
    piped = spelled.startswith(("|", "-|")) or spelled.endswith("|")
    (sinks.run if piped else sinks.write if spelled.startswith((">", "+")) else sinks.read)(call, [path])


SINKS: dict[str, dict[str, Sink]] = {
    "javascript": sinks.table({
        sinks.read: "readFile readFileSync createReadStream readTextFile readTextFileSync Bun.file",
        sinks.read_dotenv: "loadEnvFile dotenv.config",
        sinks.open_: "openSync",
        sinks.write: "writeFile writeFileSync appendFile appendFileSync createWriteStream truncateSync chmodSync "
        "writeTextFile writeTextFileSync Bun.write",
        sinks.make_directory: "mkdir mkdirSync",
        sinks.delete: "rm rmSync rmdir rmdirSync unlink unlinkSync removeSync Deno.remove",
        sinks.copy: "copyFile copyFileSync cp cpSync",
        sinks.move: "rename renameSync",
        sinks.change_directory: "chdir",
        sinks.fetch: "fetch",
        sinks.run: "exec execSync execFile execFileSync spawn spawnSync",
    }),
    "perl": sinks.table({
        _perl_open: "open",
        sinks.read: "read_file",
        sinks.delete: "unlink rmdir rmtree remove_tree",
        sinks.copy: "copy",
        sinks.move: "rename move",
        sinks.change_directory: "chdir",
        sinks.run: "system exec",
    }),
    "ruby": sinks.table({
        sinks.read: "File.read File.readlines File.binread File.foreach IO.read IO.readlines IO.foreach load_file",
        sinks.open_: "File.open File.new open",
        sinks.write: "File.write File.binwrite IO.write FileUtils.touch",
        sinks.make_directory: "mkdir mkdir_p",
        sinks.delete: "File.delete File.unlink FileUtils.rm rm_f rm_r rm_rf remove_dir remove_entry rmtree",
        sinks.copy: "FileUtils.cp cp_r",
        sinks.move: "FileUtils.mv File.rename",
        sinks.change_directory: "chdir",
        sinks.run: "system exec spawn popen",
    }),
    "php": sinks.table({
        sinks.read: "file_get_contents readfile file parse_ini_file",
        sinks.open_: "fopen",
        sinks.write: "file_put_contents",
        sinks.delete: "unlink rmdir",
        sinks.copy: "copy",
        sinks.move: "rename",
        sinks.run: "system exec shell_exec passthru popen",
    }),
}  # fmt: skip

_HOME = r"""(?:(?:os|require\(['"](?:node:)?os['"]\))\.)?homedir\(\)|process\.env\.HOME|Dir\.home|\$ENV\{['"]?HOME['"]?\}|ENV\[['"]HOME['"]\]"""  # noqa: E501
_TOKENS = (
    rf"(?P<home>{_HOME})|(?P<cwd>process\.cwd\(\)|Dir\.pwd)"
    r"""|(?P<string>'(?:[^'\\]|\\.)*+'?|"(?:[^"\\]|\\.)*+"?|`(?:[^`\\]|\\.)*+`?)"""
    r"|(?:\bqx|%x)[({](?P<command>[^(){}]*+)[)}]"
    r"|(?P<comment>COMMENT|(?<=[(=~,!])/(?:[^/\\\n]|\\.){0,200}+/)"
    r"|(?P<name>[$@]?[A-Za-z_]\w*)|(?P<mark>[=!]=+|=>|[^ \t])"
)
_SLASH_TOKENS = re.compile(_TOKENS.replace("COMMENT", r"//[^\n]*|/\*(?:[^*]|\*(?!/))*+"), re.DOTALL)
_SUBSTITUTION = (
    r"(?<![$@%\w])s(?:(?P<cut>[/|#!~@])(?:(?:(?!(?P=cut))[^\\]|\\.)*+(?P=cut)?){2}|(?:\{(?:[^}\\]|\\.)*+\}?){1,2})"
)
_HASH_TOKENS = re.compile(_TOKENS.replace("COMMENT", rf"{_SUBSTITUTION}|(?<!\$)#[^\n]*"), re.DOTALL)
_INTERPOLATION = {
    "javascript": re.compile(r"\$\{([^{}]*+)\}"),
    "ruby": re.compile(r"#\{([^{}]*+)\}"),
    "perl": re.compile(r"(\$\w+(?:\{[^{}]*+\})?)"),
    "php": re.compile(r"(\$\w+)"),
}
_ENDS = frozenset({",", ")", "]", "}", ";", "\n", "or", "and", "do", "if", "unless", "|", ""})


class _Token(NamedTuple):
    kind: str
    text: str


class Script:
    def __init__(self, call: Call, language: str, source: str) -> None:
        self._call = call
        self._language = language
        self._source = source
        self._values: dict[str, Argument] = {}
        self._tokens: list[_Token] = []
        for found in (_SLASH_TOKENS if language in {"javascript", "php"} else _HASH_TOKENS).finditer(source):
            call.findings.budget.characters.spend(32)
            if found.lastgroup and found.lastgroup != "comment":
                self._tokens.append(_Token(found.lastgroup, found[found.lastgroup]))
        self._at = self._end = 0

    def analyse(self, known: dict[str, Sink]) -> None:
        tokens = self._tokens
        if sql.SERVER_DRIVER.search(self._source):
            known = known | sinks.table({sinks.query: "query execute $executeRawUnsafe"})
        for at, (kind, text) in enumerate(tokens):
            self._at, self._end = at + 1, min(at + MAX_ARGUMENT_TOKENS, len(tokens))
            if kind == "command" or (text.startswith("`") and self._language != "javascript"):
                sinks.run(self._call, [text if kind == "command" else self._string(text)])
            elif kind == "name" and self._take("="):
                self._values[text] = self._expression()
            elif kind == "name":
                sink = known.get(f"{self._owner(at)}.{text}") or known.get(text)
                # JavaScript's regular expressions have an `exec` too.
                if sink and not (
                    text == "exec" and self._language == "javascript" and "child_process" not in self._source
                ):
                    self._take("(")
                    sink(self._call, self._arguments())

    def _owner(self, at: int) -> str:
        """What a name is a member of: `a` in `a.name` and in `require('a').name`."""
        match [token.text for token in self._tokens[max(at - 5, 0) : at]]:
            case ["require", "(", module, ")", "."]:
                return module[1:-1]
            case [*_, owner, "."]:
                return owner
        return ""

    def _peek(self) -> str:
        return self._tokens[self._at].text if self._at < self._end else ""

    def _take(self, text: str) -> bool:
        found = self._peek() == text
        self._at += found
        return found

    def _arguments(self) -> list[Argument]:
        arguments = []
        while True:
            while self._take("\n"):
                pass
            arguments.append(self._expression())
            if not self._take(","):
                return arguments

    def _expression(self) -> Argument:
        """Terms side by side are joined. Whatever is not understood is an unknown stretch."""
        terms: list[Argument] = []
        while self._peek() not in _ENDS:
            self._call.findings.budget.characters.spend(32)
            if not (self._take("+") or self._take(".")):
                terms.append(self._term())
        if len(terms) == 1:
            return terms[0]
        joined = "".join(term if isinstance(term, str) else UNKNOWN for term in terms)
        self._call.findings.budget.characters.spend(len(joined))
        return joined

    def _term(self) -> Argument:
        kind, text = self._tokens[self._at]
        self._at += 1
        if kind in {"home", "cwd"}:
            return self._call.state.get("HOME" if kind == "home" else "PWD")
        if kind == "string":
            return self._string(text)
        if text in {"[", "{", "("}:
            inside = self._enclosed()
            return inside if text == "[" else UNKNOWN
        return self._named(text) if kind == "name" else UNKNOWN

    def _enclosed(self) -> list[str]:
        with self._call.findings.budget.nesting:
            inside = [argument if isinstance(argument, str) else UNKNOWN for argument in self._arguments()]
        self._at += self._peek() in {")", "]", "}"}
        return inside

    def _named(self, name: str) -> Argument:
        """A variable, or a chain such as `require('path').join(a, b)`."""
        value = self._values.get(name, UNKNOWN)
        while True:
            if self._take("("):
                inside = self._enclosed()
                value = os.path.join(*inside) if name in {"join", "resolve", "expand_path"} else UNKNOWN
                value = self._call.at_home(value) if name == "expand_path" else value
            if self._language in {"perl", "php"} or not self._take("."):
                return value
            name, value = self._peek(), UNKNOWN
            self._at += 1

    def _string(self, literal: str) -> str:
        def value(found: re.Match[str]) -> str:
            known = self._call.state.get("HOME") if re.fullmatch(_HOME, found[1]) else self._values.get(found[1])
            self._call.findings.budget.characters.spend(len(known or ""))
            return known if isinstance(known, str) else UNKNOWN

        text = unescape(literal[1:-1])
        interpolates = literal[0] == "`" or (literal[0] == '"' and self._language != "javascript")
        pattern = _INTERPOLATION.get(self._language)
        return pattern.sub(value, text) if pattern and interpolates else text
