"""What the log keeps of a decision: enough to replay it, and neither secrets nor file contents."""

import os
import pwd
import socket
from collections.abc import Iterable
from functools import lru_cache

from authz.access import Command, File
from authz.analysis import outline
from authz.policy.engine import Cause, Ruling
from authz.policy.query import Query, plain
from authz.service.judge import Case, Finding
from authz.service.wording import deciding, rule_of, safe
from authz.store.chain import Body
from authz.text import label, one_line
from authz.v1.authz_pb2 import Operation, Session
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
    call, observed, listed = case.call, case.observed, _listed(case.findings)
    place = case.project, case.cwd, case.root, *case.revision
    found = {
        "verdict": verdict,
        "tool": label(call.tool),
        "operations": _operations(call.operations),
        "rules": plain_rules(deciding(case)) if case.rewrites else _rules(case.ruling.causes),
        "accesses": [_access(finding) for finding in listed],
        "policy_version": case.policy.version if case.policy else "",
        "call": label(call.id),
        "permission_mode": label(call.permission_mode),
        **_whence(user, case.session.SerializeToString(), *place),
    }
    if observed.verdict is not case.ruling.verdict:
        found |= {"observed": observed.verdict, "observed_rules": _rules(observed.causes)}
    optional = {
        "failure": case.failure,
        "rewritten": case.rewritten and _operations(case.rewritten),
        "accesses_left_out": len(case.findings) - len(listed),
        "approval": case.approval,
        "approver": case.approver,
        "via": case.via,
        "turn": label(call.turn),
    }
    if (standing := case.standing).name:
        optional |= {"role": standing.role, "worker": standing.worker, "task": standing.task}
        optional["work"] = standing.work.plain()  # type: ignore[assignment]
    return found | _given(optional) if any(optional.values()) else found


def _given(fields: Body) -> Body:
    return {key: value for key, value in fields.items() if value}


@lru_cache(maxsize=256)
def _whence(user: str, serialised: bytes, *place: str) -> Body:
    """Who calls, and where. Like the other kept parts, it is shared between records and must not be changed."""
    session, (project, cwd, root, repository, commit) = Session.FromString(serialised), place
    optional = {
        "root": safe(root, 1000) if root != project else "",
        "subagent": label(session.subagent_id),
        "subagent_kind": label(session.subagent_kind),
        "profile": session.profile,
    }
    return {
        "user": user,
        "hostname": _HOSTNAME,
        "host": session.host,
        "session": label(session.id),
        "workspace": one_line(project),
        "cwd": one_line(cwd) if cwd == project else safe(cwd, 1000),
        "repository": safe(repository),
        "commit": commit,
    } | _given(optional)


@lru_cache(maxsize=1024)
def _rules(causes: tuple[Cause, ...]) -> list[dict[str, str]]:
    return plain_rules(map(rule_of, causes))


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
    if len(findings) <= MAX_LISTED:
        return findings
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
    if isinstance(command := finding.access.resource, Command):
        words = {
            "subcommand": _word(command.subcommand, target),
            "pushes_to": safe(str(dict(query.attributes)["pushes_to"])),
            "flags": sorted({_flag(flag, target) for flag in sorted(command.flags)[:MAX_WORDS]}),
            "operands": sorted({_word(operand, target) for operand in command.operands[:MAX_WORDS]}),
        }
        found = _question(query._replace(attributes=()), ruling) | {"attributes": words}
    else:
        found = _question(query, ruling)
    return {"action": query.action, "target": target, **found, **_reach(finding)}


@lru_cache(maxsize=1024)
def _question(query: Query, ruling: Ruling) -> Body:
    groups = ([kind, name if kind in {"Glob", "Zone", "Effect"} else safe(name)] for kind, name in query.parents)
    return {
        "verdict": ruling.verdict,
        "rules": [cause.id for cause in ruling.causes],
        "resource": [query.uid[0], safe(query.uid[1])],
        "in": sorted(groups),
        "attributes": plain(query.attributes),
    }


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
