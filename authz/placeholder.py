"""How a placeholder is known: by a mark that it carries from the moment it is made, so no list of them can be lost."""

import os
import stat

MARK = stat.S_ISVTX
"""The sticky bit, which means nothing on what only its owner can write."""

GIT_FILES = {"commondir": b".\n", "config.worktree": b""}
_SETTINGS = {".json": b"{}\n", ".jsonc": b"{}\n", ".toml": b"", ".yaml": b"", ".yml": b"", ".env": b""}


def file_contents(name: str) -> bytes | None:
    """What a file of this name holds when it says nothing. None if that is not known."""
    return GIT_FILES.get(name, _SETTINGS.get("." + name.rpartition(".")[2]))


def is_placeholder(path: str, status: os.stat_result) -> bool:
    """One that somebody has put real content in is one no longer."""
    if status.st_mode & (MARK | stat.S_IWOTH) != MARK:
        return False
    if not stat.S_ISDIR(status.st_mode):
        contents = file_contents(os.path.basename(path))
        return contents is not None and stat.S_ISREG(status.st_mode) and status.st_size == len(contents)
    try:
        return all(is_placeholder(entry.path, entry.stat(follow_symlinks=False)) for entry in list(os.scandir(path)))
    except OSError as error:
        return isinstance(error, FileNotFoundError) and not os.path.lexists(path)
