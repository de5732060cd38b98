"""The one command line and environment of a worker, and handing them to its supervisor."""

import hashlib
import json
import re
import subprocess
import sys
from collections.abc import Mapping
from typing import Any, NamedTuple

from authz.client import TASK_VARIABLE, WORKER_VARIABLE

_COMMON = (
    "HOME|USER|LOGNAME|LANG|LC_[A-Z]+|TZ|XDG_[A-Z]+_HOME|"
    "SSL_CERT_(?:FILE|DIR)|NODE_EXTRA_CA_CERTS|(?i:(?:https?|no|all)_proxy)"
)


class Headless(NamedTuple):
    arguments: list[str]
    variables: dict[str, str]


class Start(NamedTuple):
    arguments: list[str]
    environment: dict[str, str]

    @classmethod
    def build(cls, host: Headless, vendor: str, path: list[str], caller: Mapping[str, str]) -> "Start":
        """`path` are the trusted directories. Of the caller's environment, only what a pattern names is kept."""
        kept = {name: value for name, value in caller.items() if re.fullmatch(f"{_COMMON}|{vendor}", name)}
        fixed = {"PATH": ":".join(path), "SHELL": "/bin/bash", "TERM": "dumb"}
        return cls(host.arguments, kept | fixed | host.variables)

    def described(self) -> dict[str, Any]:
        """For the service, which is not told the values."""
        values = json.dumps(self.environment, sort_keys=True).encode()
        return {
            "arguments": self.arguments,
            "variables": sorted(self.environment),
            "environment_digest": hashlib.sha256(values).hexdigest(),
        }


def hand_over(state: str, start: Start, launched: Mapping[str, Any]) -> "subprocess.Popen[bytes]":
    """Start the supervisor of a worker whose plan has been spent. It prints one line: nothing, or why it gave up."""
    plan = launched["plan"]
    own = {WORKER_VARIABLE: launched["credential"], "TMPDIR": plan["temp"], "PWD": plan["worktree"]}
    own |= {TASK_VARIABLE: plan["task"]} if plan["task"] else {}
    order = {
        "plan": {**plan, "workspace": launched["workspace"]},
        "environment": start.environment | own,
        "prompt": launched["prompt"],
    }
    supervisor = subprocess.Popen(
        [sys.executable, "-I", "-m", "enforcement.launcher.supervisor", state],
        cwd="/",
        env={name: value for name, value in start.environment.items() if re.fullmatch(_COMMON, name)},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    if supervisor.stdin:
        with supervisor.stdin as given:
            given.write(json.dumps(order).encode())
    return supervisor
