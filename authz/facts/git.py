"""What git's own files say of a workspace. Running git would cost more than a whole decision."""

import os
import re
from collections.abc import Container, Iterator
from itertools import chain
from typing import NamedTuple

from authz.files import Watch, watched, without_waiting
from authz.nesting import within
from authz.places import PROJECT_LAYER


class Checkout(NamedTuple):
    top: str
    git_dir: str
    common_dir: str


def ancestors(path: str) -> Iterator[str]:
    """`path`, and each directory above it."""
    yield path
    while (parent := os.path.dirname(path)) != path:
        yield (path := parent)


def _text(path: str, watch: Watch | None = None) -> str:
    if watch:
        watch.see(path)
    try:
        with open(path, encoding="utf-8", errors="surrogateescape", opener=without_waiting) as file:
            return file.read(16 << 20).strip()
    except (OSError, ValueError, TypeError):
        return ""


def _pointer(path: str, watch: Watch | None = None) -> str:
    """Where a file such as `commondir` points."""
    target = _text(path, watch).removeprefix("gitdir: ").replace("\0", "")
    return os.path.realpath(os.path.join(os.path.dirname(path), target)) if target else ""


def checkout(directory: str) -> Checkout | None:
    for top in ancestors(directory):
        marker = f"{top.rstrip('/')}/.git"
        if os.access(f"{marker}/HEAD", os.F_OK):
            return Checkout(top, marker, marker)
        # Codex's sandbox leaves an empty `.git` in the working directory while a command runs. Git looks past it too.
        if os.access(marker, os.F_OK) and not os.path.isdir(marker):
            git_dir = _pointer(marker)
            return Checkout(top, git_dir, _pointer(f"{git_dir}/commondir") or git_dir)
    return None


@watched
def _worktrees(watch: Watch, common_dir: str) -> tuple[str, ...]:
    """Only those that point back, so that a forged entry cannot claim a directory."""
    register = f"{common_dir}/worktrees"
    entries = sorted(os.listdir(register)) if watch.see(register) and os.path.isdir(register) else []
    markers = {f"{register}/{name}": _pointer(f"{register}/{name}/gitdir", watch) for name in entries}
    return tuple(
        os.path.dirname(marker)
        for git_dir, marker in markers.items()
        if marker.endswith("/.git") and _pointer(marker, watch) == os.path.realpath(git_dir)
    )


def copies(project: str) -> tuple[str, ...]:
    """The project, and the same directory in each of its repository's other worktrees."""
    found = checkout(project)
    if found is None:
        return (project,)
    below = project[len(found.top) :]
    return tuple(dict.fromkeys([project, *(top + below for top in _worktrees(found.common_dir))]))


def locate(directory: str, accepted: Container[str], home: str) -> str:
    """The project that governs a real path: the nearest with a policy, else the checkout, else the path itself."""
    if directory in accepted:
        return directory
    found = checkout(directory)
    candidates = list(ancestors(directory))
    if found and found.common_dir.endswith("/.git") and found.top in _worktrees(found.common_dir):
        own = [path for path in candidates if path in accepted and len(path) >= len(found.top)]
        main = os.path.dirname(found.common_dir)
        candidates = [*own, *ancestors(main + directory[len(found.top) :]), *candidates]
        found = found._replace(top=main)
    # A repository of dotfiles does not make home a project.
    candidates = [path for path in candidates if not within(home, path)]
    # An accepted project comes first, so that a repository cloned into it does not bring its own policy.
    governed = chain(
        (path for path in candidates if path in accepted),
        (path for path in candidates if os.path.isdir(os.path.join(path, PROJECT_LAYER))),
    )
    return next(governed, found.top if found and found.top in candidates else directory)


@watched
def _revision(watch: Watch, found: Checkout) -> tuple[str, str]:
    head = _text(f"{found.git_dir}/HEAD", watch)
    if head.startswith("ref: refs/") and "\0" not in head:
        name = head.removeprefix("ref: ")
        head = _text(f"{found.common_dir}/{name}", watch)
        if not head:
            listed = _text(f"{found.common_dir}/packed-refs", watch)
            packed = re.search(rf"^(\w+) {re.escape(name)}$", listed, re.MULTILINE)
            head = packed[1] if packed else ""
    origin = re.search(
        r'^\[remote "origin"\][^\[]*?^\s*url\s*=\s*(\S+)', _text(f"{found.common_dir}/config", watch), re.MULTILINE
    )
    repository = re.sub(r"^(\w+://)?[^/]*@", r"\1", origin[1]) if origin else found.top
    return repository, head if re.fullmatch(r"[0-9a-f]{40,64}", head) else ""


def revision(directory: str) -> tuple[str, str]:
    """The repository's address, without its login, and the commit that is checked out."""
    found = checkout(directory)
    return _revision(found) if found else ("", "")
