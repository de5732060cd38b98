"""`approvals`, `approve` and `reject`."""

from typing import Annotated, Any

import typer

from authz.text import encodable, unmistakable
from cedargate.cli import reach, terminal, times
from cedargate.cli.terminal import AsJson, Yes

_Id = Annotated[str, typer.Argument(metavar="ID", help="From `cedargate approvals`, or from the agent.")]


def _show(approval: dict[str, Any]) -> None:
    terminal.fields({
        **{key: approval[key] for key in ("id", "state", "approver", "host")},
        "machine": approval.get("machine_name"),
        **{key: unmistakable(approval[key]) for key in ("session", "workspace", "cwd", "tool")},
        "risk": approval["risk"],
        "expires": times.local(approval["expires"]),
        "role needed": approval["roles"],
        "rules": [f"{rule['id']}: {rule['reason']}".removesuffix(": ") for rule in approval["rules"]],
        "asks to": [unmistakable(f"{access['action']} {access['target']}") for access in approval["accesses"]],
    })  # fmt: skip
    for key in ("command", "detail"):
        terminal.quoted(unmistakable(approval[key]), diff=key == "detail")


def approvals(
    *,
    everything: Annotated[bool, typer.Option("--all", help="Answered and expired ones too.")] = False,
    limit: Annotated[int | None, typer.Option(min=0, metavar="N", help="Only the newest N.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show the calls that wait for a human."""
    found = list(reach.admin().approvals(everything=everything))[:limit]
    for approval in found:
        if as_json:
            terminal.emit(approval)
        else:
            _show(approval)
            terminal.say()
    if not found and not as_json:
        terminal.say("Nothing waits for an answer.")


def approve(
    approval_id: _Id,
    *,
    seconds: Annotated[
        int | None,
        typer.Option("--for", parser=times.duration, metavar="1h", help="Cover these rules in this agent session."),
    ] = None,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Let the same call through once, when the agent repeats it."""
    question = "Allow every call of this session that these rules ask about?" if seconds else "Allow this call once?"
    answered = _answer(approval_id, question, seconds or 0, approving=True, yes=yes, as_json=as_json)
    if not as_json:
        terminal.say(f"Approved until {times.local(answered['expires'])}. The agent can repeat the call.")


def reject(approval_id: _Id, *, yes: Yes = False, as_json: AsJson = False) -> None:
    """Refuse a call that waits, or take back an approval."""
    _answer(approval_id, "Reject it?", 0, approving=False, yes=yes, as_json=as_json)
    if not as_json:
        terminal.say("Rejected.")


def _answer(  # noqa: PLR0913
    approval_id: str, question: str, seconds: int, *, approving: bool, yes: bool, as_json: bool
) -> dict[str, Any]:
    admin, approval_id = reach.admin(), encodable(approval_id) or "?"
    (approval,) = admin.approvals(approval_id)
    if not (yes and as_json):
        _show(approval)
    # The service says why any other cannot be approved.
    terminal.confirm(question, yes=yes or (approving and approval["state"] != "pending"))
    answered = admin.answer(approval_id, approve=approving, seconds=seconds)
    if as_json:
        terminal.emit(answered)
    return answered
