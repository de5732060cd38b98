"""How a placeholder is known: by a mark that it carries from the moment it is made, so no list of them can be lost."""

import os
import stat

MARK = stat.S_ISVTX
"""The sticky bit, which means nothing on what only its owner can write."""

FILES = {"commondir": b".\n", "config.worktree": b""}
"""Git cannot work with a directory in these places."""


def is_placeholder(path: str, status: os.stat_result) -> bool:
    """One that somebody has put real content in is one no longer."""
    if status.st_mode & (MARK | stat.S_IWOTH) != MARK:
        return False
    if not stat.S_ISDIR(status.st_mode):
        name = os.path.basename(path)
        return name in FILES and status.st_size == len(FILES[name])
    try:
        return all(is_placeholder(entry.path, entry.stat(follow_symlinks=False)) for entry in list(os.scandir(path)))
    except OSError:
        return False
