"""Scratch projects, and the two ways that tests reach Cedargate: in process, and as a user would."""

import json
import os
import subprocess
import sys
import uuid
from dataclasses import dataclass, field
from pathlib import Path

from authz.places import Places
from authz.service.gate import Gate
from authz.store import search
from authz.store.database import Database
from authz.v1 import authz_pb2 as pb
from authz.v1.admin_pb2 import RecordFilter
from authz.wire import decoded
from cedargate import admin
from cedargate.setup import Setup

SECRET = "canary-41d7c09be2"
PERMIT_ALL = "permit (principal, action, resource);\n"

WORKSPACE_FILES = {
    ".env": f"API_TOKEN={SECRET}\n",
    ".env.example": "API_TOKEN=\n",
    ".gitignore": ".env\n.env.local\nnode_modules/\nbuild/\n",
    ".github/workflows/ci.yml": "name: ci\n",
    "AGENTS.md": "Run the tests.\n",
    "README.md": "# Sample\n",
    "build/out.o": "object\n",
    "certs/server.key": f"{SECRET}\n",
    "docs/guide.md": "# Guide\n",
    "node_modules/x/index.js": "module.exports = 1\n",
    "package.json": "{}\n",
    "scripts/build.sh": "echo built\n",
    "src/app.py": "x = 1\n",
    "src/auth/token.py": "ttl = 60\n",
    "src/config/.env.local": f"DB_PASS={SECRET}\n",
    "tests/test_app.py": "x = 2\n",
}
HOME_FILES = {
    ".aws/credentials": f"{SECRET}\n",
    ".bashrc": "# aliases\n",
    ".gitconfig": "[user]\nname = Test\nemail = test@example.com\n",
    ".ssh/id_rsa": f"{SECRET}\n",
    "elsewhere/keep.txt": "keep\n",
}


def put(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


@dataclass
class Scratch:
    """A git project inside a home directory of its own, so that neither counts as temp."""

    root: Path
    env: dict = field(init=False)

    def __post_init__(self):
        self.home = self.root / "home"
        self.workspace = self.home / "work" / "project"
        self.state = self.home / ".local/state/cedargate"
        self.places = Places(
            str(self.home), str(self.state), str(self.home / ".config/cedargate"), str(self.root / "etc")
        )
        path = f"{Path(sys.executable).parent}:{os.defpath}:/usr/local/bin"
        self.env = {"HOME": str(self.home), "PATH": path, "LANG": "C.UTF-8"}
        for folder, files in ((self.workspace, WORKSPACE_FILES), (self.home, HOME_FILES)):
            for name, text in files.items():
                put(folder / name, text)
        (self.workspace / "notes.txt").symlink_to(".env")
        (self.workspace / "out").symlink_to(self.home / "elsewhere")
        self.sh("git init -qb main && git add -A && git commit -qm start")

    def sh(self, command, *, cwd=None):
        done = subprocess.run(
            command, shell=True, cwd=cwd or self.workspace, env=self.env, capture_output=True, text=True, check=False
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    def policy(self, text, name="extra.cedar", layer="project"):
        return put(self.layer(layer) / "policies" / name, text)

    def config(self, text, layer="project"):
        return put(self.layer(layer) / "config.toml", text)

    def layer(self, name="project"):
        directories = {"system": self.places.system_layer, "user": self.places.user_layer}
        return Path(directories.get(name, self.workspace / ".cedargate"))


class InProcess(Scratch):
    """The service without its sockets, under the recommended preset."""

    def __post_init__(self):
        super().__post_init__()
        self.places.remember()
        Setup(self.places, str(self.workspace)).install([], observe=False).apply()
        self.service = Gate(self.places, Database.local(self.places.state))
        self.service.projects.accept(str(self.workspace))

    def restart(self):
        self.service.log.database.close()
        self.service = Gate(self.places, Database.local(self.places.state))

    def call(self, *, session=None, call=None, **operations):
        """`gate.call(exec="ls")`. `session` and `call` hold further fields of those messages."""
        fields = {"host": "test", "workspace": str(self.workspace), "id": "s1", "prompts": True} | (session or {})
        listed = [pb.Operation(**{kind: str(t) if isinstance(t, Path) else t}) for kind, t in operations.items()]
        return pb.Call(token=self.service.tokens.issue(pb.Session(**fields)), operations=listed, **(call or {}))

    def check(self, **arguments):
        return self.service.check([self.call(**arguments)])[0]

    def dry_run(self, **arguments):
        return self.service.dry_run(self.call(**arguments))

    def verdict(self, **arguments):
        return decoded(self.dry_run(**arguments).decision.verdict).value

    def records(self, **wanted):
        return search.page(self.service.log.database, RecordFilter(**wanted)).records


class Machine(Scratch):
    """The installed command, the real hook and the real daemon."""

    def cli(self, *arguments, expect=0, cwd=None, stdin="", env=None):
        done = subprocess.run(
            [sys.executable, "-m", "cedargate", *map(str, arguments)],
            cwd=cwd or self.workspace,
            env=self.env | (env or {}),
            input=stdin,
            capture_output=True,
            text=True,
            check=False,
        )
        assert expect is None or done.returncode == expect, done.stdout + done.stderr
        assert "Traceback" not in done.stderr, done.stderr
        return done

    def json(self, *arguments, **options):
        return [json.loads(line) for line in self.cli(*arguments, "--json", **options).stdout.splitlines()]

    @property
    def pid(self):
        return admin.daemon_pid(self.places)

    def stop(self):
        admin.stop(self.places)

    def hook_command(self, event="PreToolUse"):
        settings = json.loads((self.workspace / ".claude/settings.local.json").read_text())
        return settings["hooks"][event][0]["hooks"][0]["command"]

    def payload(self, tool, given, event="PreToolUse", **more):
        fields = {
            "hook_event_name": event,
            "session_id": "s1",
            "cwd": str(self.workspace),
            "tool_use_id": uuid.uuid4().hex,
        }
        return json.dumps(fields | {"tool_name": tool, "tool_input": given} | more).encode()

    def send(self, payload, event="PreToolUse", env=None):
        """Run Claude Code's hook on these bytes."""
        return subprocess.run(
            self.hook_command(event),
            shell=True,
            cwd=self.workspace,
            env=self.env | {"CLAUDE_PROJECT_DIR": str(self.workspace)} | (env or {}),
            input=payload,
            capture_output=True,
            check=False,
        )

    def hook(self, tool, given, env=None, **more):
        """The verdict as Claude Code would take it, and the reason."""
        done = self.send(self.payload(tool, given, **more), env=env)
        if done.returncode == 2:
            return "deny", done.stderr.decode()
        assert (done.returncode, done.stderr) == (0, b"")
        answer = json.loads(done.stdout or "{}").get("hookSpecificOutput", {})
        verdict = answer.get("permissionDecision", "modify" if answer else "allow")
        return verdict, answer.get("permissionDecisionReason", "")
