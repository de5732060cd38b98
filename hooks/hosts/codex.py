"""Codex CLI. Its payload's `cwd` is the model's choice, but it runs the hook where the session started."""

import os
import shlex
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, ClassVar

from authz.errors import InputError
from enforcement.launcher.starting import Headless
from hooks.adapter import Adapter, Invocation, Reply
from hooks.calls import Mapper, ToolCall, does, uses
from hooks.hosts import _codex_trust, _events
from hooks.hosts._settings import setting, switched
from hooks.plan import Plan
from hooks.registration import TIMEOUT_S, Hook, Phase, Target, set_nested_hooks

_EVENTS: dict[str, Phase] = {
    "PreToolUse": "before",
    "PostToolUse": "after",
    "UserPromptSubmit": "prompt",
    "SessionStart": "start",
    "SubagentStart": "start",
    "Stop": "rest",
}
_AGENT_TOOLS = (
    *("send_input", "send_message", "followup_task", "list_agents", "list_agent_models"),
    *("wait_agent", "resume_agent", "close_agent", "interrupt_agent"),
)
_NAMESPACES = ("", "collaboration", "multi_agent_v1")


class _Payload(_events.Event):
    turn_id: str = ""
    parent_tool_use_id: str | None = None


class Codex(Adapter):
    name = "codex"
    title = "Codex"
    programs = ("codex",)
    confines = True
    managed = "/etc/codex/requirements.toml"
    relocating: ClassVar[Mapping[str, tuple[str, ...]]] = {
        "CODEX_HOME": ("config.toml", "hooks.json", "hooks", "plugins", "rules")
    }
    fails_closed = True
    limits = (
        "Text typed into a running program (`write_stdin`), and the hosted web search, fire no hook.",
        "The hook is not told which shell the model chose, so every command is read as bash.",
        "Searches are shell commands, so the hits of a broad one are not withheld.",
        "`--disable hooks`, `--ignore-user-config`, `--profile` and `-c` can skip every hook but a managed one.",
        "Another hook can change a call after Cedargate has passed it.",
        "A hook cannot end the run, so a profile's abort only denies.",
        "Its own command rules and prompts see the sandbox's wrapper, not the command.",
    )
    tools: ClassVar[Mapping[str, Mapper]] = {
        "Bash": does("exec", "command"),
        "apply_patch": does("patch", "command"),
        "view_image": does("read", "path"),
        **{f"{space}spawn_agent": does("dispatch", "agent_type", "default") for space in _NAMESPACES},
        **{space + tool: uses for space in _NAMESPACES for tool in _AGENT_TOOLS},
        **dict.fromkeys(["list_mcp_resources", "list_mcp_resource_templates", "tool_search", "web_search"], uses),
        **dict.fromkeys(["update_plan", "request_user_input", "get_goal", "create_goal", "update_goal"], uses),
    }

    vendor_variables = "OPENAI_.*|CODEX_(?:API_KEY|HOME)"

    def headless(self, model: str, effort: str | None) -> Headless:
        # Its own sandbox would shut the door through which a worker reaches the service.
        arguments = ["exec", "--model", model, *(["-c", f"model_reasoning_effort={effort}"] if effort else [])]
        return Headless([*arguments, "--dangerously-bypass-approvals-and-sandbox", "-"], {})

    def parse(self, invocation: Invocation) -> ToolCall:
        given = invocation.parsed(_Payload)
        call = given.call(invocation.phase)
        call.turn, call.part_of = given.turn_id, given.parent_tool_use_id or ""
        if call.tool == "read_mcp_resource":
            call.server, call.mcp_tool = call.text("server"), "read_resource"
        return call

    def deny(self, message: str, *, abort: bool = False) -> Reply:  # noqa: ARG002 - any further key voids the answer
        return _events.denial(message)

    def modify(self, message: str, changed: dict[str, Any]) -> Reply:
        # Codex takes new input only beside "allow", which skips none of its own approvals.
        context = {"additionalContext": message} if message else {}
        return Reply.of(_events.answer("PreToolUse", permissionDecision="allow", updatedInput=changed, **context))

    def confined(self, call: ToolCall, launch: list[str]) -> dict[str, Any] | None:
        return call.input | {"command": shlex.join(launch)}

    def tell(self, text: str, _call: ToolCall, phase: Phase) -> Reply:
        return _events.warning(text, "PreToolUse" if phase == "before" else "PostToolUse")

    def brief(self, text: str, call: ToolCall) -> Reply:
        return _events.briefing(text, call)

    def register(self, plan: Plan, target: Target, hook: Hook | None) -> None:
        path = f"{_home(target)}/hooks.json"
        handlers = {
            event: {"type": "command", "command": hook.command(phase), "timeout": TIMEOUT_S, "onFailure": "block"}
            for event, phase in _EVENTS.items()
            if hook
        }
        with plan.json(path) as settings:
            before = _codex_trust.handlers(settings, path)
            set_nested_hooks(settings, handlers, path, last=True)
            _codex_trust.update(plan, f"{_home(target)}/config.toml", before, _codex_trust.handlers(settings, path))

    def obstacles(self, target: Target) -> Iterator[str]:
        project = Path(target.project or target.home)
        folders = dict.fromkeys([*(f"{above}/.codex" for above in (project, *project.parents)), _home(target)])
        paths = [*(f"{folder}/config.toml" for folder in (*folders, "/etc/codex")), self.managed]
        for name in ("hooks", "codex_hooks"):
            yield from switched(paths, "features", name, off=False)
        yield from switched([self.managed], "allow_managed_hooks_only", off=True)
        path = f"{_home(target)}/hooks.json"
        with suppress(InputError):
            if any(map(_codex_trust.void, _codex_trust.handlers(setting(path) or {}, path).values())):
                yield f"an `http` or mistyped hook in {path} makes Codex drop the whole file: mend or remove it"

    def sample(self, project: str, path: str) -> dict[str, Any]:
        return _events.sample(project, "view_image", path=path)


def _home(target: Target) -> str:
    moved = target.environment.get("CODEX_HOME")
    return os.path.realpath(moved) if moved else f"{target.home}/.codex"


ADAPTER = Codex()
