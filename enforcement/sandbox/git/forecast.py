"""The files of the working tree that a git command may change, worked out before it runs.

Too many cost at worst a needless question. Too few leave a protected file as it was, which `stale.py` then catches.
"""

import os
import re

from enforcement.sandbox.git.repository import Command, Repository

_NAMES = ("--name-only", "--no-renames")
_RESUMING = ("--continue", "--skip", "--abort")


class Forecast:
    def __init__(self, repository: Repository, command: Command, unchanged: set[str]) -> None:
        """`unchanged` are masked files that hold what the index does, whatever they look like here."""
        self._git, self._command, self._unchanged = repository, command, unchanged
        self._head = repository.resolve("HEAD") or repository.text("hash-object", "-t", "tree", os.devnull)

    def changes(self) -> set[str]:
        method = METHODS.get(self._command.name)
        return method(self) if method and not self._command.has("-h", "--help", "--quit", "--dry-run") else set()

    def _between(self, *commits: str) -> set[str]:
        """From the commit that is checked out to each of these."""
        compared = (self._git.names("diff-tree", "-r", *_NAMES, self._head, commit) for commit in commits if commit)
        return set().union(*compared)

    def _along(self, *revisions: str) -> set[str]:
        """What any of these commits changes."""
        plain = ("--format=", "--root", "--no-relative", "--no-show-signature", "--diff-merges=separate")
        return self._git.names("log", *plain, *_NAMES, *revisions, "--")

    def _reset_to(self, commit: str, paths: list[str]) -> set[str]:
        """What is discarded in going back to a commit, or with none to the index."""
        self._git.output("update-index", "-q", "--refresh")
        edited = self._git.names("diff-files", *_NAMES, "--", *paths) - self._unchanged
        return edited | (self._git.names("diff-index", "--cached", *_NAMES, commit, "--", *paths) if commit else set())

    def _set_aside(self, section: str) -> set[str]:
        command = self._command
        stashes = command.has("--autostash") or self._git.enabled(f"{section}.autoStash")
        return self._reset_to(self._head, []) if stashes and not command.has("--no-autostash") else set()

    def _branch(self, word: str) -> str:
        """A name that only a remote has stands for that remote's branch."""
        if "..." in word:
            return self._git.text("merge-base", *(side or "HEAD" for side in word.split("...", 1)))
        remote = ("for-each-ref", "--count=1", "--format=%(objectname)", f"refs/remotes/*/{word}")
        return self._git.resolve(word) or ("" if re.search(r"[*?\[]", word) else self._git.text(*remote))

    def checkout(self) -> set[str]:
        command = self._command
        target = self._branch(command.operands[0]) if command.operands else ""
        paths = command.operands[bool(target) :] + command.paths
        if command.has("--pathspec-from-file", "-p", "--patch") or (paths and command.name == "checkout"):
            return self._reset_to(target, paths)
        if command.name == "switch" and command.has("--orphan"):
            return self._git.names("ls-tree", "-r", "--full-tree", "--name-only", self._head)
        forced = command.has("-f", "--force", "--discard-changes", "-m", "--merge")
        return self._between(target) | (self._reset_to(self._head, []) if forced else set())

    def restore(self) -> set[str]:
        command, staged = self._command, self._command.has("-S", "--staged")
        if staged and not command.has("-W", "--worktree"):
            return set()
        source = self._branch(command.value("-s", "--source")) if command.has("-s", "--source") else ""
        return self._reset_to(source or (self._head if staged else ""), command.operands + command.paths)

    def reset(self) -> set[str]:
        target = self._git.resolve("".join(self._command.operands[:1])) or self._head
        if self._command.has("--keep"):
            return self._between(target)
        return self._reset_to(target, []) if self._command.has("--hard", "--merge") else set()

    def merge(self, commits: list[str] | None = None) -> set[str]:
        if self._command.has(*_RESUMING):
            return (
                self._git.names("diff-index", "--cached", *_NAMES, self._head)
                if self._command.has("--abort")
                else set()
            )
        found = self._set_aside("merge")
        for commit in filter(None, commits or map(self._git.resolve, self._command.operands or ["@{upstream}"])):
            base = self._git.text("merge-base", self._head, commit) or self._head
            found |= self._git.names("diff-tree", "-r", *_NAMES, base, commit) & self._between(commit)
        return found

    def rebase(self, commits: list[str] | None = None) -> set[str]:
        git, command = self._git, self._command
        if command.has(*_RESUMING):
            original = git.state("rebase-merge/orig-head") or git.state("rebase-apply/orig-head")
            return self._resume(original, git.state("rebase-merge/git-rebase-todo") or f"pick {self._head}..{original}")
        if command.has("--edit-todo", "--show-current-patch"):
            return set()
        named = commits or [git.resolve(word) for word in command.operands]
        upstream, branch = ["", *named, ""][:2] if command.has("--root") else [*named, "", ""][:2]
        upstream = upstream or ("" if command.has("--root") else git.resolve("@{upstream}"))
        if not upstream and not command.has("--root"):
            return set()
        onto = self._branch(command.value("--onto")) if command.has("--onto") else upstream
        replayed = self._along(f"{upstream}..{branch or self._head}" if upstream else branch or self._head)
        return self._between(onto, branch) | replayed | self._set_aside("rebase")

    def pull(self) -> set[str]:
        """The fetch has been done."""
        git, command = self._git, self._command
        fetched = re.findall(r"^(\w+)\t\t", git.state("FETCH_HEAD"), re.MULTILINE)
        key = f"branch.{git.text('branch', '--show-current')}.rebase"
        rebases = command.has("-r", "--rebase") or git.enabled("pull.rebase") or git.enabled(key)
        if not fetched:
            return set()
        return self.merge(fetched) | (self.rebase(fetched[:1]) if rebases and not command.has("--no-rebase") else set())

    def pick(self) -> set[str]:
        if self._command.has(*_RESUMING):
            return self._resume(self._git.state("sequencer/head"), self._git.state("sequencer/todo"))
        words = ["@{-1}" if word == "-" else word for word in self._command.operands]
        return self._along("--no-walk", *words) if words else set()

    def _resume(self, original: str, todo: str) -> set[str]:
        discarded = set() if self._command.has("--continue") else self._reset_to(self._head, [])
        if self._command.has("--abort"):
            return discarded | self._between(original)
        commits = re.findall(r"^\w+ (?:-[cC] )?([0-9a-f]{4,}(?:\.\.\w+)?)\b", todo, re.MULTILINE)
        return discarded | (self._along("--no-walk", *commits) if commits else set())

    def stash(self) -> set[str]:
        git, command = self._git, self._command
        verb, *words = command.operands or ["push"]
        if verb in {"push", "save"}:
            paths = command.paths + (words if verb == "push" else [])
            found = self._reset_to(self._head, paths)
            if command.has("-u", "--include-untracked", "-a", "--all"):
                ignored = [] if command.has("-a", "--all") else ["--exclude-standard"]
                found |= git.names("ls-files", "--others", "--full-name", *ignored, "--", *(paths or [":/"]))
            return found
        if verb not in {"pop", "apply", "branch"}:
            return set()
        name = "".join(words[verb == "branch" :][:1]) or "0"
        stash = git.resolve(f"stash@{{{name}}}" if name.isdigit() else name)
        found = git.names("diff-tree", "-r", *_NAMES, f"{stash}^1", stash)
        found |= git.names("ls-tree", "-r", "--full-tree", "--name-only", f"{stash}^3")
        return found | (self._between(f"{stash}^1") if verb == "branch" else set())

    def bisect(self) -> set[str]:
        git = self._git
        if self._command.operands[:1] in (["log"], ["terms"], ["visualize"], ["view"]):
            return set()
        marked = git.text("for-each-ref", "--format=%(objectname)", "refs/bisect").split()
        named = map(git.resolve, [*self._command.operands[1:], git.state("BISECT_START")])
        commits = [self._head, *marked, *filter(None, named)]
        return self._along(*commits, f"^{git.text('merge-base', '--octopus', *commits) or self._head}")

    def worktree(self) -> set[str]:
        """Of another worktree, and of what git keeps about it, every file."""
        git, (verb, *words) = self._git, self._command.operands or [""]
        if verb not in {"remove", "move", "prune"}:
            return set()
        named = os.path.realpath(os.path.join(git.top, git.text("rev-parse", "--show-prefix"), "".join(words[:1])))
        register, places = f"{git.common_dir}/worktrees", []
        for name in os.listdir(register) if os.path.isdir(register) else ():
            top = os.path.dirname(git.state(os.path.relpath(f"{register}/{name}/gitdir", git.git_dir)))
            if (
                (not os.path.isdir(top))
                if verb == "prune"
                else (top == named or top.endswith(f"/{''.join(words[:1])}"))
            ):
                places += [top, f"{register}/{name}"]
        return {f"{folder}/{name}" for place in places for folder, _, names in os.walk(place) for name in names}


METHODS = {
    "bisect": Forecast.bisect,
    "checkout": Forecast.checkout,
    "cherry-pick": Forecast.pick,
    "merge": Forecast.merge,
    "pull": Forecast.pull,
    "rebase": Forecast.rebase,
    "reset": Forecast.reset,
    "restore": Forecast.restore,
    "revert": Forecast.pick,
    "stash": Forecast.stash,
    "switch": Forecast.checkout,
    "worktree": Forecast.worktree,
}
