"""What the log keeps of a decision: enough to replay it, and neither secrets nor file contents."""

import os
import pwd
import socket
from collections.abc import Iterable

from authz.access import Command, File
from authz.analysis import outline
from authz.policy.query import Value
from authz.service.judge import Case, Finding
from authz.service.wording import deciding, rule_of, safe
from authz.store.chain import Body
from authz.text import label, one_line
from authz.v1.authz_pb2 import Operation
from authz.verdict import Verdict
from authz.wire import plain_rules

MAX_LISTED = 200
MAX_COMMAND_LENGTH = 2000
MAX_WORDS = 50

_HOSTNAME = socket.gethostname()


def os_user() -> str:
    """From the kernel, not from the environment, which the daemon's starter chose."""
    try:
        return pwd.getpwuid(os.geteuid()).pw_name
    except KeyError:
        return str(os.geteuid())


def body(case: Case, verdict: Verdict, user: str) -> Body:
    session, call, observed = case.session, case.call, case.observed
    repository, commit = case.revision
    stricter = observed.verdict is not case.ruling.verdict
    listed = _listed(case.findings)
    optional = {
        "failure": case.failure,
        "observed": observed.verdict if stricter else "",
        "observed_rules": plain_rules(map(rule_of, observed.causes)) if stricter else [],
        "rewritten": _operations(case.rewritten),
        "accesses_left_out": len(case.findings) - len(listed),
        "root": safe(case.root, 1000) if case.root != case.project else "",
        "approval": case.approval,
        "approver": case.approver,
        "subagent": label(session.subagent_id),
        "subagent_kind": label(session.subagent_kind),
        "profile": session.profile,
        "via": case.via,
        **({name: getattr(case.standing, name) for name in ("role", "worker", "task")} if case.standing.name else {}),
        "work": case.standing.name and case.standing.work.plain(),
        "turn": label(call.turn),
    }
    return {
        "verdict": verdict,
        "tool": label(call.tool),
        "operations": _operations(call.operations),
        "rules": plain_rules(deciding(case)),
        "accesses": [_access(finding) for finding in listed],
        "policy_version": case.policy.version if case.policy else "",
        "user": user,
        "hostname": _HOSTNAME,
        "host": session.host,
        "session": label(session.id),
        "call": label(call.id),
        "workspace": one_line(case.project),
        "cwd": one_line(case.cwd) if case.cwd == case.project else safe(case.cwd, 1000),
        "repository": safe(repository),
        "commit": commit,
        "permission_mode": label(call.permission_mode),
    } | {key: value for key, value in optional.items() if value}


def _operations(operations: Iterable[Operation]) -> list[Body]:
    listed = zip(range(MAX_LISTED), operations, strict=False)
    return [{"kind": operation.WhichOneof("kind") or "", "target": summary(operation)} for _, operation in listed]


def summary(operation: Operation) -> str:
    match kind := operation.WhichOneof("kind"):
        case "exec":
            return safe(outline(operation.exec), MAX_COMMAND_LENGTH)
        case "use":
            return safe("/".join(filter(None, (operation.use.server, operation.use.name))))
        case "search":
            return safe(" ".join([operation.search.path or ".", *operation.search.globs]))
        case "code":
            return safe(operation.code.language)
        case "patch" | None:
            return ""
    return safe(getattr(operation, kind), 1000)


def _listed(findings: list[Finding]) -> list[Finding]:
    """The first ones, and after them those that put a new question to Cedar or were stopped."""
    listed: list[Finding] = []
    seen = set()
    for finding in findings:
        kind = finding.query[:3], finding.answer
        if len(listed) < MAX_LISTED or kind not in seen and len(listed) < 10 * MAX_LISTED:  # noqa: RUF021
            listed.append(finding)
            seen.add(kind)
    return listed


def _access(finding: Finding) -> Body:
    query, ruling, target = finding.query, finding.answer.enforced, safe(finding.target, 1000)
    attributes = dict(query.attributes)
    if isinstance(command := finding.access.resource, Command):
        words: dict[str, Value] = {
            "subcommand": _word(command.subcommand, target),
            "pushes_to": safe(str(attributes["pushes_to"])),
            "flags": frozenset(_flag(flag, target) for flag in sorted(command.flags)[:MAX_WORDS]),
            "operands": frozenset(_word(operand, target) for operand in command.operands[:MAX_WORDS]),
        }
        attributes |= words
    return {
        "action": query.action,
        "target": target,
        "verdict": ruling.verdict,
        "rules": [cause.id for cause in ruling.causes],
        "resource": [query.uid[0], safe(query.uid[1]) if query.uid[1] else ""],
        "in": sorted(
            [kind, name if kind in {"Glob", "Zone", "Effect"} else safe(name)] for kind, name in query.parents
        ),
        "attributes": {
            name: sorted(value) if isinstance(value, frozenset) else value for name, value in attributes.items()
        },
    } | _reach(finding)


def _reach(finding: Finding) -> Body:
    """The paths beside its target that a glob of some later policy could match."""
    match finding.access.resource:
        case Command(script=str(script)):
            return {"script": safe(os.path.normpath(script), 1000)}
        case File(contents=str()) as file if file.select or ("directory", True) in finding.query.attributes:
            return {"tree": safe(os.path.normpath(file.path), 1000)}
    return {}


def _word(word: str, command: str) -> str:
    """A word by itself has lost the neighbours that mark it as a secret, so it goes if it went from the command."""
    if ("[redacted" in command or "…" in command) and word not in command:
        return "[redacted:word]"
    return safe(word, 200)


def _flag(flag: str, command: str) -> str:
    """A long flag may be the normal spelling of a short one, so the command need not hold it."""
    return safe(flag, 200) if flag.startswith("--") else _word(flag, command)
