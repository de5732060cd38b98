"""Hermes Agent. Its shell hooks can only block, are open on failure and do not learn of a `cd`, so this is a plugin."""

import hashlib
import json
import os
import shlex
from collections.abc import Iterator, Mapping
from glob import escape, glob
from typing import Any, ClassVar

from authz.errors import InputError
from authz.v1.authz_pb2 import Code, Operation
from hooks import hits
from hooks.adapter import Invocation, Reply
from hooks.calls import Mapper, ToolCall, does, mentions, searches, strings, unknown, uses
from hooks.hosts import _events, _plugin, _yaml_list
from hooks.hosts._settings import listed, switched_off
from hooks.plan import Plan
from hooks.registration import Hook, Target

_PLUGIN = "cedargate"
_MANIFEST = f"name: {_PLUGIN}\ndescription: Checks each tool call against Cedargate's policy\n"
_LASTING = (
    '__kept=KEPT; . "$__kept.env" 2>/dev/null; PWD=$(pwd); '
    'trap \'umask 077; export -p >| "$__kept.env"; pwd -P >| "$__kept.cwd"\' EXIT\neval COMMAND'
)


def _patch(call: ToolCall) -> list[Operation]:
    if call.text("mode", "replace") != "patch":
        return [Operation(write=call.text("path"))]
    return [Operation(patch=call.text("patch"))]


def _search(call: ToolCall) -> list[Operation]:
    return uses(call) if call.input.get("target") in {"files", "find"} else searches("path", "file_glob")(call)


def _process(call: ToolCall) -> list[Operation]:
    typed = call.text("data", "")
    return [Operation(exec=typed)] if typed else uses(call)


def _delegate(call: ToolCall) -> list[Operation]:
    tasks = call.input.get("tasks")
    roles = [task.get("role") for task in tasks if isinstance(task, dict)] if isinstance(tasks, list) else []
    return [Operation(dispatch=str(role or call.text("role", "") or "leaf")) for role in roles or [None]]


def _cronjob(call: ToolCall) -> list[Operation]:
    if call.text("action").strip().lower() in {"list", "pause", "remove"}:
        return uses(call)
    scripts = [os.path.join(call.host_home, "scripts", os.path.expanduser(name)) for name in call.texts("script")]
    runs = [shlex.join(["bash" if path.endswith((".sh", ".bash")) else "python", path]) for path in scripts]
    return [Operation(dispatch="schedule"), *(Operation(exec=command) for command in runs)]


def _skill(call: ToolCall) -> list[Operation]:
    skills, name, action = f"{call.host_home}/skills", call.text("name"), call.text("action")
    present = glob(f"{escape(skills)}/**/{escape(name)}/SKILL.md", recursive=True)
    folders = [os.path.dirname(path) for path in present] or [os.path.join(skills, call.text("category", ""), name)]
    if action == "delete":
        return [Operation(delete=folder) for folder in folders]
    paths = [os.path.join(folder, call.text("file_path", "") or "SKILL.md") for folder in folders]
    return [Operation(delete=path) if action == "remove_file" else Operation(write=path) for path in paths]


def _image(call: ToolCall) -> list[Operation]:
    source = call.text("image_url")
    if source.startswith("data:"):
        return uses(call)
    return [Operation(network=source) if "://" in source else Operation(read=source)]


class Hermes(_plugin.PluginAdapter):
    name = "hermes"
    title = "Hermes Agent"
    programs = ("hermes",)
    relocating: ClassVar[Mapping[str, tuple[str, ...]]] = {
        "HERMES_HOME": ("config.yaml", ".env", "active_profile", "plugins", "hooks", "agent-hooks")
    }
    limits = (
        "`--safe-mode` and `--ignore-user-config` skip the plugin, and each profile needs its own `init`.",
        "A gateway and its scheduled jobs count as working where the gateway started: govern them with `init --user`.",
        "Input to a running program is read as a shell command, one piece at a time.",
        "The terminal keeps variables between calls, and a path that comes from one is not known to the check.",
        "`computer_use` and the browser tools that run code always ask.",
        "Paths are judged on this machine, also when the terminal runs in a container or over SSH.",
        "A plugin cannot end the run, so a profile's abort only denies.",
        "`execute_code` does not run in the sandbox.",
    )
    # Left out, so that they ask: `computer_use`, `ha_call_service`, and the browser tools that run code.
    tools: ClassVar[Mapping[str, Mapper]] = {
        "terminal": does("exec", "command", cwd="workdir"),
        "process": _process,
        "execute_code": lambda call: [Operation(code=Code(language="python", source=call.text("code")))],
        "read_file": does("read", "path"),
        "write_file": does("write", "path"),
        "patch": _patch,
        "search_files": _search,
        "delegate_task": _delegate,
        "cronjob": _cronjob,
        "kanban_create": does("dispatch", "assignee", "worker"),
        "skill_manage": _skill,
        "vision_analyze": _image,
        "browser_navigate": does("network", "url"),
        "browser_console": lambda call: unknown(call) if call.input.get("expression") else uses(call),
        "web_extract": lambda call: [Operation(network=url) for url in strings(call.input.get("urls"))],
        "text_to_speech": lambda call: [*uses(call), *(Operation(write=path) for path in call.texts("output_path"))],
        **dict.fromkeys(["image_generate", "kanban_attach", "kanban_attach_url", "kanban_complete"], mentions),
        **dict.fromkeys(
            "memory todo clarify session_search skill_view skills_list web_search read_terminal close_terminal "  # noqa: SIM905
            "browser_snapshot browser_click browser_type browser_scroll browser_back browser_press browser_dialog "
            "browser_get_images browser_vision ha_list_entities ha_get_state ha_list_services kanban_show "
            "kanban_list kanban_block kanban_heartbeat kanban_comment kanban_link kanban_unblock "
            "kanban_attachments tool_search tool_describe".split(),
            uses,
        ),
    }

    def parse(self, invocation: Invocation) -> ToolCall:
        call = super().parse(invocation)
        if invocation.phase == "before" and not call.cwd:
            raise InputError("this version of Hermes does not tell where relative paths start: upgrade Cedargate")
        call.host_home = _home(Target(invocation.environment.get("HOME", ""), invocation.environment))
        call.elsewhere = invocation.environment.get("TERMINAL_ENV", "local") != "local"
        return call

    def confined(self, call: ToolCall, launch: list[str]) -> dict[str, Any] | None:
        """The terminal's `cd` and `export` last, so they are kept in files. Only the directory is read outside."""
        if call.tool != "terminal" or call.elsewhere:
            return None
        kept = f'"${{TMPDIR:-/tmp}}/cedargate-{hashlib.sha256(call.session.encode()).hexdigest()[:24]}"'
        line = _LASTING.replace("KEPT", kept).replace("COMMAND", shlex.quote(launch[-1]))
        follow = f'__status=$?; builtin cd -- "$(cat {kept}.cwd 2>/dev/null)" 2>/dev/null; (exit $__status)'
        return call.input | {"command": f"unlink {kept}.cwd 2>/dev/null; {shlex.join([*launch[:-1], line])}; {follow}"}

    def launched(self, line: str, _environment: Mapping[str, str]) -> tuple[str, str]:
        _, found, quoted = line.partition("\neval ")
        return shlex.split(quoted)[0] if found else line, "bash"

    def withhold(self, call: ToolCall, unreadable: hits.Unreadable) -> Reply:
        if call.tool == "terminal" or not isinstance(call.output, str):
            return Reply()
        result, end = json.JSONDecoder().raw_decode(call.output)
        matches, files, counts = result.get("matches", []), result.get("files", []), result.get("counts", {})
        lines = hits.under_headings(result.get("matches_text", ""), r"(?!  \d+: )(.+)")
        hidden = unreadable([*(match["path"] for match in matches), *files, *counts, *(o for o, _ in lines if o)])
        if not hidden:
            return Reply()
        kept: dict[str, Any] = {
            "matches": [match for match in matches if match["path"] not in hidden],
            "matches_text": "\n".join(line for owner, line in lines if owner not in hidden),
            "files": [name for name in files if name not in hidden],
            "counts": {name: count for name, count in counts.items() if name not in hidden},
        }
        count = sum(len(result.get(key, ())) - len(kept[key]) for key in ("matches", "files", "counts"))
        count += sum(owner in hidden and line != owner for owner, line in lines)
        result |= {key: value for key, value in kept.items() if key in result} | {"withheld": hits.notice(count)}
        result.pop("total_count", None)
        return _plugin.replacing(json.dumps(result, ensure_ascii=False) + call.output[end:])

    def register(self, plan: Plan, target: Target, hook: Hook | None) -> None:
        home = _home(target)
        code = f"{home}/plugins/{_PLUGIN}/__init__.py"
        _plugin.install(plan, code, hook, "hermes.py")
        if hook or plan.read(code) is None:
            plan.write(f"{home}/plugins/{_PLUGIN}/plugin.yaml", _MANIFEST if hook else None)
            _yaml_list.set_member(plan, f"{home}/config.yaml", ("plugins", "enabled"), _PLUGIN, wanted=bool(hook))

    def obstacles(self, target: Target) -> Iterator[str]:
        if _PLUGIN in listed(path := f"{_home(target)}/config.yaml", "plugins", "disabled"):
            yield switched_off(f"plugins.disabled: {_PLUGIN}", path)
        for name in ("HERMES_SAFE_MODE", "HERMES_IGNORE_USER_CONFIG"):
            if target.environment.get(name, "").lower() in {"1", "true", "yes", "on"}:
                yield switched_off(name, "the environment")

    def sample(self, project: str, path: str) -> dict[str, Any]:
        return _events.sample(project, "read_file", path=path)


def _home(target: Target) -> str:
    """That of the profile in use."""
    root = target.environment.get("HERMES_HOME") or f"{target.home}/.hermes"
    profile = (Plan().read(f"{root}/active_profile") or "").strip()
    return root if profile in {"", "default"} else f"{root}/profiles/{profile}"


ADAPTER = Hermes()
