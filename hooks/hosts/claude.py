"""Claude Code."""

import os
import re
import shlex
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

from pydantic import BaseModel

from authz.errors import InputError
from authz.v1.authz_pb2 import Operation, Search
from enforcement.launcher.starting import Headless
from hooks import hits, ignoring
from hooks.adapter import Adapter, Invocation, Reply
from hooks.calls import Mapper, ToolCall, dispatches, does, uses
from hooks.hosts import _events, _plugin
from hooks.hosts._settings import setting, switched
from hooks.plan import Plan
from hooks.registration import TIMEOUT_S, Hook, Phase, Target, set_nested_hooks

_EVENTS: dict[str, Phase] = {
    "PreToolUse": "before",
    "PostToolUse": "after",
    "PostToolUseFailure": "after",
    "UserPromptSubmit": "prompt",
    "SessionStart": "start",
    "SubagentStart": "start",
    "SubagentStop": "rest",
    "SessionEnd": "rest",
}
_LOCAL_SETTINGS = ".claude/settings.local.json"
_PREFIX = str(_plugin.SOURCES / "cedargate-prefix")
_PREFIX_VARIABLE, _LAUNCH_VARIABLE = "CLAUDE_CODE_SHELL_PREFIX", "CEDARGATE_LAUNCH"
_EVALUATED = re.compile(r"""&& eval '((?:[^']+|'"'"')*+)'""")


class _Server(BaseModel):
    name: str = ""


class _Payload(_events.Event):
    prompt_id: str = ""
    error: Any = None
    mcp_server: _Server | None = None


def _grep(call: ToolCall) -> list[Operation]:
    # The tool splits its `glob` at spaces, and at commas outside braces.
    globs = re.findall(r"(?:\{[^{}]*\}|[^\s,])+", call.text("glob", ""))
    return [Operation(search=Search(path=call.text("path", ""), globs=globs))]


def _workflow(call: ToolCall) -> list[Operation]:
    script = call.text("scriptPath", "")
    return [Operation(dispatch="workflow"), *([Operation(read=script)] if script else [])]


def _monitor(call: ToolCall) -> list[Operation]:
    socket = call.input.get("ws")
    if isinstance(socket, dict) and "command" not in call.input:
        return [Operation(network=str(socket.get("url", "")))]
    return [Operation(exec=call.text("command"))]


class Claude(Adapter):
    name = "claude"
    title = "Claude Code"
    programs = ("claude",)
    prompts = True
    per_project = True
    confines = True
    managed = "/etc/claude-code/managed-settings.json"
    guests = ("cursor", "copilot")
    relocating: ClassVar[Mapping[str, tuple[str, ...]]] = {
        "CLAUDE_CONFIG_DIR": ("settings.json", "settings.local.json", ".claude.json", "hooks", "plugins")
    }
    fails_closed = True
    limits = (
        "A file that the user mentions with `@` is read with no hook.",
        "`--bare` and `--safe-mode` skip every hook but a managed one.",
        "Another hook can change a call after Cedargate has passed it.",
        "If the service fails between a search and its result, the hits are not withheld.",
    )
    # PowerShell is left out: the analysis does not read it, so it asks as an unknown tool.
    tools: ClassVar[Mapping[str, Mapper]] = {
        "Bash": does("exec", "command"),
        "Monitor": _monitor,
        "Read": does("read", "file_path"),
        **dict.fromkeys(["Write", "Edit", "MultiEdit"], does("write", "file_path")),
        "NotebookEdit": does("write", "notebook_path"),
        "Grep": _grep,
        "WebFetch": does("network", "url"),
        **dict.fromkeys(["Agent", "Task"], does("dispatch", "subagent_type", "general-purpose")),
        "Workflow": _workflow,
        **dict.fromkeys(["CronCreate", "ScheduleWakeup"], dispatches("schedule")),
        **dict.fromkeys(
            "Glob WebSearch Skill ToolSearch EnterWorktree ExitWorktree CronDelete CronList SendMessage ListAgents "  # noqa: SIM905
            "TaskStop TaskOutput TaskCreate TaskGet TaskList TaskUpdate TodoWrite ReportFindings AskUserQuestion "
            "EnterPlanMode ExitPlanMode StructuredOutput ListMcpResourcesTool DeferredToolPlaceholder".split(),
            uses,
        ),
    }

    vendor_variables = "ANTHROPIC_.*|CLAUDE_CODE_(?:OAUTH_TOKEN|DISABLE_NONESSENTIAL_TRAFFIC)|CLAUDE_CONFIG_DIR"

    def headless(self, model: str, effort: str | None) -> Headless:
        arguments = ["-p", "--model", model, *(["--effort", effort] if effort else [])]
        # Root may use the bypass mode only where this says that something else confines it.
        return Headless([*arguments, "--permission-mode", "bypassPermissions"], {"IS_SANDBOX": "1"})

    def started_in(self, invocation: Invocation) -> str:
        return invocation.environment.get("CLAUDE_PROJECT_DIR") or invocation.cwd

    def parse(self, invocation: Invocation) -> ToolCall:
        given = invocation.parsed(_Payload)
        call = given.call(invocation.phase)
        call.turn, call.failed = given.prompt_id, given.hook_event_name == "PostToolUseFailure"
        call.output = given.error if call.failed else call.output
        # From inside the sandbox it could be forged, for another's session.
        call.leaves = given.hook_event_name == "SessionEnd" and not invocation.confined
        if call.mcp_tool and given.mcp_server:
            call.server = given.mcp_server.name or call.server
        elif call.tool == "ReadMcpResourceTool":
            call.server, call.mcp_tool = call.text("server"), "read_resource"
        return call

    def deny(self, message: str, *, abort: bool = False) -> Reply:
        return _events.denial(message, **_events.stopping(message, abort=abort))

    def ask(self, message: str, changed: dict[str, Any] | None) -> Reply:
        update = {"updatedInput": changed} if changed else {}
        return Reply.of(
            _events.answer("PreToolUse", permissionDecision="ask", permissionDecisionReason=message, **update)
        )

    def modify(self, message: str, changed: dict[str, Any]) -> Reply:
        # With no decision, so that the host's own prompt applies to the new input.
        return Reply.of(_events.answer("PreToolUse", updatedInput=changed, additionalContext=message))

    def launched(self, line: str, environment: Mapping[str, str]) -> tuple[str, str]:
        found = _EVALUATED.search(line)
        shells = (environment.get(name, "") for name in ("CLAUDE_CODE_SHELL", "SHELL"))
        shell = next((path for path in shells if path.endswith(("bash", "zsh"))), "bash")
        return found[1].replace("'\"'\"'", "'") if found else line, shell

    def tell(self, text: str, call: ToolCall, phase: Phase) -> Reply:
        return _events.warning(
            text, "PreToolUse" if phase == "before" else "PostToolUseFailure" if call.failed else "PostToolUse"
        )

    def brief(self, text: str, call: ToolCall) -> Reply:
        return _events.briefing(text, call)

    def withhold(self, call: ToolCall, unreadable: hits.Unreadable) -> Reply:
        if call.tool not in {"Grep", "Glob"} or not isinstance(call.output, dict):
            return Reply()
        output = {key: value for key, value in call.output.items() if not key.startswith("total")}
        names = output.get("filenames") or []
        output["filenames"] = hits.readable_names(names, unreadable)
        count = len(names) - len(output["filenames"])
        output["numFiles"] = len(output["filenames"]) if names else output.get("numFiles", 0)
        # The lines of a single file carry no name, and reading that file was checked beforehand.
        if output.get("content") and not os.path.isfile(
            os.path.join(call.cwd, os.path.expanduser(call.text("path", "")))
        ):
            output["content"], lines = hits.readable_lines(output["content"], call.cwd, unreadable)
            count += lines
            if output.get("mode") == "count":
                counts = [int(number) for number in re.findall(r":(\d+)$", output["content"], re.MULTILINE)]
                output |= {"numFiles": len(counts), "numMatches": sum(counts)}
        if not count:
            return Reply()
        return Reply.of(_events.answer("PostToolUse", updatedToolOutput=output, additionalContext=hits.notice(count)))

    def register(self, plan: Plan, target: Target, hook: Hook | None) -> None:
        path = _settings(target)
        handlers = {
            event: {"type": "command", "command": hook.command(phase), "timeout": TIMEOUT_S, "onFailure": "block"}
            for event, phase in _EVENTS.items()
            if hook
        }
        with plan.json(path) as settings:
            set_nested_hooks(settings, handlers, path)
        if target.project:
            ignoring.keep_out_of_git(plan, target.project, _LOCAL_SETTINGS, wanted=hook is not None)

    def register_launcher(self, plan: Plan, target: Target, launch: list[str] | None) -> None:
        """As a prefix, which unlike a changed command keeps `cd` and the user's own allow rules working."""
        path = _settings(target)
        with plan.json(path) as settings:
            variables = settings.get("env", {})
            present = variables.get(_PREFIX_VARIABLE, "") if isinstance(variables, dict) else "?"
            ours = os.path.basename(str(present)) == os.path.basename(_PREFIX)
            if launch and present and not ours:
                raise InputError(
                    f"{path}: the sandbox needs `env.{_PREFIX_VARIABLE}`, which is taken: "
                    "remove it, or pass `--no-sandbox`. Nothing was changed"
                )
            if launch:
                words = f'{shlex.join(launch)} "$CLAUDE_CODE_SESSION_ID" {shlex.quote(target.project or "")}'
                settings["env"] = variables | {_PREFIX_VARIABLE: _PREFIX, _LAUNCH_VARIABLE: words}
            elif ours:
                settings["env"] = {k: v for k, v in variables.items() if k not in {_PREFIX_VARIABLE, _LAUNCH_VARIABLE}}
                if not settings["env"]:
                    del settings["env"]

    def confines_when_managed(self) -> bool:
        return all(setting(self.managed, "env", name) for name in (_PREFIX_VARIABLE, _LAUNCH_VARIABLE))

    def obstacles(self, target: Target) -> Iterator[str]:
        project = [f"{target.project}/{name}" for name in (_LOCAL_SETTINGS, ".claude/settings.json")]
        paths = [self.managed, *project, _user_settings(target)]
        for key in ("disableAllHooks", "allowManagedHooksOnly"):
            yield from switched(paths, key, off=True)
        own = next((path for path in paths if setting(path, "sandbox", "enabled") is not None), "")
        if own and setting(own, "sandbox", "enabled") and any(setting(path, "env", _LAUNCH_VARIABLE) for path in paths):
            yield (
                f"`sandbox.enabled` in {own} allows no sandbox inside Claude Code's own, so its commands are refused: "
                "start it with `cedargate run -- claude` (not as root), remove that setting, or use `init --no-sandbox`"
            )

    def sample(self, project: str, path: str) -> dict[str, Any]:
        return _events.sample(project, "Read", file_path=path)


def _settings(target: Target) -> str:
    return f"{target.project}/{_LOCAL_SETTINGS}" if target.project else _user_settings(target)


def _user_settings(target: Target) -> str:
    return os.path.join(target.environment.get("CLAUDE_CONFIG_DIR") or f"{target.home}/.claude", "settings.json")


ADAPTER = Claude()
