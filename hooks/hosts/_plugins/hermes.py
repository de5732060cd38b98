"""Written by `cedargate init`, and removed by `cedargate uninstall`."""  # noqa: INP001 - runs inside Hermes

import json
import shutil
import subprocess
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

COMMAND = ["@COMMAND@"]
TIMEOUT_S = float("@TIMEOUT_S@")

_subagents: dict[str, dict[str, str]] = {}
_sessions_by_task: dict[str, str] = {}

# Hermes passes on nothing that is said before a call, so it waits for the call's result.
_waiting: dict[tuple[str, str], str] = {}


def _directory(call: dict[str, Any]) -> str:
    """Where relative paths start, which follows the terminal's `cd`. Empty if this Hermes does not tell."""
    task = call.get("task_id") or "default"
    try:
        if call.get("tool_name") == "terminal":
            key = import_module("tools.approval").get_current_session_key(default="") or task
            if recorded := import_module("tools.terminal_tool").get_session_cwd(key):
                return str(recorded)
        return str(import_module("tools.file_tools")._resolve_base_dir(task))  # noqa: SLF001
    except (ImportError, AttributeError, TypeError):
        return ""


def _payload(call: dict[str, Any]) -> dict[str, Any]:
    # A call from `execute_code` names only its task.
    task = call.get("task_id") or ""
    session = _sessions_by_task[task] = call.get("session_id") or _sessions_by_task.get(task, "")
    return {
        "session_id": session,
        **_subagents.get(session, {}),
        "cwd": _directory(call),
        "tool_name": call.get("tool_name") or "",
        "tool_input": call.get("args"),
        "tool_use_id": call.get("tool_call_id") or "",
        "turn_id": call.get("turn_id") or "",
        "tool_response": call.get("result") if call.get("tool_name") in {"search_files", "terminal"} else None,
        "prompt": str(call.get("user_message") or ""),
        "failed": call.get("status") == "error",
    }


def _consult(phase: str, call: dict[str, Any]) -> dict[str, Any]:
    """Hermes runs the call if a plugin raises, so whatever goes wrong gives a `reason`, which denies."""
    try:
        payload = json.dumps(_payload(call), default=str).encode()
        done = subprocess.run([*COMMAND, phase], input=payload, capture_output=True, timeout=TIMEOUT_S, check=False)
        answer = dict(json.loads(done.stdout or "{}"))
        if not answer.get("reason"):
            done.check_returncode()
    except Exception as error:  # noqa: BLE001
        return {"reason": f"Cedargate denied this call: {error}. A human can run `cedargate doctor`."}
    return answer


def _key(call: dict[str, Any]) -> tuple[str, str]:
    return call.get("task_id") or "", call.get("tool_call_id") or ""


def _before(**call: Any) -> dict[str, str] | None:  # noqa: ANN401
    answer = _consult("before", call)
    if "reason" in answer:
        return {"action": "block", "message": answer["reason"]}
    if "input" in answer:
        call["args"].update(answer["input"])
    if "context" in answer:
        _waiting[_key(call)] = answer["context"]
    return None


def _after(**call: Any) -> str | None:  # noqa: ANN401
    answer = _consult("after", call)
    context = "\n".join(filter(None, [_waiting.pop(_key(call), ""), answer.get("context")]))
    if call.get("tool_name") != "search_files":
        return _with_context(str(call.get("result")), context) if context else None
    return json.dumps({"error": answer["reason"]}) if "reason" in answer else answer.get("output")


def _with_context(result: str, context: str) -> str:
    """A result in JSON stays JSON, for Hermes and the scripts of `execute_code` parse it."""
    try:
        return json.dumps(json.loads(result) | {"cedargate": context}, ensure_ascii=False)
    except (ValueError, TypeError):
        return f"{result}\n{context}"


def _brief(**turn: Any) -> dict[str, str] | None:  # noqa: ANN401
    _consult("prompt", turn)
    context = _consult("start", turn).get("context") if turn.get("is_first_turn") else None
    return {"context": context} if context else None


def _note_subagent(parent_session_id: str = "", child_session_id: str = "", child_role: str = "", **_: object) -> None:
    root = _subagents.get(parent_session_id, {}).get("session_id", parent_session_id)
    _subagents[child_session_id] = {"session_id": root or "", "agent_id": child_session_id, "agent_type": child_role}


def _move_snapshots(terminal: Any) -> None:  # noqa: ANN401
    """Hermes sources a file in its temp directory before each command, so no confined command may write there."""
    own = Path(__file__).parents[2] / "cache" / "terminal"

    def directory(_self: object) -> str:
        own.mkdir(mode=0o700, parents=True, exist_ok=True)
        return str(own)

    terminal.get_temp_dir = directory


def register(ctx: Any) -> None:  # noqa: ANN401
    # Or `uninstall` would leave it behind.
    shutil.rmtree(Path(__file__).with_name("__pycache__"), ignore_errors=True)
    with suppress(ImportError, AttributeError):
        _move_snapshots(import_module("tools.environments.local").LocalEnvironment)
    ctx.register_hook("pre_tool_call", _before)
    ctx.register_hook("transform_tool_result", _after)
    ctx.register_hook("pre_llm_call", _brief)
    ctx.register_hook("subagent_start", _note_subagent)
