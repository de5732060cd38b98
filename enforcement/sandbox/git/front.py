"""Git's stand-in. It works out what git will need, and runs it here if that is nothing, else through the door.

1. A masked file that is committed as it stands is shown to git, which could print it from the history anyway.
2. Other masks, and placeholders, are ignored files to git, so none is staged, stashed or cleaned away.
3. The protected files that the command would change go to the service before git starts.
4. A command that may change the repository's configuration gets a copy of it.

The index is never touched, so a person's own `git status` stays true. Nothing here is trusted outside the sandbox.
"""

import hashlib
import os
import re
import shlex
import subprocess

from enforcement.sandbox import door
from enforcement.sandbox.git.forecast import METHODS, Forecast
from enforcement.sandbox.git.patching import PATCHING, patched
from enforcement.sandbox.git.repository import Command, Repository
from enforcement.sandbox.git.stale import stale_files
from enforcement.sandbox.launcher import given_environment
from enforcement.sandbox.order import HIDDEN, READ_ONLY, WRITABLE, kind_at
from enforcement.sandbox.process import become_program

_LIST_UNTRACKED = {"add", "commit", "ls-files", "stage", "stash", "status"}
_STAGE = {"add", "commit", "stage"}
_CONFIGURE = {
    "branch",
    "checkout",
    "config",
    "fetch",
    "lfs",
    "pull",
    "push",
    "remote",
    "submodule",
    "switch",
    "worktree",
}
_COMPARE = {
    *_LIST_UNTRACKED,
    *METHODS,
    *PATCHING,
    "mv",
    "rm",
    "describe",
    "diff",
    "diff-files",
    "diff-index",
    "update-index",
}
_NO_ALIAS = {*_CONFIGURE, *_COMPARE, "clean", "clone", "init", ""}
_REMOVES_NOTHING = ("--cached", "-n", "--dry-run", "-h", "--help")
_MAX_ALIASES = 10


def run(program: str, real: str, arguments: list[str]) -> int:
    """Raises RefusedError."""
    command = Command(arguments)
    if command.name not in {"clone", "init", ""} and (git := Repository(real, command.leading)).common_dir:
        view = _View(git, _unaliased(git, command))
        arguments = view.arguments()
        needs = view.needs()
        if any(needs.values()) and door.exists():
            return door.run(program, arguments, prepared=True, **needs)
        if needs["changes"]:
            raise door.RefusedError(
                "Cedargate refused this: git would change protected files, which cannot be arranged from inside the "
                "host's own sandbox. Nothing was changed. Ask to run it outside that sandbox."
            )
    return become_program([real, *arguments], given_environment())


def _unaliased(git: Repository, command: Command) -> Command:
    for _ in range(_MAX_ALIASES):
        meaning = "" if command.name in _NO_ALIAS else git.text("config", f"alias.{command.name}")
        if not meaning or meaning.startswith("!") or command.name in git.text("--list-cmds=main").split():
            break
        command = Command([*command.leading, *shlex.split(meaning), *command.rest])
    return command


class _View:
    """The walls, as one git command meets them."""

    def __init__(self, git: Repository, command: Command) -> None:
        self._git, self._command = git, command
        walls = door.walls()
        self._kinds = {path: kind for path, kind, _ in walls}
        ours = [wall for wall in walls if git.top and wall[0].startswith(f"{git.top}/")]
        ours = [wall for wall in ours if not wall[0].startswith(f"{git.top}/.git/") and wall[1] != WRITABLE]
        self._protected = [path for path, _, _ in ours]
        self._placeholders = [path for path, _, missing in ours if missing]
        self._masks = [path for path, kind, _ in ours if kind == HIDDEN]

    def arguments(self) -> list[str]:
        """Step 2."""
        command, git = self._command, self._git
        leading, rest = command.leading, command.rest
        if command.name == "clean":
            rest = [*(f"--exclude={pattern}" for pattern in self._patterns(self._protected)), *rest]
        elif command.name == "stash" and command.has("-a", "--all") and self._protected:
            raise door.RefusedError("Cedargate refused this: `--all` would stash protected files. Use `git stash -u`.")
        elif command.name in _LIST_UNTRACKED and (patterns := self._patterns(self._masks + self._placeholders)):
            leading = [*leading, "-c", f"core.excludesFile={_with_users_own(git, patterns)}"]
            git.git += leading[-2:]
        return [*leading, command.name, *rest]

    def needs(self) -> dict[str, object]:
        git, command = self._git, self._command
        self._refuse_stale()
        self._refuse_patch()
        self._refuse_removal()
        self._refuse_sparse()
        proofs = self._proofs() if command.name in _COMPARE and door.exists() else {}
        settings = f"{git.common_dir}/config"
        configures = command.name in _CONFIGURE and self._kinds.get(settings) == READ_ONLY
        sets = (
            configures
            and command.name == "config"
            and not any(option.startswith("--get") for option in command.options)
        )
        words = command.operands[command.operands[:1] == ["set"] :]
        return {
            "proofs": proofs,
            "changes": self._changes(set(proofs)),
            "settings_file": settings if configures else "",
            # Even if it has that value already: husky goes on to write its hooks only once this has succeeded.
            "settings_keys": words[:1] if sets and len(words) > 1 and "." in words[0] and not command.options else [],
        }

    def _patterns(self, paths: list[str]) -> list[str]:
        return [re.sub(r"[*?\[\\ ]", r"\\\g<0>", f"/{self._git.relative(path)}").replace("\n", "?") for path in paths]

    def _proofs(self) -> dict[str, str]:
        """Step 1. The service compares each with the real file."""
        trees, proofs = [self._git], {}
        if self._command.name == "worktree":
            tops = re.findall(r"^worktree (.*)", self._git.text("worktree", "list", "--porcelain"), re.MULTILINE)
            trees = [Repository(self._git.git[0], ["-C", top]) for top in tops]
        for git in trees:
            masks = [path for path, kind in self._kinds.items() if kind == HIDDEN and path.startswith(f"{git.top}/")]
            for path in git.names("ls-files", "--full-name", "--", *git.exactly(masks)) if masks and git.top else ():
                contents = git.output("cat-file", "--filters", f":0:{git.relative(path)}")
                proofs[path] = hashlib.sha256(os.fsencode(path) + b"\0" + contents).hexdigest()
        if not proofs:
            return {}
        proven = door.ask("prove", proofs=proofs)["proven"]
        return {path: proofs[path] for path in proven}

    def _changes(self, unchanged: set[str]) -> list[str]:
        """Step 3."""
        git, command = self._git, self._command
        if command.name not in METHODS or not git.top or (not self._protected and command.name != "worktree"):
            return []
        if command.name == "pull" and not command.has("-h", "--help", "--dry-run"):
            quiet = ["--quiet"] * command.has("-q", "--quiet")
            fetch = subprocess.run([*git.git, "fetch", *quiet, *command.operands], env=given_environment(), check=False)
            if fetch.returncode:
                raise door.RefusedError("The fetch failed, so nothing was pulled.")
        return self._walled(Forecast(git, command, unchanged).changes())

    def _refuse_patch(self) -> None:
        """A patch is the agent's own writing, so it gets none of a checkout's rights."""
        patching = self._command.name in PATCHING and self._git.top and self._protected
        if patching and (walled := self._walled(patched(self._git, self._command))):
            raise door.RefusedError(
                f"Cedargate refused this: the patch changes `{self._git.relative(walled[0])}`, which is protected. "
                "Nothing was changed. Apply the rest with `--exclude=PATH`, and make that change in a call of its own."
            )

    def _refuse_removal(self) -> None:
        """At a file that it cannot remove, `git mv` stops halfway, and `git rm` may go on and report success."""
        git, command = self._git, self._command
        if command.name not in {"mv", "rm"} or not self._protected or command.has(*_REMOVES_NOTHING):
            return
        words = command.operands + command.paths
        sources = words[:-1] if command.name == "mv" else words
        if sources and (walled := self._walled(git.names("ls-files", "--full-name", "--", *sources))):
            raise door.RefusedError(
                f"Cedargate refused this: `{git.relative(walled[0])}` is protected. Nothing was changed. "
                "Leave it out, and name it in a call of its own."
            )

    def _refuse_sparse(self) -> None:
        """Turning it on or off rewrites a file of settings, of which git would only say that it is busy."""
        git, command = self._git, self._command
        if command.name != "sparse-checkout" or command.has("-h", "--help"):
            return
        verb = "".join(command.operands[:1])
        switches = verb in {"init", "disable"} or (verb == "set" and not git.enabled("core.sparseCheckout"))
        if switches and kind_at(self._kinds, f"{git.git_dir}/config.worktree") != WRITABLE:
            raise door.RefusedError(
                "Cedargate refused this: turning a sparse checkout on or off changes git's protected settings. "
                "Nothing was changed. Ask the user to run it."
            )

    def _walled(self, changes: set[str]) -> list[str]:
        """Git replaces a file, which takes a writable directory too."""
        return sorted(
            path
            for path in changes
            if {kind_at(self._kinds, path), kind_at(self._kinds, os.path.dirname(path))} != {WRITABLE}
        )

    def _refuse_stale(self) -> None:
        git, command = self._git, self._command
        if command.name not in _STAGE or (
            command.name == "commit" and not (command.has("-a", "--all") or command.paths)
        ):
            return
        readable = [path for path in self._protected if self._kinds[path] == READ_ONLY]
        stale = [name for name in stale_files(git, readable) if name not in command.operands + command.paths]
        if stale:
            raise door.RefusedError(
                f"Cedargate refused this: `{stale[0]}` is protected, and is as it was before the last checkout, so "
                "staging it could undo somebody's work. Nothing was changed. "
                f"Run `git restore {shlex.quote(stale[0])}`, or if it is meant to be so, stage it by name first."
            )


def _with_users_own(git: Repository, patterns: list[str]) -> str:
    """A file of these patterns, after those of the file that it takes the place of."""
    configuration = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
    try:
        with open(git.text("config", "--path", "core.excludesFile") or f"{configuration}/git/ignore", "rb") as file:
            own = file.read()
    except OSError:
        own = b""
    text = own + os.fsencode("\n".join(["", *patterns, ""]))
    folder = next((f for f in (os.environ.get("TMPDIR", ""), "/tmp") if os.access(f, os.W_OK)), git.git_dir)  # noqa: S108
    path = f"{folder}/cedargate-{os.geteuid()}-{hashlib.sha256(text).hexdigest()[:16]}.ignore"
    staged = f"{path}.{os.urandom(4).hex()}"
    with open(os.open(staged, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
        file.write(text)
    os.replace(staged, path)
    return path
