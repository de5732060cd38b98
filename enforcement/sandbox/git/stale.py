"""Protected files that a checkout left behind.

A git that did not come by the stand-in, or a library, moves HEAD and exits 0 although it could not replace a protected
file. The file then looks edited, and staging everything would undo the work of whoever had changed it.
"""

import os

from enforcement.sandbox.git.repository import Repository

_MOVES = 30


def stale_files(git: Repository, protected: list[str]) -> list[str]:
    """Those that differ from the index, and hold just what they did before HEAD last moved."""
    if not protected:
        return []
    status = ("--no-optional-locks", "status", "--porcelain", "-z", "--no-renames", "-uall")
    entries = git.text(*status, "--", *git.exactly(protected)).split("\0")
    edited = [entry[3:] for entry in entries if entry and entry[1] in "MD?" and "\n" not in entry]
    if not edited:
        return []
    moves = [line.split(" ", 1) for line in git.text("reflog", f"-{_MOVES}", "--format=%H %gs").splitlines()]
    # A commit leaves the tree alone, and a reset may be meant to.
    earlier = {
        before[0]
        for after, before in zip(moves, moves[1:], strict=False)  # noqa: RUF007
        if not after[-1].startswith(("reset", "commit"))
    }
    return [name for name in edited if _held_before(git, name, earlier)]


def _held_before(git: Repository, name: str, commits: set[str]) -> bool:
    path = f"{git.top}/{name}"
    held = git.text("cat-file", "--batch-check=%(objectname)", given="".join(f"{c}:{name}\n" for c in commits))
    if not os.path.isfile(path):
        return any(line.endswith(" missing") for line in held.splitlines())
    untouched = os.stat(path).st_ctime_ns <= os.stat(f"{git.git_dir}/logs/HEAD").st_mtime_ns if commits else False
    return untouched and git.text("hash-object", "--", path) in held.splitlines()
