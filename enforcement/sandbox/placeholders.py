"""Placeholders: a wall can only be mounted on something that exists.

Removing one drops its wall in every running sandbox. So whoever has running processes shares a lock on the workspace,
and placeholders are removed only by someone who holds that lock alone.
"""

import fcntl
import os
import stat

from authz.placeholder import GIT_FILES, MARK, file_contents, is_placeholder


def _is_one(path: str) -> bool:
    try:
        return is_placeholder(path, os.lstat(path))
    except OSError:
        return False


def vacate(path: str) -> None:
    """Remove the placeholder at `path`, if there is one. Nothing that has real content can be removed this way."""
    try:
        if not _is_one(path):
            return
        if not os.path.isdir(path):
            os.unlink(path)
            return
        for name in os.listdir(path):
            vacate(f"{path}/{name}")
        os.rmdir(path)
    except OSError:
        return


def make_way(path: str) -> None:
    """For a file that is about to be written from outside. The placeholders above it become real directories."""
    vacate(path)
    while (path := os.path.dirname(path)).strip("/"):
        if _is_one(path):
            _unmark(path)


def _unmark(path: str) -> None:
    try:
        mode = os.lstat(path).st_mode
        if mode & MARK and not stat.S_ISLNK(mode):
            os.chmod(path, stat.S_IMODE(mode) & ~MARK)
    except OSError:
        return


class Placeholders:
    def __init__(self, workspace: str) -> None:
        self._workspace = workspace
        self._lock: int | None = None
        self.held: set[str] = set()

    def hold(self, paths: list[str], unwanted: list[str]) -> None:
        """Raises OSError if one cannot be made although a command could make something there."""
        for path in unwanted:
            vacate(path)
        if self._lock is None:
            self._lock = os.open(self._workspace, os.O_RDONLY | os.O_DIRECTORY)
        fcntl.flock(self._lock, fcntl.LOCK_SH)
        for path in paths:
            self._make(path)

    def release(self) -> None:
        """Call this when no process needs them. While someone else's still do, they stay in `held`."""
        if self._lock is None and not self.held:
            return
        lock, self._lock = self._lock, None
        try:
            lock = os.open(self._workspace, os.O_RDONLY | os.O_DIRECTORY) if lock is None else lock
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            while self.held:
                vacate(path := max(self.held))
                _unmark(path)
                self.held.remove(path)
        except BlockingIOError:
            return
        except OSError:
            self.held.clear()
        finally:
            if lock is not None:
                os.close(lock)

    def _make(self, path: str) -> None:
        parent, name = os.path.split(path)
        if not os.path.lexists(parent) or (parent not in self.held and _is_one(parent)):
            self._make(parent)
        try:
            # In a workspace a file would show in `git status`. Git itself cannot work with a directory.
            contents = file_contents(name)
            if contents is not None and (name in GIT_FILES or not _in_checkout(parent, self._workspace)):
                # Nobody must see it half written.
                staged = os.open(parent, os.O_TMPFILE | os.O_WRONLY, MARK | 0o644)
                try:
                    os.write(staged, contents)
                    os.link(f"/proc/self/fd/{staged}", path, src_dir_fd=staged, follow_symlinks=True)
                finally:
                    os.close(staged)
            else:
                os.mkdir(path, MARK | 0o755)
        except FileExistsError:
            if not _is_one(path):
                return
        except OSError:
            # Where the user cannot write, and cannot change that, no command can either.
            if os.path.isdir(parent) and (os.stat(parent).st_uid == os.geteuid() and not _read_only(parent)):
                raise
            return
        self.held.add(path)


def _read_only(path: str) -> bool:
    return bool(os.statvfs(path).f_flag & os.ST_RDONLY)


def _in_checkout(directory: str, workspace: str) -> bool:
    while directory not in {"/", workspace} and not os.path.lexists(f"{directory}/.git"):
        directory = os.path.dirname(directory)
    return directory != "/"
