"""Where a worker or a task may work."""

import os
from typing import Annotated

from pydantic import StringConstraints

from authz.errors import InputError
from authz.facts import git
from authz.work.desk import Desk, RefusedError
from authz.work.standing import launched
from authz.work.tasks.model import Task

Path = Annotated[str, StringConstraints(pattern=r"^(/[^\x00]*)?$")]


def need_sandbox(desk: Desk) -> None:
    if not desk.gate.sandboxed(desk.project):
        raise RefusedError("workers and gates need the sandbox: run `cedargate init` without `--no-sandbox`")


def chosen(desk: Desk, given: str, bound: str = "") -> str:
    """The one that a task is `bound` to, else the one given, else the one that the command was run in."""
    top = found.top if (found := git.checkout(desk.project)) else desk.project
    if given + desk.project[len(top) :] in git.copies(desk.project):
        given += desk.project[len(top) :]
    bound = bound if os.path.isdir(bound) or not given else ""
    if bound and given not in {"", bound}:
        raise InputError(f"the task has its worktree, `{bound}`")
    path = bound or given or desk.ground.site.root_of(desk.ground.site.started_in)
    if os.path.realpath(path) != path:
        raise InputError(f"the worktree `{path}` has a symbolic link or `..` in its path: give its real path")
    if path not in git.copies(desk.project) or git.checkout(path) is None:
        raise InputError(f"`{path}` is not one of the worktrees that git lists for `{desk.project}`")
    return path


def check_unshared(desk: Desk, worktree: str, task: str) -> None:
    users = [(one.id, one.id) for one in desk.view.live(Task) if one.worktree == worktree]
    users += [(one.id, one.task) for one in launched(desk.view) if one.worktree == worktree]
    if other := next((name for name, its_task in users if its_task != task), None):
        raise RefusedError(f"`{worktree}` is in use by {other}: add a worktree with `git worktree add`", task)
