"""What is not worth copying: what git would ignore, and well-known caches, in a repository or not."""

import os
import subprocess
from contextlib import suppress
from functools import cached_property

from pathspec import GitIgnoreSpec

from authz.files import Watch

_CACHES = {".git", ".hg", ".svn", ".jj", "node_modules", "__pycache__", ".tox"}
_CACHE_MARKS = ("CACHEDIR.TAG", "pyvenv.cfg")


class Ignores:
    def __init__(self, root: str) -> None:
        self._root, self._watch = root, Watch()
        self._specs: dict[str, list[tuple[int, GitIgnoreSpec]]] = {}

    def stale(self) -> bool:
        return not self._watch.unchanged()

    def forget(self) -> None:
        """After a `.gitignore` has changed."""
        self._specs, self._watch = {}, Watch()
        self.__dict__.pop("_tracked", None)

    def ignored(self, path: str, *, directory: bool) -> bool:
        parent, _, name = path.rpartition("/")
        if name in _CACHES or (directory and (self._is_cache(path) or self._is_worktree(path))):
            return path not in self._tracked
        for length, spec in self._specs_for(parent):
            if (verdict := spec.check_file(path[length:] + "/" * directory).include) is not None:
                return verdict and path not in self._tracked
        return False

    def _is_cache(self, path: str) -> bool:
        return any(os.access(f"{path}/{mark}", os.F_OK) for mark in _CACHE_MARKS)

    def _is_worktree(self, path: str) -> bool:
        """It is a workspace of its own."""
        return os.path.isfile(f"{path}/.git") and "/worktrees/" in "".join(_lines(f"{path}/.git"))

    def _specs_for(self, directory: str) -> list[tuple[int, GitIgnoreSpec]]:
        """The nearest first, each with the length of its directory's prefix."""
        if directory not in self._specs:
            self._watch.see(f"{directory}/.gitignore")
            top = len(directory) <= len(self._root)
            lines = (self._repository_lines() if top else []) + _lines(f"{directory}/.gitignore")
            above = [] if top else self._specs_for(directory.rpartition("/")[0])
            self._specs[directory] = above
            # A pattern that cannot be read ignores nothing, so more is copied, never less.
            with suppress(ValueError):
                if any(line.strip() and line[0] != "#" for line in lines):
                    self._specs[directory] = [(len(directory) + 1, GitIgnoreSpec.from_lines(lines)), *above]
        return self._specs[directory]

    def _repository_lines(self) -> list[str]:
        """The user's own patterns, then the repository's."""
        if not (exclude := self._git("rev-parse", "--git-path", "info/exclude")):
            return []
        usual = os.path.join(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"), "git/ignore")
        files = self._git("config", "--path", "core.excludesFile") or usual, exclude
        return [line for name in files for line in _lines(os.path.join(self._root, name))]

    def _git(self, *arguments: str) -> str:
        command = ["git", "-c", "core.fsmonitor=", "-C", self._root, *arguments]
        try:
            return os.fsdecode(subprocess.run(command, capture_output=True, timeout=30, check=False).stdout).strip("\n")
        except (OSError, subprocess.TimeoutExpired):
            return ""

    @cached_property
    def _tracked(self) -> frozenset[str]:
        """Files that git tracks though a pattern names them, and the directories on the way."""
        names = [name.split("/") for name in self._git("ls-files", "-zci", "--exclude-standard").split("\0") if name]
        return frozenset("/".join([self._root, *parts[:end]]) for parts in names for end in range(1, len(parts) + 1))


def _lines(path: str) -> list[str]:
    if not os.path.isfile(path) or not os.access(path, os.R_OK):
        return []
    with open(path, encoding="utf-8-sig", errors="surrogateescape") as file:
        return file.read(1 << 20).splitlines()
