"""Hosts that load a plugin. Ours runs the shim where the host started, and speaks one format for all of them.

An answer is empty, or has `input`, `output` or `context`. Any other exit status than 0 denies, for `reason`.
"""

import json
from pathlib import Path
from typing import Any

from pydantic import Field

from authz.errors import InputError
from hooks.adapter import Adapter, Invocation, Reply
from hooks.calls import ToolCall
from hooks.hosts import _events
from hooks.plan import Plan
from hooks.registration import TIMEOUT_S, Hook, Phase, is_ours

SOURCES = Path(__file__).with_name("_plugins")


class Payload(_events.Event):
    turn_id: str = ""
    failed: bool = False
    mcp_servers: list[str] = Field(default_factory=list)


class PluginAdapter(Adapter):
    confines = True

    def parse(self, invocation: Invocation) -> ToolCall:
        given = invocation.parsed(Payload)
        call = given.call(invocation.phase)
        call.turn, call.failed = given.turn_id, given.failed
        self.complete(call, given)
        return call

    def complete(self, call: ToolCall, given: Payload) -> None:
        """Apply the host's own ways to a parsed call."""

    def deny(self, message: str, *, abort: bool = False) -> Reply:
        return Reply.of({"reason": message, "abort": abort}, denial=message)

    def modify(self, message: str, changed: dict[str, Any]) -> Reply:
        return Reply.of({"input": changed} | ({"context": message} if message else {}))

    def tell(self, text: str, _call: ToolCall, _phase: Phase) -> Reply:
        return Reply.of({"context": text})

    def brief(self, text: str, _call: ToolCall) -> Reply:
        return Reply.of({"context": text})


def replacing(output: str | None) -> Reply:
    return Reply() if output is None else Reply.of({"output": output})


def install(plan: Plan, path: str, hook: Hook | None, *sources: str) -> None:
    """Write the sources as one file, with the hook in it. Raises InputError if the file is someone else's."""
    present = plan.read(path)
    if present and not is_ours(present):
        if hook:
            raise InputError(f"`{path}` is not Cedargate's plugin: move it away. Nothing was changed")
    elif hook:
        text = "\n".join((SOURCES / name).read_text(encoding="utf-8") for name in sources)
        command = json.dumps(hook.arguments("before")[:-1], ensure_ascii=False)
        plan.write(path, text.replace('"@TIMEOUT_S@"', str(TIMEOUT_S)).replace('["@COMMAND@"]', command))
    else:
        plan.write(path, None)
