"""oh-my-pi. Its own prompt would be cut off by its limit on a handler's time, so an ask opens an approval."""

import os
import re
import shlex
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

from authz.errors import InputError
from authz.v1.authz_pb2 import Code, Operation
from hooks import hits
from hooks.adapter import Reply
from hooks.calls import Mapper, ToolCall, unknown, uses
from hooks.hosts import _events, _omp_paths, _plugin
from hooks.hosts._settings import listed, switched_off
from hooks.plan import Plan
from hooks.registration import Hook, Target

_EXTENSION = "cedargate"
_SETTINGS = ("config.yml", "config.yaml", "settings.json", "mcp.json", "extensions", "hooks", "plugins", "tools")
_GITHUB = {"pr_push": "git push", "pr_create": "gh pr create", "pr_checkout": "gh pr checkout"}
_LSP_QUERIES = {"diagnostics", "definition", "type_definition", "implementation", "references", "hover", "symbols"}


def _run(call: ToolCall, command: str) -> list[Operation]:
    variables = call.input.get("env") or {}
    if not isinstance(variables, dict) or not all(name.isidentifier() for name in variables):
        raise InputError("the payload is malformed: `env` must map the names of variables to text")
    if (directory := _omp_paths.plain(call.text("cwd", ""))).strip("/"):
        call.cwd = os.path.join(call.cwd, os.path.expanduser(directory))
    exports = "".join(f"export {name}={shlex.quote(str(value))}\n" for name, value in variables.items())
    return [Operation(exec=exports + command)]


def _hub(call: ToolCall) -> list[Operation]:
    if call.text("op") == "start":
        return _run(call, shlex.join([call.text("application"), *call.texts("args")]))
    return [Operation(exec=typed) for typed in call.texts("text")] or uses(call)


def _debug(call: ToolCall) -> list[Operation]:
    """A debugger evaluates whatever it is given, so it asks as well."""
    program = call.texts("program")
    return [*(_run(call, shlex.join([*program, *call.texts("args")])) if program else []), *unknown(call)]


def _edit(call: ToolCall) -> list[Operation]:
    """The shape depends on the host's `edit.mode`. Beside `input`, the `path` may be the model's own."""
    if "input" in call.input:
        return list(_sections(call))
    path, edits = call.text("path"), [edit for edit in call.input.get("edits") or [] if isinstance(edit, dict)]
    if not any(edit.get("op") == "create" for edit in edits):
        call.require_file(_omp_paths.plain(path))
    found = _omp_paths.writes(call, path)
    for edit in edits:
        if edit.get("rename") or edit.get("op") == "delete":
            found += _move(call, _omp_paths.plain(path), str(edit.get("rename") or ""))
    return found


def _sections(call: ToolCall) -> Iterator[Operation]:
    text, path = call.text("input"), ""
    for line in map(str.strip, text.split("\n")):
        if found := re.fullmatch(r"\[(.+?)(?:#[0-9A-Fa-f]{4})?\]|\*\*\* *(Add|Update|Delete) File:(.+)", line):
            path = _omp_paths.plain(found[1] or found[3])
            if found[2] != "Add" and "://" not in path:
                call.require_file(path)
            yield from _move(call, path, "") if found[2] == "Delete" else _omp_paths.writes(call, path)
        elif path and (found := re.fullmatch(r"REM\b.*|(?:MV\b|\*\*\* *Move to:)(.+)", line)):
            yield from _move(call, path, re.sub(r"^'(.*)'$", r"\1", (found[1] or "").strip()))
    if not path:
        raise InputError("no file is named in a form that can be checked: head each section with `[PATH#TAG]`")


def _move(call: ToolCall, source: str, target: str) -> list[Operation]:
    """With no target, the file only goes."""
    return [Operation(delete=source), *([Operation(read=source), *_omp_paths.writes(call, target)] if target else [])]


def _ast_edit(call: ToolCall) -> list[Operation]:
    for path in (paths := list(map(_omp_paths.plain, call.texts("paths")))):
        call.require_file(path)
    return [Operation(write=path) for path in paths]


def _search(call: ToolCall) -> list[Operation]:
    return [found for text in call.texts("path") or ["."] for found in _omp_paths.searches(call, text)]


def _task(call: ToolCall) -> list[Operation]:
    tasks = [task for task in call.input.get("tasks") or [call.input] if isinstance(task, dict)]
    return [Operation(dispatch=str(task.get("agent") or call.text("agent", "task"))) for task in tasks]


def _lsp(call: ToolCall) -> list[Operation]:
    """Its other actions change files that the call does not name."""
    reads = [Operation(read=_omp_paths.plain(path)) for path in call.texts("file")]
    return [*reads, *(uses(call) if call.text("action") in _LSP_QUERIES else unknown(call))]


def _github(call: ToolCall) -> list[Operation]:
    command = _GITHUB.get(call.text("op"))
    forced = " --force-with-lease" if call.input.get("forceWithLease") else ""
    return [Operation(exec=command + forced) if command else Operation(network="https://api.github.com")]


class Omp(_plugin.PluginAdapter):
    name = "omp"
    title = "oh-my-pi"
    programs = ("omp",)
    limits = (
        "`--no-extensions` and `--config` can skip the extension, and each profile needs its own `init`.",
        "A session that moves to another project stays under the policy of the one it started in.",
        "Input to a running program is read as a shell command, one piece at a time.",
        "An MCP server's name is taken to end at its first underscore.",
        "Another extension can change a call after Cedargate has passed it.",
        "`eval` and `debug` do not run in the sandbox.",
    )
    tools: ClassVar[Mapping[str, Mapper]] = {
        "bash": lambda call: _run(call, call.text("command")),
        "eval": lambda call: [Operation(code=Code(language=call.text("language"), source=call.text("code")))],
        "hub": _hub,
        "debug": _debug,
        "read": lambda call: list(_omp_paths.reads(call, call.text("path"))),
        "write": lambda call: _omp_paths.writes(call, call.text("path")),
        **dict.fromkeys(["edit", "apply_patch"], _edit),
        "ast_edit": _ast_edit,
        **dict.fromkeys(["grep", "ast_grep"], _search),
        "task": _task,
        "lsp": _lsp,
        "github": _github,
        **dict.fromkeys(["glob", "web_search", "todo", "yield", "ask", "goal", "think", "checkpoint", "rewind"], uses),
        **dict.fromkeys(["context_notes", "new_context", "memory_edit", "retain", "recall", "reflect"], uses),
    }

    def complete(self, call: ToolCall, _given: _plugin.Payload) -> None:
        if call.tool.startswith("mcp__"):
            call.server, _, call.mcp_tool = call.tool.removeprefix("mcp__").partition("_")

    def confined(self, call: ToolCall, launch: list[str]) -> dict[str, Any] | None:
        # The command sets the variables itself: given to the host, they would reach the launcher, outside.
        if call.tool == "bash":
            return call.input | {"command": shlex.join(launch), "env": {}}
        if call.tool == "hub" and call.text("op") == "start":
            return call.input | {"application": launch[0], "args": launch[1:], "env": {}}
        return None

    def withhold(self, call: ToolCall, unreadable: hits.Unreadable) -> Reply:
        if not isinstance(call.output, dict):
            return Reply()
        files = [name for name in call.output["files"] if "://" not in name]
        if not (hidden := unreadable(files)):
            return Reply()
        if call.tool == "glob":
            shown = [name for name in files if name not in hidden]
            return _plugin.replacing("\n".join([*shown, hits.notice(len(hidden))]))
        # Once a file is known to be protected, a line stays only if it is known to come from another.
        lines = list(_owners(call.output["text"]))
        readable = {os.path.normpath(name) for name in files if name not in hidden}
        kept = [line for owner, line in lines if owner is None or owner in readable]
        count = sum(owner not in readable and line.startswith("*") for owner, line in lines)
        return _plugin.replacing("\n".join([*kept, hits.notice(count or len(hidden))]))

    def settings_paths(self, environment: Mapping[str, str]) -> list[str]:
        """Three variables, and a profile, can each move them."""
        home = _home(Target(environment.get("HOME", ""), environment))
        return [f"{home}/{name}" for name in _SETTINGS] if os.path.isabs(home) else []

    def register(self, plan: Plan, target: Target, hook: Hook | None) -> None:
        _plugin.install(plan, f"{_home(target)}/extensions/{_EXTENSION}.js", hook, "shim.js", "omp.js")

    def obstacles(self, target: Target) -> Iterator[str]:
        for folder in (f"{target.project}/.omp", _home(target)):
            for path in (f"{folder}/{name}" for name in _SETTINGS[:3]):
                if f"extension-module:{_EXTENSION}" in listed(path, "disabledExtensions"):
                    yield switched_off(f"disabledExtensions: extension-module:{_EXTENSION}", path)
        for name in (_EXTENSION, f"{_EXTENSION}.js", f"{_EXTENSION}.ts"):
            if os.path.exists(path := f"{target.project}/.omp/extensions/{name}"):
                yield f"{path} is loaded in place of the hook: remove it"

    def sample(self, project: str, path: str) -> dict[str, Any]:
        return _events.sample(project, "read", path=path)


def _owners(text: str) -> Iterator[tuple[str | None, str]]:
    """Each line with its file, or None for a directory's heading. The number of `#` gives a heading's depth."""
    above: list[str] = []
    owner = ""
    for line in text.split("\n"):
        if found := re.fullmatch(r"(#+) (.+?)(?:#[0-9A-Fa-f]{4})?(?: \(\d+ \w+\))?", line):
            above[len(found[1]) - 1 :] = [found[2]]
            owner = os.path.normpath(os.path.join(*above))
        yield None if found and line.endswith("/") else owner, line


def _home(target: Target) -> str:
    environment = target.environment
    root = os.path.join(target.home, environment.get("PI_CONFIG_DIR") or ".omp")
    profile = environment.get("OMP_PROFILE", environment.get("PI_PROFILE", ""))
    if profile not in {"", "default"}:
        return f"{root}/profiles/{profile}/agent"
    return environment.get("PI_CODING_AGENT_DIR") or f"{root}/agent"


ADAPTER = Omp()
