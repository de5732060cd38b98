"""The payload and the answers of Claude Code's hooks, which other hosts have taken over in part."""

from typing import Any

from pydantic import BaseModel

from authz.errors import InputError
from hooks.adapter import Reply
from hooks.calls import ToolCall
from hooks.registration import Phase


class Event(BaseModel):
    hook_event_name: str = ""
    session_id: str = ""
    cwd: str = ""
    permission_mode: str = ""
    agent_id: str = ""
    agent_type: str = ""
    tool_name: str = ""
    tool_input: dict[str, Any] | None = None
    tool_use_id: str = ""
    tool_response: Any = None
    prompt: str = ""

    def call(self, phase: Phase) -> ToolCall:
        """Raises InputError if a call is due and there is none."""
        if phase == "before" and (not self.tool_name or self.tool_input is None):
            raise InputError("the payload is malformed: it needs the tool's name and input")
        call = ToolCall(
            tool=self.tool_name,
            input=self.tool_input or {},
            id=self.tool_use_id,
            cwd=self.cwd,
            permission_mode=self.permission_mode,
            session=self.session_id,
            subagent_id=self.agent_id,
            subagent_kind=self.agent_type if self.agent_id else "",
            output=self.tool_response,
            prompt=self.prompt,
        )
        if call.tool.startswith("mcp__"):
            call.server, _, call.mcp_tool = call.tool.removeprefix("mcp__").partition("__")
        return call


def answer(event: str, **fields: object) -> dict[str, Any]:
    return {"hookSpecificOutput": {"hookEventName": event, **fields}}


def denial(message: str, **more: object) -> Reply:
    refused = answer("PreToolUse", permissionDecision="deny", permissionDecisionReason=message)
    return Reply.of(refused | more, denial=message)


def stopping(message: str, *, abort: bool) -> dict[str, object]:
    return {"continue": False, "stopReason": message} if abort else {}


def briefing(text: str, call: ToolCall) -> Reply:
    return Reply.of(answer("SubagentStart" if call.subagent_id else "SessionStart", additionalContext=text))


def warning(text: str, event: str) -> Reply:
    return Reply.of(answer(event, additionalContext=text) | {"systemMessage": text})


def sample(project: str, tool: str, **given: str) -> dict[str, Any]:
    return {"session_id": "doctor", "cwd": project, "tool_name": tool, "tool_input": given}
