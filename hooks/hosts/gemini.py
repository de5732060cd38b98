"""Gemini CLI."""

import os
import re
import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, ClassVar
from urllib.parse import unquote

from pydantic import BaseModel

from authz.v1.authz_pb2 import Operation
from hooks import hits
from hooks.adapter import Adapter, Invocation, Reply
from hooks.calls import Mapper, ToolCall, does, selected, uses
from hooks.hosts import _events, _jsonc
from hooks.hosts._settings import listed, setting, switched, switched_off
from hooks.plan import Plan
from hooks.registration import TIMEOUT_S, Hook, Phase, Target, is_ours, set_nested_hooks

_EVENTS: dict[str, Phase] = {
    "BeforeTool": "before",
    "AfterTool": "after",
    "BeforeAgent": "prompt",
    "SessionStart": "start",
}
_HOOK_NAME = "cedargate"


class _Server(BaseModel):
    server_name: str
    tool_name: str


class _Payload(_events.Event):
    mcp_context: _Server | None = None


def _spellings(path: str) -> list[str]:
    """Gemini may drop a leading `@` or `file://`, and decode percent signs."""
    plain = re.sub(r"^@[/\\]*|^file://(?:localhost)?", "", path)
    return list(dict.fromkeys([path, plain, unquote(path), unquote(plain)]))


def _read(call: ToolCall) -> list[Operation]:
    return [Operation(read=path) for path in _spellings(call.text("file_path"))]


def _write(call: ToolCall) -> list[Operation]:
    return [Operation(write=path) for path in _spellings(call.text("file_path"))]


def _replace(call: ToolCall) -> list[Operation]:
    """Unless it creates the file, Gemini looks for one elsewhere when a relative path leads to none."""
    if not os.path.isabs(path := call.text("file_path")) and call.input.get("old_string") != "":
        call.require_file(path)
    return _write(call)


def _read_many(call: ToolCall) -> list[Operation]:
    return [selected(pattern, unmasked=True) for pattern in call.texts("include")]


def _grep(call: ToolCall) -> list[Operation]:
    globs = call.texts("include_pattern")
    return [Operation(search={"path": path, "globs": globs}) for path in _spellings(call.text("dir_path", ""))]


def _fetch(call: ToolCall) -> list[Operation]:
    return [Operation(network=text) for text in (call.text("url", ""), call.text("prompt", "")) if text]


class Gemini(Adapter):
    name = "gemini"
    title = "Gemini CLI"
    programs = ("gemini",)
    confines = True
    managed = "/etc/gemini-cli/settings.json"
    checking = "BeforeTool"
    relocating: ClassVar[Mapping[str, tuple[str, ...]]] = {
        "GEMINI_CLI_HOME": tuple(
            f".gemini/{name}" for name in ("settings.json", "trustedFolders.json", ".env", "extensions", "policies")
        ),
        "GEMINI_CLI_SYSTEM_SETTINGS_PATH": ("",),
        "GEMINI_CLI_TRUSTED_FOLDERS_PATH": ("",),
    }
    limits = (
        "A subagent's calls look like its parent's, and are judged as those.",
        "Calls carry no id, so the log does not say whether one ran.",
        "No hook runs in a folder that the user has not trusted.",
        "A file that the user mentions with `@` is read with no hook.",
        "Its own command rules and prompts see the sandbox's wrapper, not the command.",
    )
    tools: ClassVar[Mapping[str, Mapper]] = {
        "run_shell_command": does("exec", "command", cwd="dir_path"),
        "read_file": _read,
        "read_many_files": _read_many,
        "write_file": _write,
        "replace": _replace,
        "grep_search": _grep,
        "web_fetch": _fetch,
        "invoke_agent": does("dispatch", "agent_name"),
        "exit_plan_mode": lambda call: [*uses(call), *(Operation(read=path) for path in call.texts("plan_path"))],
        **dict.fromkeys(
            "list_directory glob google_web_search activate_skill write_todos update_topic enter_plan_mode "  # noqa: SIM905
            "complete_task list_background_processes read_background_output get_internal_docs ask_user "
            "list_mcp_resources tracker_create_task tracker_update_task tracker_get_task tracker_list_tasks "
            "tracker_add_dependency tracker_visualize".split(),
            uses,
        ),
    }

    def parse(self, invocation: Invocation) -> ToolCall:
        given = invocation.parsed(_Payload)
        call = given.call(invocation.phase)
        call.prompt = call.prompt.rpartition("</hook_context>")[2]
        if given.mcp_context:
            call.server, call.mcp_tool = given.mcp_context.server_name, given.mcp_context.tool_name
        return call

    def deny(self, message: str, *, abort: bool = False) -> Reply:
        return Reply.of(
            {"decision": "deny", "reason": message} | _events.stopping(message, abort=abort), denial=message
        )

    def modify(self, message: str, changed: dict[str, Any]) -> Reply:
        return Reply.of(
            _events.answer("BeforeTool", tool_input=changed) | ({"systemMessage": message} if message else {})
        )

    def confined(self, call: ToolCall, launch: list[str]) -> dict[str, Any] | None:
        return call.input | {"command": shlex.join(launch)}

    def tell(self, text: str, _call: ToolCall, phase: Phase) -> Reply:
        return _events.warning(text, "BeforeTool" if phase == "before" else "AfterTool")

    def brief(self, text: str, call: ToolCall) -> Reply:
        return _events.briefing(text, call)

    def withhold(self, call: ToolCall, unreadable: hits.Unreadable) -> Reply:
        text = call.output.get("llmContent") if isinstance(call.output, dict) else None
        if call.tool not in {"grep_search", "glob"} or not isinstance(text, str):
            return Reply()
        root = os.path.join(call.cwd, _spellings(call.text("dir_path", ""))[-1])
        root = os.path.dirname(root) if os.path.isfile(root) else root
        heading = r"(/.*)" if call.tool == "glob" else r"File: (.*)"
        lines = hits.under_headings(text, heading, root)
        shown = hits.withheld(lines, unreadable, hit=heading if call.tool == "glob" else r"L\d+:")
        # A denial's reason is the only text that Gemini shows in place of a result.
        return Reply() if shown is None else Reply.of({"decision": "deny", "reason": shown})

    def register(self, plan: Plan, target: Target, hook: Hook | None) -> None:
        handlers = {
            event: {"name": _HOOK_NAME, "type": "command", "command": hook.command(phase), "timeout": TIMEOUT_S * 1000}
            for event, phase in _EVENTS.items()
            if hook
        }
        path = f"{_home(target)}/settings.json"
        with _jsonc.edited(plan, path) as settings:
            set_nested_hooks(settings, handlers, path, last=True)

    def obstacles(self, target: Target) -> Iterator[str]:
        system = target.environment.get("GEMINI_CLI_SYSTEM_SETTINGS_PATH") or self.managed
        paths = [system, f"{target.project}/.gemini/settings.json", f"{_home(target)}/settings.json"]
        yield from switched(paths, "hooksConfig", "enabled", off=False)
        for path in paths:
            if any(name == _HOOK_NAME or is_ours(name) for name in listed(path, "hooksConfig", "disabled")):
                yield switched_off("hooksConfig.disabled", path)
        trust, project = f"{_home(target)}/trustedFolders.json", Path(target.project or target.home)
        levels = (setting(trust, str(folder)) for folder in (project, *project.parents))
        if next(filter(None, levels), None) == "DO_NOT_TRUST":
            yield f"{trust} distrusts this folder, so no hook runs in it: trust it with `/permissions`"

    def sample(self, project: str, path: str) -> dict[str, Any]:
        return _events.sample(project, "read_file", file_path=path)


def _home(target: Target) -> str:
    return f"{target.environment.get('GEMINI_CLI_HOME') or target.home}/.gemini"


ADAPTER = Gemini()
