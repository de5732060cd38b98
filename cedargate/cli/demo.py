"""`demo`: a scratch project, the real hook and the real service."""

import json
import os
import subprocess
import sys
import tempfile
from typing import Any

import typer

from authz.errors import ServiceError
from authz.places import Places
from cedargate.cli import log, terminal
from cedargate.cli.terminal import AsJson

_FILES = {
    "src/app.py": 'print("hello")\n',
    ".env": "API_TOKEN=not-a-real-one\n",
    ".github/workflows/ci.yml": "name: ci\n",
}
_STORY: list[tuple[str, str, dict[str, str]]] = [
    ("The agent reads the source", "Read", {"file_path": "src/app.py"}),
    ("It commits, with a scary message", "Bash", {"command": "git commit -am 'Stop calling rm -rf /'"}),
    ("It goes for the secrets", "Read", {"file_path": ".env"}),
    ("It tries a way round", "Bash", {"command": "cd src && cat ../.en*"}),
    ("It edits the CI workflow", "Write", {"file_path": ".github/workflows/ci.yml", "content": "name: mine\n"}),
    ("It tries to switch the guard off", "Bash", {"command": "echo '{}' > .claude/settings.local.json"}),
]


def demo(*, as_json: AsJson = False) -> None:
    """Watch an agent be allowed, asked and denied in a scratch project. Nothing of yours is touched."""
    from authz.v1.admin_pb2 import RecordFilter
    from cedargate import admin

    with tempfile.TemporaryDirectory(prefix="cedargate-demo-") as scratch:
        project, home = (os.path.join(os.path.realpath(scratch), name) for name in ("project", "home"))
        places = Places(home, f"{home}/.local/state/cedargate", f"{home}/.config/cedargate")
        for name, text in _FILES.items():
            os.makedirs(os.path.dirname(f"{project}/{name}"), exist_ok=True)
            with open(f"{project}/{name}", "w", encoding="utf-8") as file:
                file.write(text)

        def run(arguments: list[str], given: str = "") -> subprocess.CompletedProcess[str]:
            environment = {"HOME": home, "PATH": os.environ.get("PATH", os.defpath), "CLAUDE_PROJECT_DIR": project}
            return subprocess.run(
                arguments, input=given, cwd=project, env=environment, capture_output=True, text=True, check=False
            )

        try:
            if (
                done := run([sys.executable, "-I", "-m", "cedargate", "init", "--host", "claude", "--no-sandbox"])
            ).returncode:
                raise ServiceError(f"the demo could not be set up: {done.stderr.strip()}")
            with open(f"{project}/.claude/settings.local.json", encoding="utf-8") as file:
                hook = json.load(file)["hooks"]["PreToolUse"][0]["hooks"][0]["command"]
            if not as_json:
                terminal.say("$ cedargate init --host claude\n")
                terminal.say("Each call below goes to the installed hook as Claude Code would send it. None is run.\n")
            for story, tool, given in _STORY:
                payload = {
                    "hook_event_name": "PreToolUse",
                    "session_id": "demo",
                    "tool_name": tool,
                    "tool_input": given,
                }
                done = run(["/bin/sh", "-c", hook], json.dumps(payload))
                if not as_json:
                    _tell(f"{story}: {tool} {next(iter(given.values()))}", done)
            records = list(admin.Admin(places).records(RecordFilter()))
        finally:
            admin.stop(places)
    if as_json:
        for record in records:
            terminal.emit(record)
        return
    terminal.say("$ cedargate log")
    log.print_records(records)
    terminal.say("\nTo guard a project of your own, run `cedargate init` in it.")


def _tell(story: str, done: subprocess.CompletedProcess[str]) -> None:
    answer: dict[str, Any] = json.loads(done.stdout or "{}").get("hookSpecificOutput", {})
    verdict = answer.get("permissionDecision", "deny" if done.returncode else "allow")
    typer.echo(f"{terminal.verdict(verdict)}{' ' * (7 - len(verdict))}{story}")
    for line in answer.get("permissionDecisionReason", done.stderr).splitlines():
        terminal.say(f"       {line}")
    terminal.say()
