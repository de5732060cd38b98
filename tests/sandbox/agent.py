"""A scratch project with the sandbox on, in which commands run as Claude Code would run them."""

import atexit
import json
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import time
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import pytest

from authz.places import INSTALLED_AT, PACKAGES
from tests.scratch import Scratch, put

NOBODY = 65534


class Agent(Scratch):
    """`user` is the id to run everything as, or None for the test's own."""

    user = None

    def set_up(self, user, python):
        self.user, self.python = user, python
        self.env["PATH"] = f"{Path(python).parent}:{self.env['PATH'].partition(':')[2]}"
        self.temp = self.root / "tmp"
        self.temp.mkdir()
        self.env |= {"TMPDIR": str(self.temp), "GIT_CONFIG_NOSYSTEM": "1"}
        self.own()
        self.cli("init", "--host", "claude")
        self.settings = json.loads((self.workspace / ".claude/settings.local.json").read_text())

    def own(self):
        """Hand what the test has written to the user."""
        if self.user is not None:
            subprocess.run(["chown", "-hR", f"{self.user}:{self.user}", self.root], check=True)

    def options(self, env=None, cwd=None):
        ids = {} if self.user is None else {"user": self.user, "group": self.user, "extra_groups": []}
        return {"cwd": cwd or self.workspace, "env": self.env | (env or {}), "text": True, **ids}

    def spawn(self, argv, *, stdin="", **options):
        return subprocess.run(argv, input=stdin, capture_output=True, check=False, **self.options(**options))

    def sh(self, command, *, cwd=None):
        """As the person, outside the sandbox."""
        done = self.spawn(["bash", "-ec", command], cwd=cwd)
        assert done.returncode == 0, command + done.stdout + done.stderr
        return done.stdout

    def cli(self, *arguments, expect=0, **options):
        done = self.spawn([self.python, "-m", "cedargate", *map(str, arguments)], **options)
        assert expect is None or done.returncode == expect, done.stdout + done.stderr
        return done

    def json(self, *arguments, **options):
        return [json.loads(line) for line in self.cli(*arguments, "--json", **options).stdout.splitlines()]

    def hook(self, event, tool, given, **more):
        payload = {"hook_event_name": event, "session_id": "s1", "tool_name": tool, "tool_input": given} | more
        command = self.settings["hooks"][event][0]["hooks"][0]["command"]
        done = self.spawn(
            ["sh", "-c", command], stdin=json.dumps(payload), env={"CLAUDE_PROJECT_DIR": str(self.workspace)}
        )
        return json.loads(done.stdout or "{}").get("hookSpecificOutput", {})

    def launch(self, command, env=None):
        """The arguments and options that start a command, without the hook that comes before."""
        quoted = command.replace("'", "'\"'\"'")
        line = f"true && eval '{quoted}' && pwd -P >| /dev/null"
        variables = self.settings["env"] | {"CLAUDE_CODE_SESSION_ID": "s1"} | (env or {})
        return [variables["CLAUDE_CODE_SHELL_PREFIX"], line], {"env": variables}

    def bash(self, command, *, verdict="allow", stdin="", env=None, call=""):
        """Through the hook, which must answer `verdict`. To an ask, the person says yes."""
        answer = self.hook("PreToolUse", "Bash", {"command": command}, tool_use_id=call)
        assert answer.get("permissionDecision", "allow") == verdict, answer
        argv, options = self.launch(command, env)
        return self.spawn(argv, stdin=stdin, **options)

    def script(self, text, **options):
        """In a file, so that only the sandbox knows what it does."""
        return self.bash(f"bash -e {put(self.temp / 'script.sh', text)}", **options)

    def ok(self, text, **options):
        done = self.script(text, **options)
        assert done.returncode == 0, text + done.stdout + done.stderr
        return done.stdout

    def approve_pending(self):
        (pending,) = self.json("approvals")
        self.cli("approve", pending["id"], "--yes")

    def placeholders(self):
        return self.spawn(["find", self.home, "-perm", "-1000"]).stdout.split()


def eventually(condition, timeout_s=20):
    deadline = time.monotonic() + timeout_s
    while not (result := condition()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.02)
    return result


@cache
def _python_for_nobody():
    """Cedargate under the system's Python: root's own interpreter and checkout may lie in root's home."""
    system = f"/usr/bin/python{sysconfig.get_python_version()}"
    if not os.path.exists(system):
        pytest.skip(f"an ordinary user needs {system}")
    place = Path(tempfile.mkdtemp(prefix="cedargate-test-install-"))
    atexit.register(shutil.rmtree, place)
    place.chmod(0o755)
    subprocess.run([system, "-m", "venv", "--without-pip", place], check=True)
    (packages,) = place.glob("lib/*/site-packages")
    libraries = f"{sysconfig.get_path('purelib')}/."
    if subprocess.run(["cp", "-al", libraries, packages], capture_output=True, check=False).returncode:
        subprocess.run(["cp", "-a", libraries, packages], check=True)
    for pointer in packages.glob("*.pth"):
        pointer.unlink()
    subprocess.run(["cp", "-a", *(f"{INSTALLED_AT}/{name}" for name in PACKAGES), packages], check=True)
    return str(place / "bin/python")


@contextmanager
def working(account="own"):
    """`account` is "own", "root" or "ordinary". The root of pytest's scratch space is closed to other users."""
    if account == "root" and os.geteuid():
        pytest.skip("the tests do not run as root")
    user = NOBODY if account == "ordinary" and not os.geteuid() else None
    python = _python_for_nobody() if user else sys.executable
    root = Path(tempfile.mkdtemp(prefix="cedargate-test-")).resolve()
    agent = Agent(root)
    try:
        agent.set_up(user, python)
        yield agent
    finally:
        agent.cli("stop", expect=None)
        shutil.rmtree(root, ignore_errors=True)
