"""Keeping a file that names this machine's paths out of commits, where it would break a teammate's host."""

import os
import re
import subprocess

from authz.errors import InputError
from hooks.plan import Plan

_COMMENT = "# Cedargate's hook names paths of this machine"


def _git(project: str, *arguments: str) -> str:
    try:
        done = subprocess.run(["git", "-C", project, *arguments], capture_output=True, check=False)
    except FileNotFoundError:
        return ""
    return os.fsdecode(done.stdout).removesuffix("\n") if done.returncode == 0 else ""


def keep_out_of_git(plan: Plan, project: str, name: str, *, wanted: bool) -> None:
    """Raises InputError if git tracks the file already."""
    exclude = _git(project, "rev-parse", "--git-path", "info/exclude")
    if not exclude:
        return
    if wanted and _git(project, "ls-files", "--", name):
        raise InputError(
            f"git tracks `{name}`, so a hook there would break teammates who lack Cedargate. "
            f"Run `git rm --cached {name}`, or use `cedargate init --user`. Nothing was changed"
        )
    path = os.path.normpath(os.path.join(project, exclude))
    pattern = re.sub(r"[*?\[\\]", r"\\\g<0>", f"/{_git(project, 'rev-parse', '--show-prefix')}{name}")
    text, entry = plan.read(path) or "", f"{_COMMENT}\n{pattern}\n"
    if wanted and entry not in text:
        plan.write(path, text + "\n" * (text[-1:] not in {"", "\n"}) + entry)
    elif not wanted and entry in text:
        plan.write(path, text.replace(entry, ""))
