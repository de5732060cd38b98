"""Where a plain `git push` goes."""

import re

from authz.access import Command

_HARMLESS_FLAGS = {"--set-upstream", "--quiet", "-q", "--verbose", "-v", "--porcelain", "--progress", "--no-verify"}
_REMOTE = re.compile(r"\w[\w.-]*")
_REFSPEC = re.compile(r"(?:[\w./~^@-]+:)?(?:refs/heads/)?(?!refs/|heads/|tags/|HEAD$)(\w[\w./-]*)")


def destination(command: Command) -> str:
    """`REMOTE/BRANCH` for a push that adds to one named branch and does nothing else. Otherwise empty."""
    if (command.program, command.subcommand, len(command.operands)) != ("git", "push", 2):
        return ""
    remote, refspec = command.operands
    branch = _REFSPEC.fullmatch(refspec)
    return f"{remote}/{branch[1]}" if branch and _REMOTE.fullmatch(remote) and command.flags <= _HARMLESS_FLAGS else ""
