"""A worktree's files as a git tree. The index and the objects are the service's own, so no agent sees or sways them."""

import json
import os
import subprocess
import tempfile

from authz.autostart import private_directory
from authz.errors import ServiceError
from authz.facts import git
from authz.places import PROJECT_LAYER, SYSTEM_PATH
from authz.text import encodable

TIMEOUT_S = 300

_PLAIN = ["-c", "core.fsmonitor=false", "-c", "core.hooksPath=/dev/null", "-c", "core.sparseCheckout=false"]


class Snapshots:
    def __init__(self, worktree: str, store: str, home: str) -> None:
        """Paths are below `worktree`, which need not be the top of its checkout."""
        found = git.checkout(worktree)
        if found is None or not os.path.isdir(worktree):
            raise ServiceError(f"`{worktree}` is not in a git checkout: if it was removed, `git worktree add` it again")
        self._worktree, self._store = worktree, private_directory(store)
        self._environment = {
            "PATH": SYSTEM_PATH,
            "HOME": home,
            "GIT_DIR": found.git_dir,
            "GIT_WORK_TREE": found.top,
            "GIT_OBJECT_DIRECTORY": private_directory(f"{store}/objects"),
            "GIT_ALTERNATE_OBJECT_DIRECTORIES": json.dumps(f"{found.common_dir}/objects", ensure_ascii=False),
            "GIT_NO_REPLACE_OBJECTS": "1",
        }

    def take(self) -> str:
        """The hash of all that git would commit: tracked files, and others that it does not ignore."""
        with tempfile.TemporaryDirectory(dir=self._store) as scratch:
            self._git("read-tree", self.tree_of("HEAD") or "--empty", index=scratch)
            names = self._git("ls-files", "-z", "--cached", "--others", "--exclude-standard", index=scratch)
            # Git would leave a nested repository out without a word, as its name ends in a slash.
            listed = b"\0".join(name.rstrip(b"/") for name in names.split(b"\0"))
            update = "update-index", "-z", "--add", "--remove", "--replace", "--stdin"
            self._git(*update, given=listed, index=scratch)
            return self._git("write-tree", index=scratch).decode().strip()

    def resolve(self, revision: str) -> str:
        """Empty if there is no such object."""
        return self._text("rev-parse", "--verify", "--quiet", "--end-of-options", revision)

    def tree_of(self, revision: str) -> str:
        return self.resolve(f"{revision}^{{tree}}")

    def merge_base(self, one: str, other: str) -> str:
        return self._text("merge-base", "--end-of-options", one, other)

    def paths(self, tree: str) -> list[str]:
        return list(self.changes(self.empty(), tree))

    def branch(self) -> str:
        return self._text("symbolic-ref", "--quiet", "--short", "HEAD")

    def changes(self, before: str, after: str) -> dict[str, str]:
        """Each path that differs, with its new mode and hash. Those of a deleted file are empty.

        The policy is left out: no agent can change it, and a human's edit of it is no part of anyone's work.
        """
        fields = self._git("diff-tree", "-r", "-z", "--no-renames", "--relative", before, after).split(b"\0")
        return {
            encodable(os.fsdecode(path)): "" if line.endswith(b"D") else " ".join(line.decode().split()[1:4:2])
            for line, path in zip(fields[::2], fields[1::2], strict=False)
            if not path.startswith(f"{PROJECT_LAYER}/".encode())
        }

    def committed(self, paths: list[str]) -> dict[str, str]:
        """The hash that each file or directory has in HEAD. Empty where it has none."""
        names = "".join(f"HEAD:./{path}\n" for path in paths).encode()
        lines = self._git("cat-file", "--batch-check=%(objectname)", given=names).decode().split("\n")
        return {path: "" if line.endswith(" missing") else line for path, line in zip(paths, lines, strict=False)}

    def diff(self, before: str, after: str, *, binary: bool = True) -> bytes:
        options = "-p", "--no-renames", "--no-ext-diff", "--no-textconv", *["--binary"] * binary
        return self._git("diff-tree", *options, before, after)

    def has_change(self, tree: str, before: str, after: str) -> bool:
        """Whether merging what changed from `before` to `after` into `tree` would change nothing."""
        old, new, there = self.changes(after, before), self.changes(before, after), self.changes(after, tree)
        return all(self._absorbs(there[path], old[path], new[path]) for path in new.keys() & there.keys())

    def _absorbs(self, *entries: str) -> bool:
        """For one file as it is there, as it was, and as it became."""
        if not all(entry.startswith("100") for entry in entries):
            return False
        there, old, new = (entry.split()[0] for entry in entries)
        with tempfile.TemporaryDirectory(dir=self._store) as scratch:
            texts = [self._git("cat-file", "blob", entry.split()[1]) for entry in entries]
            for number, text in enumerate(texts):
                with open(f"{scratch}/{number}", "wb") as file:
                    file.write(text)
            merged = self._git("merge-file", "--stdout", *(f"{scratch}/{n}" for n in range(3)), may_fail=True)
        return new in {old, there} and bool(merged) and merged == texts[0]

    def _text(self, *arguments: str) -> str:
        return self._git(*arguments, may_fail=True).decode(errors="replace").strip()

    def empty(self) -> str:
        return self._git("mktree").decode().strip()

    def _git(self, *arguments: str, given: bytes = b"", index: str = "", may_fail: bool = False) -> bytes:
        environment = self._environment | ({"GIT_INDEX_FILE": f"{index}/index"} if index else {})
        try:
            done = subprocess.run(
                ["git", *_PLAIN, *arguments],
                cwd=self._worktree,
                env=environment,
                input=given,
                capture_output=True,
                timeout=TIMEOUT_S,
                check=False,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise ServiceError(f"git cannot look at `{self._worktree}`: {error}") from None
        if done.returncode and not may_fail:
            raise ServiceError(f"git cannot look at `{self._worktree}`: {done.stderr.decode(errors='replace').strip()}")
        return done.stdout
