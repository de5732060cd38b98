"""Claude Code."""

import os
import re
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

from pydantic import BaseModel

from authz.errors import InputError
from authz.v1.authz_pb2 import Operation, Search
from hooks import hits, ignoring
from hooks.adapter import Adapter, Invocation, Reply
from hooks.calls import Mapper, ToolCall, dispatches, does, uses
from hooks.plan import Plan
from hooks.registration import TIMEOUT_S, Hook, Phase, Target, set_nested_hooks

_EVENTS: dict[str, Phase] = {
    "PreToolUse": "before",
    "PostToolUse": "after",
    "PostToolUseFailure": "after",
    "SessionStart": "start",
    "SubagentStart": "start",
}
_LOCAL_SETTINGS = ".claude/settings.local.json"


class _Server(BaseModel):
    name: str = ""


class _Payload(BaseModel):
    hook_event_name: str = ""
    session_id: str = ""
    prompt_id: str = ""
    cwd: str = ""
    permission_mode: str = ""
    agent_id: str = ""
    agent_type: str = ""
    tool_name: str = ""
    tool_input: dict[str, Any] | None = None
    tool_use_id: str = ""
    tool_response: Any = None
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
    relocating: ClassVar[Mapping[str, tuple[str, ...]]] = {
        "CLAUDE_CONFIG_DIR": ("settings.json", "settings.local.json", ".claude.json", "hooks", "plugins")
    }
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

    def started_in(self, invocation: Invocation) -> str:
        return invocation.environment.get("CLAUDE_PROJECT_DIR") or invocation.cwd

    def parse(self, invocation: Invocation) -> ToolCall:
        given = invocation.parsed(_Payload)
        if invocation.phase == "before" and (not given.tool_name or given.tool_input is None):
            raise InputError("the payload is malformed: it needs `tool_name` and `tool_input`")
        call = ToolCall(
            tool=given.tool_name,
            input=given.tool_input or {},
            id=given.tool_use_id,
            turn=given.prompt_id,
            cwd=given.cwd,
            permission_mode=given.permission_mode,
            session=given.session_id,
            subagent_id=given.agent_id,
            subagent_kind=given.agent_type if given.agent_id else "",
            output=given.tool_response,
            failed=given.hook_event_name == "PostToolUseFailure",
        )
        if call.tool.startswith("mcp__"):
            server, _, call.mcp_tool = call.tool.removeprefix("mcp__").partition("__")
            call.server = (given.mcp_server and given.mcp_server.name) or server
        elif call.tool == "ReadMcpResourceTool":
            call.server, call.mcp_tool = call.text("server"), "read_resource"
        return call

    def deny(self, message: str, *, abort: bool = False) -> Reply:
        answer = _answer("PreToolUse", permissionDecision="deny", permissionDecisionReason=message)
        return Reply.of(answer | ({"continue": False, "stopReason": message} if abort else {}), denial=message)

    def ask(self, message: str, changed: dict[str, Any] | None) -> Reply:
        update = {"updatedInput": changed} if changed else {}
        return Reply.of(_answer("PreToolUse", permissionDecision="ask", permissionDecisionReason=message, **update))

    def modify(self, message: str, changed: dict[str, Any]) -> Reply:
        # With no decision, so that the host's own prompt applies to the new input.
        return Reply.of(_answer("PreToolUse", updatedInput=changed, additionalContext=message))

    def brief(self, text: str, call: ToolCall) -> Reply:
        return Reply.of(_answer("SubagentStart" if call.subagent_id else "SessionStart", additionalContext=text))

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
        return Reply.of(_answer("PostToolUse", updatedToolOutput=output, additionalContext=hits.notice(count)))

    def register(self, plan: Plan, target: Target, hook: Hook | None) -> None:
        path = f"{target.project}/{_LOCAL_SETTINGS}" if target.project else _user_settings(target)
        handlers = {
            event: {"type": "command", "command": hook.command(phase), "timeout": TIMEOUT_S, "onFailure": "block"}
            for event, phase in _EVENTS.items()
            if hook
        }
        with plan.json(path) as settings:
            set_nested_hooks(settings, handlers, path)
        if target.project:
            ignoring.keep_out_of_git(plan, target.project, _LOCAL_SETTINGS, wanted=hook is not None)

    def obstacles(self, target: Target) -> Iterator[str]:
        project = [f"{target.project}/{name}" for name in (_LOCAL_SETTINGS, ".claude/settings.json")]
        for path in ["/etc/claude-code/managed-settings.json", *project, _user_settings(target)]:
            try:
                with Plan().json(path) as settings:
                    switches = [key for key in ("disableAllHooks", "allowManagedHooksOnly") if settings.get(key)]
            except InputError:
                continue
            yield from (f"`{key}` in {path} switches the hook off: remove it" for key in switches)

    def sample(self, project: str, path: str) -> dict[str, Any]:
        call = {"tool_name": "Read", "tool_input": {"file_path": path}}
        return {"hook_event_name": "PreToolUse", "session_id": "doctor", "cwd": project, **call}


def _answer(event: str, **fields: object) -> dict[str, Any]:
    return {"hookSpecificOutput": {"hookEventName": event, **fields}}


def _user_settings(target: Target) -> str:
    return os.path.join(target.environment.get("CLAUDE_CONFIG_DIR") or f"{target.home}/.claude", "settings.json")


ADAPTER = Claude()
