"""OpenCode."""

import json
import os
import re
import shlex
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

from authz.v1.authz_pb2 import Operation
from hooks import hits
from hooks.adapter import Reply
from hooks.calls import Mapper, ToolCall, does, searches, uses
from hooks.hosts import _events, _plugin
from hooks.hosts._settings import switched_off
from hooks.plan import Plan
from hooks.registration import Hook, Target, is_ours

_SETTINGS = ("opencode.json", "opencode.jsonc", "config.json", "package.json", "plugin", "plugins", "tool", "tools")
_SHELL = str(_plugin.SOURCES / "opencode-shell/bash")
_MENTION = re.compile(r"(?<![\w`])@(\.?[^\s`,.]*(?:\.[^\s`,.]+)*)", re.ASCII)


def _task(call: ToolCall) -> list[Operation]:
    """A file that the prompt mentions with `@` is handed to the subagent with no hook."""
    named = [name for name in _MENTION.findall(call.text("prompt", "")) if name]
    return [Operation(dispatch=call.text("subagent_type")), *(Operation(read=name) for name in named)]


class OpenCode(_plugin.PluginAdapter):
    name = "opencode"
    title = "OpenCode"
    programs = ("opencode",)
    relocating: ClassVar[Mapping[str, tuple[str, ...]]] = {
        "XDG_CONFIG_HOME": tuple(f"opencode/{name}" for name in _SETTINGS),
        "OPENCODE_CONFIG_DIR": _SETTINGS,
        "OPENCODE_CONFIG": ("",),
    }
    limits = (
        "`--pure` skips every plugin.",
        "A file that the user mentions with `@` is read with no hook.",
        "Another plugin can change a call after Cedargate has passed it.",
    )
    tools: ClassVar[Mapping[str, Mapper]] = {
        "bash": does("exec", "command", cwd="workdir"),
        **dict.fromkeys(["read", "lsp"], does("read", "filePath")),
        **dict.fromkeys(["write", "edit"], does("write", "filePath")),
        "apply_patch": does("patch", "patchText"),
        "grep": searches("path", "include"),
        "webfetch": does("network", "url"),
        "task": _task,
        **dict.fromkeys(["glob", "skill", "todowrite", "question", "websearch", "plan_exit", "invalid"], uses),
        **dict.fromkeys(["list_mcp_resources", "list_mcp_resource_templates"], uses),
    }

    def complete(self, call: ToolCall, given: _plugin.Payload) -> None:
        if call.tool == "read_mcp_resource":
            call.server, call.mcp_tool = call.text("server"), "read_resource"
        elif call.tool not in self.tools:
            for server in sorted(given.mcp_servers, key=len):
                prefix = re.sub(r"[^A-Za-z0-9_-]", "_", server) + "_"
                if call.tool.startswith(prefix):
                    call.server, call.mcp_tool = server, call.tool.removeprefix(prefix)

    def withhold(self, call: ToolCall, unreadable: hits.Unreadable) -> Reply:
        if call.tool == "bash" or not isinstance(call.output, str):
            return Reply()
        heading, hit = (r"(/.*)", "/") if call.tool == "glob" else (r"(/.*):", r"  Line \d+:")
        return _plugin.replacing(hits.withheld(hits.under_headings(call.output, heading), unreadable, hit=hit))

    def register(self, plan: Plan, target: Target, hook: Hook | None) -> None:
        _plugin.install(plan, _plugin_path(target), hook, "shim.js", "opencode.js")

    def register_launcher(self, plan: Plan, target: Target, launch: list[str] | None) -> None:
        if is_ours(text := plan.read(_plugin_path(target)) or ""):
            values = json.dumps([_SHELL, shlex.join(launch or [])], ensure_ascii=False)
            plan.write(_plugin_path(target), text.replace('["@SANDBOX@"]', values))

    def launched(self, line: str, environment: Mapping[str, str]) -> tuple[str, str]:
        shell = environment.get("CEDARGATE_SHELL", "")
        return line, shell if shell.endswith(("bash", "zsh", "/sh")) else "bash"

    def obstacles(self, target: Target) -> Iterator[str]:
        if target.environment.get("OPENCODE_PURE", "").lower() in {"1", "true"}:
            yield switched_off("OPENCODE_PURE", "the environment")

    def sample(self, project: str, path: str) -> dict[str, Any]:
        return _events.sample(project, "read", filePath=path)


def _plugin_path(target: Target) -> str:
    settings = target.environment.get("XDG_CONFIG_HOME") or f"{target.home}/.config"
    return os.path.join(settings, "opencode/plugins/cedargate.js")


ADAPTER = OpenCode()
