"""Telling the ledger of a host's calls."""

import hashlib
import json

from authz.client import TASK_VARIABLE
from authz.errors import CedargateError
from authz.text import label
from authz.v1.authz_pb2 import Decision
from enforcement.ledger.calls import Actor
from enforcement.ledger.writer import Event, Writer
from hooks.adapter import Invocation
from hooks.calls import ToolCall


def event(host: str, invocation: Invocation, call: ToolCall, token: str) -> Event:
    names = map(label, (call.session, call.subagent_id, call.subagent_kind))
    actor = Actor(host=host, **dict(zip(("session", "subagent", "subagent_kind"), names, strict=True)))
    task = invocation.environment.get(TASK_VARIABLE, "")
    return Event(_key(host, call), actor, token, label(call.tool), label(call.turn), label(task))


def _key(host: str, call: ToolCall) -> str:
    """Where a host gives its calls no ids, the input has to do."""
    name = call.id or json.dumps([call.tool, call.input], sort_keys=True)
    return hashlib.sha256(f"{host}\0{call.session}\0{name}".encode()).hexdigest()


def before(ledger: Writer, started: Event, decision: Decision) -> str:
    """Returns what must be told. Raises CedargateError if the call would go unprotected."""
    try:
        return ledger.before(started, decision)
    except (CedargateError, OSError) as error:
        remedy = "Changes pass again once the disk has room; if the file is damaged, `cedargate doctor` says what to do"
        raise CedargateError(f"its changes could not be undone, as {error}. {remedy}.") from None


def after(ledger: Writer, host: str, call: ToolCall) -> str:
    """Returns what must be told."""
    try:
        record = ledger.after(_key(host, call), "failed" if call.failed else "ran")
    except (CedargateError, OSError) as error:
        return f"Cedargate could not record this call's changes yet: {error}."
    if not record or not (violations := record["violations"]):
        return ""
    listed = [f"{found['action']} `{label(found['path'])}` [{', '.join(found['rules'])}]" for found in violations[:5]]
    more = f" and {len(violations) - 5} more" if len(violations) > 5 else ""
    return (
        f"Cedargate: while this call ran, files changed that the policy protects: {', '.join(listed)}{more}. "
        f"It is on record as a boundary violation. Tell the user, who can undo it with `{record['undo']}`."
    )
