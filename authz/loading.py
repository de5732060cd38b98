"""Reading the layers from disk, so that a saved edit applies to the next call and no call sees half of one."""

import fcntl
import os
import signal
import stat
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cache
from typing import Any

from authz.errors import PolicyError
from authz.files import Watch, without_waiting
from authz.places import PROJECT_LAYER, SHIPPED_POLICIES, Places
from authz.policy.compile import LayerFiles, Policy, Texts, compile_policy
from authz.policy.layout import CONFIG, CONTRACT, POLICIES, PROFILES

MAX_FILE_BYTES = 8 << 20
KEPT_POLICIES = 64

_SAVE_S = 2.0
_QUIET_NS = 50_000_000


@cache
def shipped(name: str) -> str:
    with open(os.path.join(SHIPPED_POLICIES, name), encoding="utf-8") as file:
        return file.read()


def builtin_layer() -> LayerFiles:
    return LayerFiles("builtin", SHIPPED_POLICIES, (("builtin.cedar", shipped("builtin.cedar")),))


@dataclass
class _Loaded:
    watch: Watch
    files: tuple[LayerFiles, ...]
    result: Policy | PolicyError


class Loader:
    def __init__(self, places: Places, on_load: Callable[[str, Policy], None]) -> None:
        self._places, self._on_load = places, on_load
        self._loaded: dict[tuple[str, bool, str, Texts | None], _Loaded] = {}
        self._locks: dict[str, threading.Lock] = {}

    def policy(self, project: str, *, accepted: bool, profile: str = "", held: Texts | None = None) -> Policy:
        """The policy as it is on disk now, but with any `held` texts in place of the project's own.

        Raises:
            PolicyError: it is missing or invalid.

        """
        key = project, accepted, profile, held
        loaded = self._loaded.get(key)
        if loaded is None or not loaded.watch.current():
            with self._locks.setdefault(project, threading.Lock()):
                loaded = self._reload(self._loaded.get(key), project, profile, held, accepted=accepted)
                if len(self._loaded) >= KEPT_POLICIES and key not in self._loaded:
                    self._loaded.clear()
                self._loaded[key] = loaded
        if isinstance(loaded.result, PolicyError):
            raise PolicyError(loaded.result.cause, loaded.result.path, loaded.result.line)
        return loaded.result

    def _reload(
        self, before: _Loaded | None, project: str, profile: str, held: Texts | None, *, accepted: bool
    ) -> _Loaded:
        reading = self._read(before, project, held, accepted=accepted)
        files = tuple(reading.layers)
        if before and before.files == files:
            return _Loaded(reading.watch, files, before.result)
        try:
            policy = compile_policy(shipped("schema.cedarschema"), files, project, self._places.home, profile)
        except PolicyError as error:
            return _Loaded(reading.watch, files, error)
        self._on_load(project, policy)
        return _Loaded(reading.watch, files, policy)

    def _read(self, before: _Loaded | None, project: str, held: Texts | None, *, accepted: bool) -> "_Reading":
        deadline = time.monotonic() + _SAVE_S
        directory = os.path.join(project, PROJECT_LAYER)
        while True:
            reading = _Reading()
            try:
                reading.add_above_projects(self._places)
                if held is None:
                    reading.add("project", directory, trusted=accepted)
                else:
                    reading.layers.append(LayerFiles("project", directory, held, accepted))
            except OSError as error:
                if (
                    isinstance(error, FileNotFoundError)
                    and not reading.watch.unchanged()
                    and time.monotonic() < deadline
                ):
                    continue
                raise PolicyError(f"cannot be read: {error.strerror}", error.filename or directory) from None
            if reading.whole(before.watch if before else Watch()):
                break
            if time.monotonic() > deadline:
                raise PolicyError("is still being written: finish saving it", reading.unfinished or directory)
            time.sleep(0.002)
        if accepted and held is None and reading.watch.stamps[directory] is None:
            raise PolicyError("is missing: restore it, or run `cedargate init` in the project", directory)
        return reading


def read_layers(places: Places, directory: str | None) -> list[LayerFiles]:
    """Every layer as it is now, with `directory` as an accepted project's.

    Raises:
        PolicyError: a file is misplaced or cannot be read.

    """
    with _reading_once() as reading:
        reading.add_above_projects(places)
        if directory:
            reading.add("project", directory)
    return reading.layers


def read_layer(name: str, directory: str) -> list[LayerFiles]:
    """The built-in layer and one other. Raises PolicyError as `read_layers` does."""
    with _reading_once() as reading:
        reading.add(name, directory)
    return reading.layers


@contextmanager
def _reading_once() -> Iterator["_Reading"]:
    reading = _Reading()
    try:
        yield reading
    except OSError as error:
        raise PolicyError(f"cannot be read: {error.strerror}", error.filename or "") from None
    if reading.unfinished:
        raise PolicyError("is still being written: finish saving it", reading.unfinished)


class _Reading:
    """One attempt at reading every layer."""

    def __init__(self) -> None:
        self.watch = Watch()
        self.layers = [builtin_layer()]
        self.unfinished = ""
        self._doubtful = False

    def add(self, name: str, directory: str, *, trusted: bool = True) -> None:
        texts = [(file, self._text(f"{directory}/{file}")) for file in self._names(directory)]
        self.layers.append(LayerFiles(name, directory, tuple(texts), trusted))

    def add_above_projects(self, places: Places) -> None:
        """Joining a hub restarts the daemon, so a solo user's calls need not watch for it."""
        if places.enrolled:
            from authz.hub import standing

            self.layers += standing.layers(places, self.watch)
        self.add("system", places.system_layer)
        self.add("user", places.user_layer)

    def whole(self, before: Watch) -> bool:
        """Editors empty a file, or rename it away, before they write. Such a state counts once it has lasted."""
        stamps = self.watch.stamps
        vanished = any(taken and not stamps.get(path) for path, taken in before.stamps.items())
        fresh = any(taken and abs(time.time_ns() - taken[3]) < _QUIET_NS for taken in stamps.values())
        return not self.unfinished and not (fresh and (vanished or self._doubtful)) and self.watch.unchanged()

    def _listing(self, directory: str) -> list[str]:
        if self.watch.see(directory) is None:
            if os.path.islink(directory):
                raise PolicyError("is a link to nothing", directory)
            return []
        return sorted(name for name in os.listdir(directory) if not name.startswith((".", "#")) and name[-1] != "~")

    def _names(self, directory: str) -> Iterator[str]:
        """The files to load. One that its author plainly meant to count, and that would not, is an error."""
        for name in self._listing(directory):
            if name in {CONFIG, CONTRACT}:
                yield name
            elif name in {POLICIES, PROFILES}:
                yield from self._cedar_files(directory, name)
            elif name.lower().endswith(".cedar"):
                raise PolicyError(f"would be ignored here: move it into `{POLICIES}/`", f"{directory}/{name}")
            elif meant := _meant(name):
                raise PolicyError(f"would be ignored: name it `{meant}`", f"{directory}/{name}")

    def _cedar_files(self, directory: str, below: str) -> Iterator[str]:
        for name in self._listing(f"{directory}/{below}"):
            path = f"{directory}/{below}/{name}"
            if os.path.isdir(path):
                yield from self._cedar_files(directory, f"{below}/{name}")
            elif name.lower().endswith(".cedar"):
                yield f"{below}/{name}"
            elif name.lower().endswith(".cedar.txt") or get_close_matches(name.rpartition(".")[2], ["cedar"], 1, 0.75):
                raise PolicyError("would be ignored: end its name in `.cedar`", path)
            elif name in {CONFIG, CONTRACT}:
                raise PolicyError(f"would be ignored here: move it into `{directory}`", path)

    def _text(self, path: str) -> str:
        self.watch.see(path)
        with open(path, encoding="utf-8-sig", opener=without_waiting) as file:
            status = os.fstat(file.fileno())
            if not stat.S_ISREG(status.st_mode) or status.st_size > MAX_FILE_BYTES:
                raise PolicyError(f"must be a plain file of at most {MAX_FILE_BYTES >> 20} MiB", path)
            self._doubtful |= not status.st_size
            try:
                # Linux refuses a read lease on a file that is open for writing. SIGURG is ignored; SIGIO would kill.
                fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)
                fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
            except BlockingIOError:
                self.unfinished = path
                return ""
            except (OSError, AttributeError):
                self._doubtful = True
            try:
                return file.read()
            except UnicodeDecodeError as error:
                line = error.object.count(b"\n", 0, error.start) + 1
                raise PolicyError("is not UTF-8 text: save it as UTF-8", path, line) from None


def _meant(name: str) -> str:
    """The entry of a layer that a name is a near miss for. A backup such as `config.toml.bak` is none."""
    stem, _, ending = name.lower().removesuffix(".txt").partition(".")
    endings = {CONFIG: {"toml"}, CONTRACT: {"yaml", "yml"}, POLICIES: {""}, PROFILES: {""}}
    stems = {entry.partition(".")[0]: entry for entry in endings if ending in endings[entry]}
    return next((stems[close] for close in get_close_matches(stem, stems, 1, 0.7)), "")


def past_policy(layers: list[dict[str, Any]], project: str, home: str, profile: str) -> Policy:
    """From the files that the store kept. Raises PolicyError if today's schema does not take them.

    Projects with the same files share a version, so the project's layer is put where this one has it.
    """
    files = [
        LayerFiles(
            layer["name"],
            f"{project}/{PROJECT_LAYER}" if layer["name"] == "project" else layer["directory"],
            tuple(map(tuple, layer["texts"])),
            layer["trusted"],
        )
        for layer in layers
    ]
    return compile_policy(shipped("schema.cedarschema"), files, project, home, profile)
