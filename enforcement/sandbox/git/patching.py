"""The files that `git apply` or `git am` would change.

Git removes every file of a patch before it writes any, so one that it cannot write would cost the others.
"""

import os
import shutil
import sys

from enforcement.sandbox.git.repository import Command, Repository

PATCHING = {"am", "apply"}

_ONLY_SHOWS = ("--check", "--stat", "--numstat", "--summary", "--cached")
_RESUMES = ("--continue", "--resolved", "-r", "--skip", "--abort", "--quit", "--show-current-patch")


def patched(git: Repository, command: Command) -> set[str]:
    if command.has("-h", "--help", *_RESUMES) or (command.has(*_ONLY_SHOWS) and not command.has("--apply")):
        return set()
    files = command.operands + command.paths
    given = _peek_at_input() if not files or "-" in files else ""
    options = [f"--directory={command.value('--directory')}"] * command.has("--directory")
    options += [word for word in command.rest if word.startswith(("--include=", "--exclude="))]
    options += [f"-p{command.value('-p')}"] * command.has("-p") + ["--recount"] * command.has("--recount")
    # A rename is listed under its new name alone, so the patch is read both ways.
    listed = [git.text("apply", "--numstat", "-z", *way, *options, "--", *files, given=given) for way in ([], ["-R"])]
    return {f"{git.top}/{entry.split(chr(9), 2)[-1]}" for text in listed for entry in text.split("\0") if entry}


def _peek_at_input() -> str:
    """Read standard input, and leave it for git to read again."""
    with open(os.memfd_create("patch"), "w+b") as spool:
        shutil.copyfileobj(sys.stdin.buffer, spool)
        spool.seek(0)
        text = os.fsdecode(spool.read())
        os.dup2(spool.fileno(), 0)
    os.lseek(0, 0, os.SEEK_SET)
    return text
