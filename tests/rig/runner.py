"""Run one host, headless, from start to exit."""

import os
import shutil
import subprocess
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from tests.rig import offline
from tests.rig.dialects import text_of
from tests.rig.hosts import HOSTS
from tests.rig.installs import bin_dir
from tests.rig.model import serving
from tests.rig.script import Script
from tests.rig.settings import add_settings
from tests.rig.steps import every_call


@dataclass(frozen=True)
class Run:
    exit_code: int
    output: str  # the host's stdout and stderr
    results: list  # what the model was told of each call, in the order written; None where it was told nothing
    requests: list = field(repr=False)  # the bodies that the host sent to the model
    _told: dict = field(repr=False)

    def told(self, call):
        """What the model was told of one call."""
        assert call in self._told, f"the model got no result; the host exited with {self.exit_code}:\n{self.output}"
        return self._told[call]

    @property
    def prompt(self):
        """All the text that reached the model: instructions, context from hooks and tool results."""
        return text_of(self.requests)


def _environment(name, host, home, scratch, extra):
    base = {"HOME": home, "PWD": host.workspace, "TMPDIR": scratch, "SHELL": "/bin/bash", "LANG": "C.UTF-8"}
    merged = base | {"TERM": "dumb", "PATH": os.defpath} | host.environment() | extra
    merged["PATH"] = f"{bin_dir(name)}{os.pathsep}{merged['PATH']}"
    return {key: str(value) for key, value in merged.items()}


def with_etc(folder):
    """The words that start a program in a mount namespace of its own, where `folder` is /etc."""
    mounting = ["sh", "-c", 'mount --bind "$0" /etc && exec "$@"', folder]
    return [shutil.which("unshare"), "--map-root-user", "--mount", "--propagation", "private", *mounting]


def run_host(
    name,
    workspace,
    home,
    steps,
    *,
    bypass=True,
    args=(),
    env=None,
    etc=None,
    timeout=120,
    prompt="Do the work.",
    argv=None,
):
    """Start host `name` in `workspace` and have the model take `steps`.

    `bypass` turns off the host's own prompts and sandbox. Nothing here trusts or accepts a hook.
    The host inherits no environment: it gets what it needs to reach the model, and `env`.
    `etc` is a folder that the host sees in place of /etc. `argv` is a program that starts the host by itself.
    """
    program = [*(with_etc(etc) if etc else []), bin_dir(name) / name]
    host = HOSTS[name](Path(workspace))
    for path, settings in host.settings().items():
        add_settings(Path(home, path), settings)
    # Beside HOME, for Codex does not set up its helper programs in a HOME that is under TMPDIR.
    scratch = Path(f"{home}-tmp")
    scratch.mkdir(exist_ok=True)
    script = Script(host, steps)
    # A file, for a pipe would stay open as long as any daemon that inherited it.
    with tempfile.TemporaryFile("a+", errors="replace") as log:
        launch = offline.started(
            argv or [*program, *host.headless, prompt, *(host.bypass if bypass else host.guarded), *args],
            cwd=workspace,
            env=_environment(name, host, home, scratch, dict(env or {})),
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
        )
        with launch as (process, listener), serving(script, listener):
            try:
                exit_code = process.wait(timeout)
            except subprocess.TimeoutExpired:
                exit_code = None
        log.seek(0)
        output = log.read()
    results = [script.told.get(call) for call in every_call(steps)]
    if exit_code is None:
        raise TimeoutError(f"{name} still ran after {timeout} s; the model was told {results}:\n{output}")
    return Run(exit_code, output, results, [request.body for request in script.requests], script.told)
