"""Where hooks are wanted, and bringing each host's settings into line with that."""

import os
import sys
from collections.abc import Iterable
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from authz.errors import InputError
from authz.nesting import within
from authz.switch import sandboxed, switch_path
from hooks.confining import launcher
from hooks.hosts import adapter
from hooks.plan import Plan
from hooks.registration import Hook, Scope, Target


class Installs(BaseModel):
    model_config = ConfigDict(extra="forbid")

    version: Literal[1] = 1
    user: list[str] = Field(default_factory=list)
    """The hosts that are governed in every project."""

    projects: dict[str, list[str]] = Field(default_factory=dict)

    @classmethod
    def read(cls, plan: Plan, state: str) -> Self:
        try:
            return cls.model_validate_json(plan.read(_path(state)) or "{}")
        except ValidationError:
            raise InputError(f"`{_path(state)}` is damaged: remove it, and run `cedargate init` again") from None

    def holding(self, directory: str) -> str:
        """The nearest project that is set up at or above a directory, else the directory itself."""
        return max((path for path in self.projects if within(directory, path)), key=len, default=directory)

    def hosts(self, project: str | None) -> list[str]:
        return self.user if project is None else self.projects.get(project, [])

    def set_hosts(self, project: str | None, hosts: Iterable[str]) -> None:
        if project is None:
            self.user = sorted(set(hosts))
        else:
            self.projects[project] = sorted(set(hosts))
            self.projects = {path: names for path, names in self.projects.items() if names}

    def hook(self, state: str, host: str, project: str | None) -> Hook | None:
        """The hook that belongs in a project's settings, or with no project in the user's."""
        scope: Scope = "all"
        if host not in self.hosts(project):
            if project or adapter(host).per_project or not self._projects_of(host):
                return None
            scope = "known"
        return Hook(sys.executable, state, host, scope, adapter(host).fails_closed)

    def register(self, plan: Plan, state: str, target: Target, hosts: Iterable[str]) -> None:
        for host in hosts:
            project = target.project if adapter(host).per_project else None
            place, hook = Target(target.home, target.environment, project), self.hook(state, host, project)
            adapter(host).register(plan, place, hook)
            # The user's settings serve every project, so they need it if any does.
            served = [project] if project else [*([None] * (host in self.user)), *self._projects_of(host)]
            confined = hook and any(sandboxed(plan.read(switch_path(state)), path) for path in served)
            adapter(host).register_launcher(plan, place, launcher(state, host) if confined else None)

    def _projects_of(self, host: str) -> list[str]:
        return [path for path, hosts in self.projects.items() if host in hosts and os.path.isdir(path)]

    def save(self, plan: Plan, state: str) -> None:
        plan.write(_path(state), self.model_dump_json(indent=2) + "\n")


def installed(state: str) -> set[str]:
    """The projects where a host has a hook, as far as is known. An empty name stands for a user-wide install."""
    try:
        installs = Installs.read(Plan(), state)
    except (InputError, OSError):
        return set()
    return {*installs.projects, *[""] * bool(installs.user)}


def _path(state: str) -> str:
    return os.path.join(state, "installs.json")
