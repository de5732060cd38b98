"""Play a host's part, as its file in `fixtures/` describes it. docs/hosts.md lists that file's keys."""

import json
import re
import subprocess
import uuid
from functools import cache
from pathlib import Path

import yaml

from hooks import hosts
from hooks.installs import Installs
from hooks.plan import Plan


@cache
def fixture(name):
    return yaml.safe_load((Path(__file__).with_name("fixtures") / f"{name}.yaml").read_text())


def filled(template, **values):
    """With each `$NAME` replaced. One that stands alone may become any value."""
    if isinstance(template, dict):
        return {key: filled(value, **values) for key, value in template.items()}
    if isinstance(template, list):
        return [filled(value, **values) for value in template]
    for name, value in values.items():
        if template == f"${name}":
            return value
        if isinstance(template, str) and isinstance(value, str):
            template = template.replace(f"${name}", value)
    return template


def fits(answer, template):
    """Exactly, for some hosts take one key too many as a failure and run the call."""
    if isinstance(template, dict):
        same_keys = isinstance(answer, dict) and answer.keys() == template.keys()
        return same_keys and all(fits(answer[key], value) for key, value in template.items())
    return bool(answer) if template in {"$TEXT", "$INPUT"} else answer == template


class Driver:
    def __init__(self, machine, name, *, start=None, hook_of=None):
        self.machine, self.fixture, self.session = machine, fixture(name), uuid.uuid4().hex
        self.start, self.last = start or machine.workspace, None
        owner = hook_of or name
        project = str(machine.workspace) if hosts.adapter(owner).per_project else None
        hook = Installs.read(Plan(), str(machine.state)).hook(str(machine.state), owner, project)
        self.command = hook.command("before")

    def send(self, payload):
        self.last = subprocess.run(
            self.command,
            shell=True,
            cwd=self.start,
            env=self.machine.env,
            input=payload if isinstance(payload, bytes) else json.dumps(payload).encode(),
            capture_output=True,
            check=False,
        )
        return self.last

    def verdict(self, payload):
        """A refusal that names an approval is an ask."""
        done = self.send(payload)
        if (done.returncode, done.stdout, done.stderr) == (0, b"", b"") and "allow" not in self.fixture["answers"]:
            return "allow"
        answer = json.loads(done.stdout)
        kinds = [kind for kind, template in self.fixture["answers"].items() if fits(answer, template)]
        assert len(kinds) == 1, done
        assert (done.returncode, bool(done.stderr)) == ((2, True) if kinds == ["deny"] else (0, False)), done
        return "ask" if self.approval else kinds[0]

    @property
    def approval(self):
        found = re.search(r"run `cedargate approve (\w+)`", self.last.stderr.decode())
        return found and found[1]

    def call(self, tool, given, more=None):
        template = filled(self.fixture["payload"], TOOL=tool, INPUT=given) | (more or {})
        return self.verdict(filled(template, CWD=str(self.start), SESSION=self.session, ID=uuid.uuid4().hex))

    def act(self, action, target, **more):
        tool, given, *extra = filled(self.fixture["actions"][action], TARGET=target)
        return self.call(tool, given, dict(*extra) | more)
