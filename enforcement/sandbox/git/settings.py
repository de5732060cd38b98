"""Git changes its configuration by replacing the file, so it is given a copy, and harmless changes are adopted."""

import os
import shutil
import stat
import subprocess
import tempfile
from collections.abc import Callable
from typing import Self

from authz.errors import InputError, ServiceError

MAX_BYTES = 8 << 20


class SettingsCopy:
    def __init__(self, git: str, path: str, scratch: str) -> None:
        self._git, self._path, self._before = git, path, _read(path)
        self.directory = tempfile.mkdtemp(dir=scratch)
        with open(f"{self.directory}/config", "wb") as file:
            file.write(self._before)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        shutil.rmtree(self.directory, ignore_errors=True)

    def adopt(self, check_keys: Callable[[list[str]], None]) -> None:
        """Write the copy over the real file, unless `check_keys` raises for the keys that differ."""
        after = _read(f"{self.directory}/config")
        if after == self._before:
            return
        old, new = self._values(self._before), self._values(after)
        check_keys(sorted(key for key in old.keys() | new.keys() if old.get(key) != new.get(key)))
        lock = f"{self._path}.lock"
        os.close(os.open(lock, os.O_CREAT | os.O_EXCL))
        try:
            if _read(self._path) != self._before:
                raise ServiceError(f"`{self._path}` was changed meanwhile, so git's change to it was not saved")
            # In place: a new file would have no wall in the sandboxes that are running.
            with open(os.open(self._path, os.O_WRONLY | os.O_NOFOLLOW), "wb") as file:
                file.write(after.ljust(len(self._before), b"\n"))
                file.truncate(len(after))
        finally:
            os.unlink(lock)

    def _values(self, text: bytes) -> dict[str, list[bytes]]:
        listing = [self._git, "config", "--file", "-", "--no-includes", "--list", "-z"]
        done = subprocess.run(listing, input=text, capture_output=True, cwd="/", env={}, check=False)
        if done.returncode:
            raise InputError(f"git's change to `{self._path}` is not valid, and was not saved")
        values: dict[str, list[bytes]] = {}
        for entry in filter(None, done.stdout.split(b"\0")):
            values.setdefault(os.fsdecode(entry.partition(b"\n")[0]), []).append(entry)
        return values


def _read(path: str) -> bytes:
    with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
        status = os.fstat(file.fileno())
        if not stat.S_ISREG(status.st_mode) or status.st_size > MAX_BYTES:
            raise InputError(f"git's configuration must be a plain file of at most {MAX_BYTES >> 20} MiB")
        return file.read(MAX_BYTES)
