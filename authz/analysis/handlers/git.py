"""What git's entry cannot say: that depends on an operand's form, or on what is on disk."""

import os
import re
from collections.abc import Callable, Iterator

from authz.access import UNKNOWN, Effect
from authz.analysis import running
from authz.analysis.arguments import Arguments
from authz.analysis.call import URL, Call
from authz.analysis.handlers import cleaning, copying, editing, searching, tracking

_RUNS_A_PROGRAM = re.compile(
    r"""core\.(?:hookspath|fsmonitor|sshcommand|editor|pager|askpass|gitproxy|worktree|attributesfile)
    | (?:alias|pager|include|includeif|filter|hook|protocol|url|uploadpack|difftool|mergetool|browser|man)\..*
    | (?:http|credential)\..*
    | init\.templatedir | sequence\.editor | diff\.external | interactive\.difffilter | submodule\..*\.update
    | .*(?:cmd|command|helper|program|driver|textconv|uploadpack|receivepack|smtpserver|proxy|vcs)""",
    re.IGNORECASE | re.VERBOSE,
)
_RUNS_NOW = re.compile(r"core\.(?:fsmonitor|sshcommand|editor|pager|askpass)|sequence\.editor|diff\.external|pager\..*")
_PROGRAM_VARIABLES = {
    "GIT_EDITOR": "core.editor",
    "GIT_EXTERNAL_DIFF": "diff.external",
    "GIT_PAGER": "core.pager",
    "GIT_SEQUENCE_EDITOR": "sequence.editor",
    "GIT_SSH_COMMAND": "core.sshcommand",
}
_CHANGES_REPOSITORY = frozenset(
    {"add", "checkout", "cherry-pick", "commit", "merge", "pull", "rebase", "revert", "switch"}
)
_SCP_ADDRESS = re.compile(r"[\w.-]+@([\w.-]+):")
_FORCING_SETTING = re.compile(r"remote\..*\.(?:push=[+:].*|mirror(?:=true)?)")


def git(call: Call, arguments: Arguments) -> None:
    for setting in (*arguments.values("-c"), *_settings_in_environment(call)):
        _setting(call, setting)
    if call.subcommand in _CHANGES_REPOSITORY and (top := _top(call)) != _top(call, call.findings.scene.cwd):
        call.touch(f"{top}/{UNKNOWN}")
    if handle := _SUBCOMMANDS.get(call.subcommand):
        handle(call, arguments)


def _settings_in_environment(call: Call) -> Iterator[str]:
    for name in sorted(call.state.exported):
        if name.startswith("GIT_CONFIG_KEY_"):
            yield f"{call.state.get(name)}={call.state.get(name.replace('KEY', 'VALUE'))}"
        elif name in _PROGRAM_VARIABLES:
            yield f"{_PROGRAM_VARIABLES[name]}={call.state.get(name)}"


def _setting(call: Call, setting: str) -> None:
    key, _, value = setting.partition("=")
    if key.lower() == f"alias.{call.subcommand}".lower():
        command = value[1:] if value.startswith("!") else "git " + value
        rest = call.words[call.words.index(call.subcommand) + 1 :] if call.subcommand in call.words else ()
        running.run_code(call, "shell", command + ' "$@"', ["git", *rest])
    elif _RUNS_NOW.fullmatch(key.lower()):
        running.run_code(call, "shell", value)
    elif key.lower() in {"core.hookspath", "include.path"}:
        call.effects.add(Effect.UNDETERMINED)
    elif call.subcommand == "push" and _FORCING_SETTING.fullmatch(setting):
        call.effects.add(Effect.FORCE_PUSH)


def _top(call: Call, word: str = ".") -> str:
    """The top of the working tree that git would find."""
    directory = start = os.path.normpath(call.path(word))
    while directory.strip("/") and UNKNOWN not in directory:
        if call.disk.exists(directory + "/.git"):
            return directory
        directory = os.path.dirname(directory)
    return start


def _config(call: Call, arguments: Arguments) -> None:
    verb, *words = arguments.operands or [""]
    if verb not in {"get", "list", "set", "unset", "edit", "rename-section", "remove-section"}:
        verb, words = "", arguments.operands
    named = arguments.value("--file")
    sweeping = verb.endswith(("edit", "section")) or arguments.has("--edit", "--rename-section", "--remove-section")
    changes = sweeping or verb.endswith("set") or arguments.has("--unset") or (not verb and len(words) > 1)
    if not changes or arguments.has("--get"):
        call.read(named or "")
        return
    if named or arguments.has("--global", "--system"):
        call.write(named or ("/etc/gitconfig" if arguments.has("--system") else call.state.get("HOME") + "/.gitconfig"))
    # Wherever such a key is kept, it takes effect in this repository.
    if not named and (sweeping or any(UNKNOWN in key or _RUNS_A_PROGRAM.fullmatch(key) for key in words[:1])):
        call.write(_top(call) + "/.git/config")


def _checkout(call: Call, arguments: Arguments) -> None:
    paths = arguments.after_dashes
    if not paths and not arguments.has("-b", "--orphan", "--track", "--detach"):
        # The first operand names a commit, unless it is a file or could not name one.
        first = "".join(arguments.operands[:1])
        is_path = first.startswith((".", ":", "/")) or "*" in first or (first and call.disk.exists(call.path(first)))
        paths = arguments.operands[0 if is_path else 1 :]
    for path in paths or ():
        call.effects.add(Effect.LOSE_WORK)
        call.write(path)


def _show(call: Call, arguments: Arguments) -> None:
    for word in arguments.operands:
        _, colon, path = re.sub(r"^:[0-3]:", ":", word).partition(":")
        if not colon:
            call.mention(word)
        elif not path.startswith(("!", "^", "(", "/")):  # those begin a pathspec's magic, or a search
            call.read(path if path.startswith(("./", "../")) else f"{_top(call)}/{path}")


def _log(call: Call, arguments: Arguments) -> None:
    if arguments.has("--patch"):
        _show(call, arguments)
    for lines in arguments.values("-L"):
        call.read(lines.rpartition(":")[2])


def _diff(call: Call, arguments: Arguments) -> None:
    """A summary shows no contents, except that `REV:path` is a file's whatever the flags."""
    summary = arguments.has("--stat", "--name-only", "--name-status", "--numstat", "--quiet")
    if not summary or arguments.has("--patch") or (call.subcommand == "show" and ":" in "".join(arguments.operands)):
        _show(call, arguments)


def _grep(call: Call, arguments: Arguments) -> None:
    for word in arguments.operands[not arguments.has("--regexp") :]:
        searching.search_tree(call, *((["."], [word]) if "*" in word else ([word], [])))


def _remote(call: Call, address: str) -> None:
    if found := _SCP_ADDRESS.match(address):
        call.fetch(found[1], "ssh")
    elif URL.match(address):
        call.fetch(address)


def _fetch(call: Call, arguments: Arguments) -> None:
    _remote(call, "".join(arguments.operands[:1]))


def _push(call: Call, arguments: Arguments) -> None:
    _fetch(call, arguments)
    if Effect.PUSH in call.effects and any(word[:1] in {"+", ":"} and len(word) > 1 for word in arguments.operands):
        call.effects.add(Effect.FORCE_PUSH)


def _clone(call: Call, arguments: Arguments) -> None:
    _fetch(call, arguments)
    if arguments.operands:
        name = re.split("[/:]", arguments.operands[0].rstrip("/"))[-1].removesuffix(".git")
        call.write_into(arguments.operands[1] if len(arguments.operands) > 1 else name)


def _init(call: Call, arguments: Arguments) -> None:
    call.write_into("".join(arguments.operands[:1]) or ".")


def _rev_parse(call: Call, arguments: Arguments) -> None:
    if arguments.flags - {"-C"} == {"--show-toplevel"}:
        call.output = _top(call) + "\n"


_SUBCOMMANDS: dict[str, Callable[[Call, Arguments], None]] = {
    "am": editing.git_apply,
    "apply": editing.git_apply,
    "cat-file": _show,
    "checkout": _checkout,
    "clean": lambda call, arguments: cleaning.clean(call, arguments, _top(call)),
    "clone": _clone,
    "config": _config,
    "diff": _diff,
    "fetch": _fetch,
    "grep": _grep,
    "init": _init,
    "log": _log,
    "ls-files": lambda call, arguments: tracking.ls_files(call, arguments, _top(call)),
    "ls-remote": _fetch,
    "mv": copying.mv,
    "pull": _fetch,
    "push": _push,
    "rev-parse": _rev_parse,
    "show": _diff,
    "stash": lambda call, arguments: cleaning.stash(call, arguments, _top(call)),
}
