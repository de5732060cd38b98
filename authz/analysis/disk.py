"""The file system as a command would find it: the real tree, plus what the command has made so far.

This is the only module of the analysis that touches the disk, and it never changes it.
"""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from authz.access import UNKNOWN
from authz.analysis import patterns
from authz.analysis.limits import MAX_TEXT_BYTES, AnalysisError, Budget

MAX_LINK_HOPS = 40
MAX_PATH_CHARS = 4096


def absolute(word: str, cwd: str) -> str:
    return word if word.startswith(("/", UNKNOWN)) else f"{cwd.rstrip('/')}/{word}"


class Disk:
    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self._made: dict[str, dict[str, bool]] = {}
        self._settled: dict[str, bool] = {}
        """For what the command made a directory or removed, whether it is now sure to be a directory."""
        self._links: dict[str, str] = {}
        self._texts: dict[str, str] = {}

    def make(self, path: str, *, directory: bool = False) -> None:
        """Note a new entry, and the directories that must hold it."""
        if UNKNOWN in path or len(path) > MAX_PATH_CHARS:
            return
        parent, name = os.path.split(os.path.normpath(path))
        while name and not self._made.setdefault(parent, {}).get(name):
            self._made[parent][name] = directory
            (parent, name), directory = os.path.split(parent), True

    def settle(self, path: str, *, directory: bool) -> None:
        """Note that a path is now sure to be a directory, or else that nothing at or below it is."""
        path = os.path.normpath(path)
        self._settled.pop(path, None)
        self._settled[path] = directory

    @contextmanager
    def branch(self) -> Iterator[None]:
        """Commands that may not run. Afterwards, the directories that they made are no longer sure."""
        self._budget.characters.spend(len(self._settled))
        sure = {path for path, directory in self._settled.items() if directory}
        yield
        self._settled = {path: directory and path in sure for path, directory in self._settled.items()}

    def link(self, path: str, target: str) -> None:
        parent, name = os.path.split(os.path.normpath(path))
        self._links[os.path.join(self._resolve(parent), name)] = target

    def store(self, path: str, text: str | None) -> None:
        """Note what a file now holds, or with None that the analysis cannot tell."""
        if text is not None:
            self._texts[os.path.normpath(path)] = text
        elif self._texts:
            self._texts.pop(os.path.normpath(path), None)

    def stored(self, path: str) -> str | None:
        """What this command wrote to a file."""
        return self._texts.get(os.path.normpath(path)) if self._texts else None

    def text(self, path: str) -> str | None:
        """What a regular file holds, for the few inputs that name further files, such as a patch."""
        found = self._stat(path)
        if not found or not stat.S_ISREG(found.st_mode):
            return None
        if found.st_size > 16 * MAX_TEXT_BYTES:
            raise AnalysisError("it takes its input from a file of over 16 MiB")
        with suppress(OSError), open(self.through_links(path), encoding="utf-8", errors="replace") as file:
            self._budget.characters.spend(found.st_size // 4)
            return file.read(found.st_size).replace(UNKNOWN, "")
        return None

    def data(self, path: str) -> bytes:
        found = self._stat(path)
        if found and stat.S_ISREG(found.st_mode):
            self._budget.characters.spend(found.st_size // 256)
            with suppress(OSError, ValueError), open(self.through_links(path), "rb") as file:
                return file.read(found.st_size)
        return b""

    def link_target(self, path: str) -> str | None:
        with suppress(OSError, ValueError):
            return self._links.get(path) or os.readlink(path)
        return None

    def through_links(self, path: str, *, follow: bool = True) -> str:
        """Where a path leads once the links that this command made are in place."""
        if not self._links or not path.startswith("/"):
            return path
        parent, name = os.path.split(path)
        return self._resolve(path) if follow else os.path.join(self._resolve(parent), name)

    def exists(self, path: str) -> bool:
        return self._made_as(path) is not None or self._stat(path, follow=False) is not None

    def is_directory(self, path: str) -> bool:
        found = self._stat(path)
        return stat.S_ISDIR(found.st_mode) if found else bool(self._made_as(self.through_links(path)))

    def is_surely_directory(self, path: str) -> bool:
        self._budget.characters.spend(len(self._settled))
        found = self._stat(path)
        if found and not stat.S_ISDIR(found.st_mode):
            return False
        inside = os.path.normpath(path) + "/"
        for other, directory in reversed(self._settled.items()):
            if (other + "/").startswith(inside) if directory else inside.startswith(other + "/"):
                return directory
        return found is not None

    def is_empty(self, path: str) -> bool:
        found = self._stat(path, follow=False)
        if found and stat.S_ISDIR(found.st_mode):
            with suppress(OSError), os.scandir(path) as entries:
                return next(entries, None) is None
        return not found or not found.st_size

    def glob(self, pattern: str, cwd: str, options: frozenset[str]) -> list[str]:
        """The matches of a shell pattern, spelled as the pattern is."""
        found = ["/" if pattern.startswith("/") else ""]
        segments = pattern.lstrip("/").split("/")
        for position, segment in enumerate(segments, 1):
            last = position == len(segments)
            if segment == "**" and "globstar" in options:
                found = [path for base in found for path in self._below(base, cwd, options, files=last)]
                continue
            if patterns.has_magic(segment):
                found = [base + name for base in found for name in self._matches(base, segment, cwd, options)]
            else:
                found = [base + patterns.unescape(segment) for base in found]
                found = [path for path in found if self.exists(absolute(path, cwd))]
            if not last:
                found = [path + "/" for path in found if self.is_directory(absolute(path, cwd))]
        return sorted(filter(None, found))

    def _matches(self, base: str, segment: str, cwd: str, options: frozenset[str]) -> list[str]:
        directory = absolute(base, cwd)
        names = set(self._made.get(os.path.normpath(directory), ()))
        with suppress(OSError, ValueError):
            names.update(os.listdir(self.through_links(directory)))
        self._budget.paths.spend(len(names) + 1)
        hidden = segment.startswith(".") or "(." in segment or "dotglob" in options
        matches = patterns.matcher(segment, ignore_case="nocaseglob" in options)
        return [name for name in names if (hidden or name[0] != ".") and matches(name)]

    def _below(self, top: str, cwd: str, options: frozenset[str], *, files: bool) -> list[str]:
        found, pending = [top], [top]
        while pending:
            base = pending.pop()
            for name in self._matches(base, "*", cwd, options):
                entry = self._stat(absolute(base + name, cwd), follow=False)
                if entry and stat.S_ISDIR(entry.st_mode):
                    pending.append(f"{base}{name}/")
                    found.append(pending[-1])
                elif files:
                    found.append(base + name)
        return found

    def _made_as(self, path: str) -> bool | None:
        parent, name = os.path.split(os.path.normpath(path))
        return self._made.get(parent, {}).get(name)

    def _stat(self, path: str, *, follow: bool = True) -> os.stat_result | None:
        try:
            return os.stat(self.through_links(path, follow=follow), follow_symlinks=follow)
        except (OSError, ValueError):
            return None

    def _resolve(self, path: str) -> str:
        resolved, pending, hops = "", path.split("/")[::-1], 0
        while pending:
            name = pending.pop()
            self._budget.paths.spend()
            if name == "..":
                resolved = resolved.rpartition("/")[0]
            elif name not in {"", "."}:
                target = self.link_target(f"{resolved}/{name}") if hops < MAX_LINK_HOPS else None
                if target is None:
                    resolved = f"{resolved}/{name}"
                elif target.startswith(UNKNOWN):
                    return "/".join([target, *reversed(pending)])
                else:
                    hops += 1
                    resolved = "" if target.startswith("/") else resolved
                    pending += target.split("/")[::-1]
        return resolved or "/"
