"""Cursor. Built from its documentation, and not run."""

import os
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

from pydantic import Field, Json

from authz.errors import InputError
from authz.v1.authz_pb2 import Operation, Search
from hooks.adapter import Adapter, Invocation, Reply
from hooks.calls import Mapper, ToolCall, does, uses
from hooks.hosts import _events
from hooks.hosts._settings import setting
from hooks.plan import Plan
from hooks.registration import TIMEOUT_S, Hook, Phase, Target, is_ours

# Only the event for MCP tools names their server.
_EVENTS: dict[str, Phase] = {
    "preToolUse": "before",
    "beforeMCPExecution": "before",
    "postToolUse": "after",
    "beforeSubmitPrompt": "prompt",
    "sessionStart": "start",
}


class _Payload(_events.Event):
    session_id: str = Field(default="", validation_alias="conversation_id")
    generation_id: str = ""
    tool_input: Json[dict[str, Any]] | dict[str, Any] | None = None
    workspace_roots: list[str] = Field(default_factory=list)
    mcp_server_name: str = ""


def _shell(call: ToolCall) -> list[Operation]:
    call.enter(call.field("working_directory", "cwd"))
    return [Operation(exec=call.text("command"))]


def _file(kind: str) -> Mapper:
    return lambda call: does(kind, call.field("file_path", "path"))(call)


def _grep(call: ToolCall) -> list[Operation]:
    """A search for names arrives with no pattern."""
    if call.input.get("glob") and not call.input.get("pattern") and call.input.get("output_mode") != "content":
        return uses(call)
    path = call.text(call.field("file_path", "path"), "")
    return [Operation(search=Search(path=path, globs=call.texts("glob"), unmasked=True))]


class Cursor(Adapter):
    name = "cursor"
    title = "Cursor"
    programs = ("cursor-agent", "cursor")
    mark = b'"cursor_version"'
    fails_closed = True
    limits = (
        "The adapter is built from Cursor's documentation, and has not been run.",
        "Cursor needs an explicit allow, and it is not known whether that skips its own prompt.",
        "It is not known whether a subagent's calls fire the hook.",
        "Hits cannot be withheld, so a search that may open a protected file is refused.",
        "A hook cannot end the run, so a profile's abort only denies.",
    )
    tools: ClassVar[Mapping[str, Mapper]] = {
        "Shell": _shell,
        "Read": _file("read"),
        "Write": _file("write"),
        "Delete": _file("delete"),
        "Grep": _grep,
        "WebFetch": does("network", "url"),
        "Task": does("dispatch", "subagent_type", "generalPurpose"),
        **dict.fromkeys(["WebSearch", "List", "ReadLints", "TodoWrite"], uses),
    }

    def sent(self, fields: Mapping[str, object]) -> bool:
        return "cursor_version" in fields

    def started_in(self, invocation: Invocation) -> str:
        return invocation.environment.get("CURSOR_PROJECT_DIR") or invocation.cwd

    def parse(self, invocation: Invocation) -> ToolCall:
        given = invocation.parsed(_Payload)
        call = given.call(invocation.phase)
        # The user's hooks run in `~/.cursor`. Of several roots, one with a policy counts.
        roots = sorted(given.workspace_roots, key=lambda root: not os.path.isdir(f"{root}/.cedargate"))
        call.turn, call.started_in = given.generation_id, next(iter(roots), "")
        if given.hook_event_name == "beforeMCPExecution":
            call.server, call.mcp_tool = given.mcp_server_name, call.tool
        elif call.tool.startswith("MCP:"):
            # With its prefix, so that a rule on the tool's name does not ask in both events.
            call.mcp_tool = call.tool
        return call

    def allow(self) -> Reply:
        # With `failClosed`, silence is a failure.
        return Reply.of({"permission": "allow"})

    def deny(self, message: str, *, abort: bool = False) -> Reply:  # noqa: ARG002
        return Reply.of({"permission": "deny", "user_message": message, "agent_message": message}, denial=message)

    def modify(self, message: str, changed: dict[str, Any]) -> Reply:
        return Reply.of({"permission": "allow", "updated_input": changed, "agent_message": message})

    def brief(self, text: str, _call: ToolCall) -> Reply:
        return Reply.of({"additional_context": text})

    def register(self, plan: Plan, target: Target, hook: Hook | None) -> None:
        with plan.json(path := _path(target)) as settings:
            if not hook and not is_ours(settings):
                return
            settings.setdefault("version", 1)
            events = settings.setdefault("hooks", {})
            if not isinstance(events, dict) or not all(isinstance(entries, list) for entries in events.values()):
                raise InputError(f"{path}: `hooks` must map each event to a list. Nothing was changed")
            for event, phase in _EVENTS.items():
                entries, closed = events.get(event, []), phase == "before"
                ours = [{"command": hook.command(phase), "timeout": TIMEOUT_S, "failClosed": closed}] if hook else []
                if list(filter(is_ours, entries)) != ours:
                    events[event] = [*ours, *(entry for entry in entries if not is_ours(entry))]
                    if not events[event]:
                        del events[event]
            if settings == {"version": 1, "hooks": {}}:
                settings.clear()

    def obstacles(self, target: Target) -> Iterator[str]:
        if os.path.islink(path := _path(target)):
            yield f"{path} is a link, which Cursor does not load: put the file there"
        events = setting(path, "hooks")
        for event, entries in events.items() if isinstance(events, dict) else ():
            if not isinstance(entries, list) or not all(map(_well_formed, entries)):
                yield f"an entry of `{event}` in {path} is malformed, so Cursor drops the whole file: mend it"

    def sample(self, project: str, path: str) -> dict[str, Any]:
        call = {"tool_name": "Read", "tool_input": {"file_path": path}}
        return {"hook_event_name": "preToolUse", "conversation_id": "doctor", "workspace_roots": [project], **call}


def _well_formed(entry: object) -> bool:
    return isinstance(entry, dict) and isinstance(entry.get("command", entry.get("prompt")), str)


def _path(target: Target) -> str:
    return f"{target.home}/.cursor/hooks.json"


ADAPTER = Cursor()
