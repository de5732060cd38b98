"""GitHub Copilot CLI. Built from its documentation, and not run."""

from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

from pydantic import AliasChoices, BaseModel, Field, Json

from authz.errors import InputError
from authz.v1.authz_pb2 import Operation, Search
from hooks.adapter import Adapter, Invocation, Reply
from hooks.calls import Mapper, ToolCall, does, uses
from hooks.hosts._settings import switched
from hooks.plan import Plan
from hooks.registration import TIMEOUT_S, Hook, Phase, Target, is_ours

_EVENTS: dict[str, Phase] = {
    "preToolUse": "before",
    "postToolUse": "after",
    "userPromptSubmitted": "prompt",
    "sessionStart": "start",
}


class _Payload(BaseModel):
    """A hook in Claude Code's settings gets the second names."""

    session: str = Field(default="", validation_alias=AliasChoices("sessionId", "session_id"))
    tool: str = Field(default="", validation_alias=AliasChoices("toolName", "tool_name"))
    arguments: Json[dict[str, Any]] | dict[str, Any] | str | None = Field(
        default=None, validation_alias=AliasChoices("toolArgs", "tool_input"), union_mode="left_to_right"
    )
    cwd: str = ""
    prompt: str = ""


def _change(call: ToolCall) -> list[Operation]:
    """Under Claude Code's names, a patch arrives as an edit."""
    patches = [Operation(patch=text) for name in ("input", "patch") for text in call.texts(name)]
    paths = [Operation(write=path) for name in ("path", "file_path") for path in call.texts(name)]
    return [*patches, *paths]


def _grep(call: ToolCall) -> list[Operation]:
    paths = [*call.texts("path"), *call.texts("paths")] or [""]
    return [Operation(search=Search(path=path, globs=call.texts("glob"), unmasked=True)) for path in paths]


class Copilot(Adapter):
    name = "copilot"
    title = "Copilot CLI"
    programs = ("copilot",)
    relocating: ClassVar[Mapping[str, tuple[str, ...]]] = {
        "COPILOT_HOME": ("settings.json", "config.json", "mcp-config.json", "hooks", "installed-plugins")
    }
    mark = b'"timestamp"'
    fails_closed = True
    limits = (
        "The adapter is built from Copilot's documentation, and has not been run.",
        "The names of MCP tools are not documented, so each asks as an unknown tool.",
        "It is not known whether a subagent's calls fire the hook.",
        "Calls carry no id, so the log does not say whether one ran.",
        "Hits are not withheld, so a search that may open a protected file is refused.",
        "A hook cannot end the run, so a profile's abort only denies.",
    )
    # PowerShell is left out: the analysis does not read it, so it asks as an unknown tool.
    tools: ClassVar[Mapping[str, Mapper]] = {
        **dict.fromkeys(["bash", "Bash"], does("exec", "command")),
        "write_bash": does("exec", "input"),
        **dict.fromkeys(["view", "Read"], lambda call: does("read", call.field("path", "file_path"))(call)),
        **dict.fromkeys(["create", "edit", "apply_patch", "Write", "Edit"], _change),
        **dict.fromkeys(["grep", "rg", "Grep"], _grep),
        **dict.fromkeys(["web_fetch", "WebFetch"], does("network", "url")),
        **dict.fromkeys(["task", "Task", "Agent"], does("dispatch", "agent_type", "general-purpose")),
        **dict.fromkeys(["glob", "web_search", "ask_user", "update_todo", "report_intent", "skill"], uses),
        **dict.fromkeys(["read_bash", "stop_bash", "list_bash", "read_agent", "list_agents", "task_complete"], uses),
        **dict.fromkeys(["Glob", "WebSearch", "AskUserQuestion", "TodoWrite"], uses),
    }

    def sent(self, fields: Mapping[str, object]) -> bool:
        return "timestamp" in fields and not {"permission_mode", "tool_use_id"} & fields.keys()

    def parse(self, invocation: Invocation) -> ToolCall:
        given = invocation.parsed(_Payload)
        if invocation.phase == "before" and (not given.tool or given.arguments is None):
            raise InputError("the payload is malformed: it needs `toolName` and `toolArgs`")
        # A patch comes as bare text.
        arguments = {"input": given.arguments} if isinstance(given.arguments, str) else given.arguments
        return ToolCall(
            tool=given.tool, input=arguments or {}, cwd=given.cwd, session=given.session, prompt=given.prompt
        )

    def deny(self, message: str, *, abort: bool = False) -> Reply:  # noqa: ARG002
        return Reply.of({"permissionDecision": "deny", "permissionDecisionReason": message}, denial=message)

    def modify(self, _message: str, changed: dict[str, Any]) -> Reply:
        # With no decision, for "allow" skips the host's own rules.
        return Reply.of({"modifiedArgs": changed})

    def brief(self, text: str, _call: ToolCall) -> Reply:
        return Reply.of({"additionalContext": text})

    def register(self, plan: Plan, target: Target, hook: Hook | None) -> None:
        with plan.json(path := f"{_home(target)}/hooks/cedargate.json") as settings:
            if settings and not is_ours(settings):
                if hook:
                    raise InputError(f"`{path}` is not Cedargate's: move it away. Nothing was changed")
                return
            settings.clear()
            if hook:
                settings["version"] = 1
                settings["hooks"] = {
                    event: [{"type": "command", "bash": hook.command(phase), "timeoutSec": TIMEOUT_S}]
                    for event, phase in _EVENTS.items()
                }

    def obstacles(self, target: Target) -> Iterator[str]:
        folders = [f"{target.project}/.github/copilot", f"{target.project}/.claude"]
        paths = [f"{folder}/{name}" for folder in folders for name in ("settings.json", "settings.local.json")]
        paths += [f"{_home(target)}/{name}" for name in ("settings.json", "config.json")]
        return switched(paths, "disableAllHooks", off=True)

    def sample(self, project: str, path: str) -> dict[str, Any]:
        return {"sessionId": "doctor", "cwd": project, "toolName": "view", "toolArgs": {"path": path}}


def _home(target: Target) -> str:
    return target.environment.get("COPILOT_HOME") or f"{target.home}/.copilot"


ADAPTER = Copilot()
