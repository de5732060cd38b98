"""Inline Python, read with Python's own parser. Literal values are followed through names and path arithmetic."""

import ast
import os
import re
import threading
from collections.abc import Iterator
from contextlib import suppress

from authz.access import UNKNOWN, Effect
from authz.analysis.call import Call
from authz.analysis.inline import scripts, sinks, sql
from authz.analysis.inline.sinks import Argument
from authz.analysis.values import DOWNLOADED, derived, plain

MAX_PARSED_CHARS = 128 << 10

_FUNCTIONS = sinks.table({
    sinks.open_: "open io.open codecs.open gzip.open os.open",
    sinks.read: "fileinput.input",
    sinks.read_dotenv: "dotenv.load_dotenv dotenv.dotenv_values",
    sinks.write: "os.chmod os.chown os.truncate",
    sinks.make_directory: "os.mkdir os.makedirs",
    sinks.delete: "os.remove os.unlink os.rmdir os.removedirs shutil.rmtree",
    sinks.copy: "shutil.copy shutil.copy2 shutil.copyfile shutil.copytree",
    sinks.move: "shutil.move os.rename os.replace",
    sinks.change_directory: "os.chdir",
    sinks.fetch: "urllib.request.urlopen urllib.request.urlretrieve requests.get requests.post httpx.get httpx.post",
    lambda call, arguments: sinks.run(call, arguments[1:2]): "os.execv os.execvp",
    sinks.run: "os.system os.popen subprocess.run subprocess.call subprocess.check_call subprocess.check_output "
    "subprocess.Popen subprocess.getoutput subprocess.getstatusoutput",
})  # fmt: skip
_METHODS = sinks.table({
    sinks.open_: "open",
    sinks.read: "read_text read_bytes",
    sinks.write: "write_text write_bytes touch chmod",
    sinks.make_directory: "mkdir",
    sinks.delete: "unlink rmdir",
    sinks.move: "rename",
})  # fmt: skip
_QUERIES = frozenset({"execute", "exec_driver_sql"})
_LOADER = re.compile(r"(?:read|load)(?:_\w{1,40})?|from_\w{0,40}file")
_NAMES = "|".join(sorted({name.rpartition(".")[2] for name in (*_FUNCTIONS, *_METHODS, *_QUERIES)}))
_WORTH_PARSING = re.compile(rf"\b(?:{_NAMES}|{_LOADER.pattern}|exec|eval)(?:\(| \(| as )")
_JOINS = frozenset({"pathlib.Path", "pathlib.PurePath", "pathlib.PosixPath", "Path", "os.path.join"})
_UNCHANGED = frozenset(
    {"str", "os.fspath", "os.path.abspath", "os.path.realpath", "os.path.normpath", "sqlalchemy.text", "text"}
)
_PATH_KEYWORDS = ("file", "path", "src", "args", "dotenv_path", "dst", "mode")

_UNKNOWN_LETTER = "\u02ad"
"""Takes the place of `UNKNOWN`, since the parser accepts a letter in a string and in a name alike."""

_PARSING = threading.Lock()  # before Python 3.11.9, two threads that build trees at once can fail


def analyse(call: Call, source: str) -> None:
    call.findings.budget.characters.spend(len(source))
    if not _WORTH_PARSING.search(source):
        return
    if tree := _parse(source):
        _Script(call, on_server=bool(sql.SERVER_DRIVER.search(source))).visit(tree)
    else:  # it is too long to parse in good time, or another version of Python may run it
        scripts.Script(call, "python", source).analyse(_FUNCTIONS)


def _parse(source: str) -> ast.Module | None:
    if len(source) <= MAX_PARSED_CHARS:
        with suppress(SyntaxError, ValueError, MemoryError), _PARSING:
            return ast.parse(plain(source).replace(UNKNOWN, _UNKNOWN_LETTER))
    return None


class _Script:
    def __init__(self, call: Call, *, on_server: bool) -> None:
        self._call = call
        self._on_server = on_server
        self._imports: dict[str, str] = {}
        self._values: dict[str, Argument] = {}

    def visit(self, node: ast.AST) -> Argument:
        """Record the calls in a node, and return its value."""
        self._call.findings.budget.characters.spend(32)
        match node:
            case ast.Constant():
                return node.value.replace(_UNKNOWN_LETTER, UNKNOWN) if isinstance(node.value, str) else UNKNOWN
            case ast.Name():
                return self._values.get(node.id, UNKNOWN)
            case ast.Call():
                return self._invoke(node)
            case ast.Import() | ast.ImportFrom():
                module = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                self._imports |= {a.asname or a.name: module + a.name for a in node.names if module or a.asname}
            case ast.Assign():
                self._bind(node.targets[0], self.visit(node.value))
            case ast.withitem(optional_vars=ast.expr() as target):
                self._bind(target, self.visit(node.context_expr))
            case ast.For():
                self._loop(node)
            case _:
                return self._combine(node, [self.visit(child) for child in _children(node)])
        return UNKNOWN

    def _bind(self, target: ast.AST, value: Argument) -> None:
        for name in ast.walk(target):
            if isinstance(name, ast.Name):
                self._values[name.id] = value if name is target else UNKNOWN

    def _loop(self, node: ast.For) -> None:
        items = self.visit(node.iter)
        for item in dict.fromkeys(items) if isinstance(items, list) and items else [UNKNOWN]:
            self._bind(node.target, item)
            for statement in node.body + node.orelse:
                self.visit(statement)

    def _combine(self, node: ast.AST, values: list[Argument]) -> Argument:
        texts = [value if isinstance(value, str) else UNKNOWN for value in values]
        self._call.findings.budget.characters.spend(sum(map(len, texts)))
        match node:
            case ast.List() | ast.Tuple():
                return texts
            case ast.JoinedStr() | ast.FormattedValue() | ast.BinOp(op=ast.Add()):
                return "".join(texts)
            case ast.BinOp(op=ast.Div()):
                return os.path.join(*texts)
            case ast.Subscript() if self._name(node.value) == "os.environ":
                return self._call.state.get(texts[1])
            case ast.Attribute(attr="parent") if UNKNOWN not in texts[0]:
                return os.path.dirname(self._call.path(texts[0]).removesuffix("/."))
            case ast.AugAssign() | ast.AnnAssign():
                self._bind(node.target, UNKNOWN if isinstance(node, ast.AugAssign) else values[-1])
        return derived(texts)

    def _name(self, node: ast.AST) -> str:
        """The dotted name that an expression spells, with imports resolved."""
        match node:
            case ast.Name():
                return self._imports.get(node.id, node.id)
            case ast.Attribute():
                return f"{self._name(node.value)}.{node.attr}"
            case ast.Call(func=ast.Name(id="__import__"), args=[ast.Constant(value=str() as module)]):
                return module
        return "?"

    def _invoke(self, node: ast.Call) -> Argument:
        call, name = self._call, self._name(node.func)
        receiver = self.visit(node.func.value) if isinstance(node.func, ast.Attribute) else UNKNOWN
        keywords = {keyword.arg: self.visit(keyword.value) for keyword in node.keywords}
        arguments = [self.visit(argument) for argument in node.args]
        arguments += [keywords[keyword] for keyword in _PATH_KEYWORDS if keyword in keywords]
        method = name.rpartition(".")[2]
        if sink := _FUNCTIONS.get(name):
            state = call.state
            if isinstance(directory := keywords.get("cwd"), str):
                call.enter(directory)
            sink(call, arguments[:1] if sink is sinks.run else arguments)
            call.state = state if "cwd" in keywords else call.state
            return DOWNLOADED if sink is sinks.fetch else UNKNOWN
        if method in _METHODS:
            _METHODS[method](call, [receiver, *arguments])
            return UNKNOWN
        if _LOADER.fullmatch(method):
            sinks.load(call, arguments)
        elif method in _QUERIES and self._on_server:
            sinks.query(call, arguments)
        texts = [value if isinstance(value, str) else UNKNOWN for value in (receiver, *arguments)]
        if name in {"exec", "eval"} and derived(texts) == DOWNLOADED:
            call.effects.add(Effect.RUN_DOWNLOAD)
        elif name in {"exec", "eval"} and arguments:
            with call.findings.budget.nesting:
                analyse(call, texts[1])
        return self._result(name, method, texts[0], texts[1:])

    def _result(self, name: str, method: str, receiver: str, texts: list[str]) -> Argument:
        state = self._call.state
        subject = texts[0] if texts else receiver
        results: dict[str, Argument] = {
            "home": state.get("HOME"),
            "cwd": state.cwd,
            "getcwd": state.cwd,
            "gettempdir": state.temp_directory,
            "mkdtemp": os.path.join(state.temp_directory, "tmpXXXXXXXX"),
            "TemporaryDirectory": os.path.join(state.temp_directory, "tmpXXXXXXXX"),
            "resolve": receiver,
            "absolute": receiver,
            "expanduser": self._call.at_home(subject),
        }
        if name in _JOINS or method == "joinpath":
            return os.path.join(receiver if method == "joinpath" else "", *texts) or "."
        if name in {"os.getenv", "os.environ.get"}:
            return state.get(subject)
        if name == "sys.stdin.read":
            return derived([self._call.stdin])
        if name == "shlex.split" or (method == "split" and not texts):
            return subject.split()
        return subject if name in _UNCHANGED else results.get(method, derived([receiver, *texts]))


def _children(node: ast.AST) -> Iterator[ast.AST]:
    return (child for child in ast.iter_child_nodes(node) if child._fields)
