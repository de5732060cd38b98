"""What the agent and its user are told."""

import re
from collections.abc import Iterable
from functools import lru_cache

from authz.access import UNKNOWN, Action
from authz.policy.compile import Policy
from authz.policy.engine import Cause, approver_roles
from authz.redact import redact
from authz.service.judge import Case, Finding
from authz.text import one_line, shortened
from authz.v1.authz_pb2 import Rule
from authz.verdict import Verdict

MAX_LINES = 5

_SHARED = frozenset(["locks", "locks_of_others", "pool_empty"])


def safe(text: str, length: int = 300) -> str:
    """An agent's text, fit to be shown or recorded."""
    if len(text) > 2 * length + 200:
        # The word at the cut goes too: half a secret is not recognised.
        text = re.sub(r"(?<![\w+/=-])[\w+/=-]{1,200}\Z", "", text[: 2 * length]) + "…"
    return _redacted(text, length)


@lru_cache(maxsize=2048)
def _redacted(text: str, length: int) -> str:
    return shortened(one_line(redact(text.replace(UNKNOWN, "<?>"))), length)


@lru_cache(maxsize=1024)
def rule_of(cause: Cause) -> Rule:
    source = f"{cause.rule.path}:{cause.rule.line}" if cause.rule else ""
    return Rule(id=one_line(cause.id), reason=cause.reason, layer=cause.layer, source=one_line(source))


def rewriting(case: Case) -> list[Rule]:
    return [Rule(id=rewrite.id, reason=rewrite.reason, layer="rewrite") for rewrite in case.rewrites]


def message(case: Case, verdict: Verdict, record_id: str) -> str:
    """For any verdict but an allow, which is silent."""
    decision = f" (decision {record_id})" if record_id else ""
    if case.failure:
        return f"Cedargate denied this call{decision}: {case.failure}"
    lines = [f"Rewritten to `{safe(operation.exec)}`." for operation in case.rewritten if operation.exec]
    lines += [f"{rewrite.reason} [{rewrite.id}]".strip() for rewrite in case.rewrites]
    if verdict is Verdict.MODIFY:
        return " ".join([f"Cedargate changed this call{decision}.", *lines])
    asked = case.ruling.verdict is Verdict.ASK
    if verdict is Verdict.DENY:
        head = f"Cedargate denied this call{decision}" + ": it needs a human, and this run is unattended." * asked
    else:
        head = f"Cedargate needs a human to approve this call{decision}"
    lines += reasons(case)
    if case.standing.cut_off and any(cause.rule and cause.rule.reads & _SHARED for cause in case.ruling.causes):
        lines.append("The hub cannot be reached, so its locks count as taken and its pools as empty. Tell the user.")
    if verdict is Verdict.ASK and case.approval:
        command = approving(case.approval, case.policy, case.ruling.causes)
        lines.append(f"It has not run. Ask the user to run `{command}`, then repeat the same call.")
    return "\n".join([head.rstrip(".") + ".", *lines])


def approving(approval: str, policy: Policy | None, causes: Iterable[Cause]) -> str:
    """The command that approves it: the hub's, if it needs a role that only people there have."""
    granted = policy.settings.roles if policy else {}
    needed = (granted.get(role) for role in approver_roles(cause.rule for cause in causes))
    at_hub = any(people and all(name.endswith("@hub") for name in people) for people in needed)
    return f"cedargate {'hub ' * at_hub}approve {approval}"


def reasons(case: Case) -> list[str]:
    """One line for each rule that stopped the call, with the first access that it stopped."""
    verdict = case.ruling.verdict
    stopped: dict[Cause, list[Finding]] = {}
    for finding in case.findings:
        if finding.answer.enforced.verdict is verdict:
            causes = finding.answer.enforced.causes
            # A second built-in rule on the same file tells the agent nothing new.
            for cause in [cause for cause in causes if cause.layer == "builtin"][:1] or causes:
                stopped.setdefault(cause, []).append(finding)
    return [_line(cause, findings) for cause, findings in list(stopped.items())[:MAX_LINES]]


def _line(cause: Cause, findings: list[Finding]) -> str:
    access, target = findings[0].access, findings[0].target
    subject = f"{access.action} `{safe(target)}`" if target else "this"
    if others := len({finding.target for finding in findings}) - 1:
        subject += f" and {others} more"
    if access.part and access.action is not Action.EXEC:
        subject += f", in `{safe(access.part)}`"
    annotations = cause.rule.annotations if cause.rule and not cause.failure else {}
    parts = [
        f"- {subject}:",
        cause.reason or "A rule forbids it.",
        f"[{one_line(cause.id)}]",
        safe(access.note),
        f"It takes an approver in the role `{annotations['approver']}`." if annotations.get("approver") else "",
        f"Instead: {annotations['instead']}" if annotations.get("instead") else "",
    ]
    return " ".join(filter(None, parts))
