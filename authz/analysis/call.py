"""One run of one program, and the verbs with which entries and handlers say what it does."""

import re
from collections.abc import Sequence
from typing import Protocol
from urllib.parse import unquote, urlsplit

from authz.access import UNKNOWN, Action, Command, Credential, Effect, Endpoint, File
from authz.analysis.bash.state import State
from authz.analysis.disk import MAX_PATH_CHARS, absolute
from authz.analysis.findings import Findings
from authz.analysis.values import SELECTED, Matched, Select, Selection, agreed, plain, selection_index, unread_path

URL = re.compile(r"[A-Za-z][A-Za-z\d+.-]{0,20}://")

_STANDARD_INPUT = frozenset({"-", "/dev/stdin", "/dev/fd/0"})
_PORTS = {"http": 80, "https": 443, "ws": 80, "wss": 443, "ftp": 21, "ssh": 22, "git": 9418}
_HOME = re.compile(r"(?:~|\$HOME|\$\{HOME\})(?=/|$)")
_PATH_LIKE = re.compile(r"\.[^\s]*|[^\s]*/[^\s]*")


class Shell(Protocol):
    findings: Findings

    def run_text(self, text: str, state: State, stdin: str | None) -> list[State]: ...
    def run_program(self, words: Sequence[str], state: State, stdin: str | None, part: str) -> list[State]: ...
    def jump(self, state: State) -> None: ...


class Call:
    def __init__(self, shell: Shell, words: Sequence[str], state: State, stdin: str | None, part: str) -> None:
        self.shell = shell
        self.findings = shell.findings
        self.disk = shell.findings.disk
        self.words = words
        self.state = state
        self.stdin = stdin
        self.part = part

        self.program = words[0].rpartition("/")[2] if words else ""
        self.subcommand = ""
        self.flags: set[str] = set()
        self.operands: list[str] = []
        self.effects: set[Effect] = set()
        self.script: str | None = None
        self.note = ""
        """What a human who is asked about it should know."""

        self.output: str | None = None
        """What it prints, where that is known."""
        self.outcomes: list[State] | None = None
        """How it may leave the shell. Without this, the shell is as it was and the outcome unknown."""

    def command(self) -> Command:
        return Command(
            "" if UNKNOWN in self.program else self.program,
            plain(self.subcommand),
            frozenset(map(plain, self.flags)),
            tuple(map(plain, self.operands)),
            frozenset(self.effects),
            self.script,
        )

    # ---- Paths

    def path(self, word: str) -> str:
        if UNKNOWN in word:
            word = plain(SELECTED.sub(self._sample, word))
        return absolute(word, plain(self.state.cwd))

    def at_home(self, text: str) -> str:
        """Expand `~` and `$HOME` in text that no shell has, as many programs do."""
        found = _HOME.match(text)
        return self.state.get("HOME") + text[found.end() :] if found else text

    def selection(self, word: str) -> Selection | None:
        found = SELECTED.fullmatch(word)
        index = selection_index(found) if found else -1
        return self.findings.selections[index] if 0 <= index < len(self.findings.selections) else None

    def _sample(self, mark: re.Match[str]) -> str:
        selection = self.selection(mark[0])
        return selection.sample if selection else UNKNOWN

    def is_directory(self, word: str) -> bool:
        return self.disk.is_directory(self.path(word))

    def enter(self, word: str) -> None:
        """Work in another directory from here on."""
        self.state = self.state.moved(self.path(word))

    def content(self, word: str) -> str | None:
        """What reading a file gives, if this very command put it there."""
        return self.stdin if word in _STANDARD_INPUT else self.disk.stored(self.path(word))

    def load(self, word: str) -> str:
        """What reading a file gives, from the disk if need be."""
        text = self.content(word)
        path = self.path(word) if text is None else unread_path(text)
        return (self.disk.text(path) if path else text) or UNKNOWN

    # ---- Files

    def read(self, word: str, *, tree: bool = False, select: Select | None = None) -> None:
        if word not in _STANDARD_INPUT:
            self._access(Action.READ, word, tree=tree, select=select)

    def search(self, word: str, select: Select | None = None) -> None:
        """Look through a file or a tree. Only a search that picks its files is a read of each of them."""
        selection = self.selection(word)
        if selection and not selection.named:
            self.read(selection.root)
            return
        self.read(word)
        if select and self.is_directory(word):
            self.read(word, tree=True, select=select)

    def write(self, word: str, *, text: str | None = None) -> None:
        """`text` is what the file will hold, where that is known."""
        if word != "-":
            self.touch(word)
            self.disk.store(self.path(word), text)

    def touch(self, word: str, *, tree: bool = False) -> None:
        """Change a file's mode, owner or times."""
        self._access(Action.WRITE, word, tree=tree)

    def edit(self, word: str) -> None:
        self.read(word)
        self.write(word)

    def make_directory(self, word: str) -> None:
        if word and not self.disk.is_surely_directory(self.path(word)):
            self.findings.add_file(Action.WRITE, File(self.path(word), directory=True), self.part)

    def write_into(self, word: str) -> None:
        """Make entries in a directory under names that are not known."""
        self.make_directory(word)
        self.write(f"{word.rstrip('/')}/{UNKNOWN}")

    def delete(self, word: str, *, tree: bool = False) -> None:
        self._access(Action.DELETE, word, tree=tree)
        selection = self.selection(word)
        emptied = selection.root if selection and selection.whole else None
        if tree and isinstance(word, Matched):
            emptied = self.path(word.directory)
        if emptied:
            self.findings.add_file(Action.DELETE, File(emptied, directory=True), self.part)

    def mention(self, word: str) -> None:
        """Hand a word to a program that may take it for a path or an address."""
        if len(word) > MAX_PATH_CHARS or "\n" in word:
            return
        if URL.match(word):
            self.fetch(word)
        elif self.selection(word):
            self.search(word)
        else:
            values = re.findall(r"=@?([^=,]+)", word)  # as in `id=key,src=path`
            for text in dict.fromkeys(map(self.at_home, [word, word.lstrip("@"), *values])):
                if _PATH_LIKE.fullmatch(text) or self.disk.exists(self.path(text)):
                    self.read(text)

    def _access(self, action: Action, word: str, *, tree: bool, select: Select | None = None) -> None:
        if not word or ("://" in word and URL.match(word) and not self.disk.exists(self.path(word.partition("/")[0]))):
            return  # an address such as `s3://bucket` is no file
        # `rm link` removes the link, but `rm -r link/` what it leads to.
        follow = action is not Action.DELETE or word.endswith(("/", "/."))
        path = self.path(word)
        if path.startswith("/dev/fd/") and self.disk.stored(path) is not None:
            return  # the pipe of a process substitution
        if selection := self.selection(word):
            chosen = _with_contents(selection.select) if tree else selection.select
            self.findings.add_file(action, File(selection.root, contents=selection.root, select=chosen), self.part)
            tree = False
        self.findings.add_file(action, File(path, follow, contents=path if tree else None, select=select), self.part)

    # ---- The network

    def fetch(self, address: str, scheme: str = "http") -> None:
        address = plain(address).replace("\\", "/")
        try:
            url = urlsplit((address if URL.match(address) else f"{scheme}://{address}").replace(UNKNOWN, "\ufffd"))
            host = (url.hostname or "").rstrip(".")
            endpoint = Endpoint("" if "\ufffd" in host else host, url.scheme, _port(url.netloc, url.scheme))
        except ValueError:
            self.findings.add(Action.NETWORK, Endpoint(""), self.part)
            return
        if url.scheme == "file" or address[:6].lower() == "file:/":
            path = re.sub(r"(?i)^file:(?://(?:localhost|127\.0\.0\.1)?)?|[?#].*", "", address)
            self.read(unquote(path))
        else:
            self.findings.add(Action.NETWORK, endpoint, self.part)

    def use(self, credential: str) -> None:
        self.findings.add(Action.USE, Credential(credential), self.part)

    # ---- Other programs

    def start(self, words: Sequence[str]) -> None:
        """Run a program, and print what it prints."""
        self._collect(self.shell.run_program(words, self.state._replace(output=""), self.stdin, self.part))

    def start_shell(self, text: str, arguments: Sequence[str] = ()) -> None:
        """Run text in a new shell. `arguments` begin with `$0`."""
        state = self.state.child().assign("@", *arguments[1:])
        self._collect(self.shell.run_text(text, state.assign("0", *arguments[:1] or [UNKNOWN]), self.stdin))

    def _collect(self, outcomes: list[State]) -> None:
        self.output = agreed(outcome.output or "" for outcome in outcomes)


def _port(location: str, scheme: str) -> int:
    found = re.search(r":(\d{1,5})$", location)
    return int(found[1]) if found else _PORTS.get(scheme, 0)


def _with_contents(select: Select) -> Select:
    """Also accepts whatever lies below a directory that `select` accepts."""

    def accepts(relative: str) -> bool:
        return select(relative) or any(select(relative[: slash.end()]) for slash in re.finditer("/", relative))

    return accepts
