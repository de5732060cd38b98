"""What the log keeps of a decision: enough to replay it, and neither secrets nor file contents."""

import os
import pwd
import socket
from collections.abc import Sequence
from functools import lru_cache

from authz.access import Command, Resource
from authz.analysis import outline
from authz.facts.queries import is_tree
from authz.policy.engine import Cause, Ruling
from authz.policy.query import Query, plain
from authz.service.judge import Case, Finding
from authz.service.wording import rewriting, rule_of, safe
from authz.store.chain import Body
from authz.text import label, one_line
from authz.v1.authz_pb2 import Operation, Session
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


def body(case: Case, user: str) -> Body:
    call, ruling, observed, listed = case.call, case.ruling, case.observed, _listed(case.findings)
    found = {
        "verdict": case.verdict,
        "tool": label(call.tool),
        "operations": list(map(described, case.operations[:MAX_LISTED])),
        "rules": _rules(ruling.causes),
        "accesses": list(map(_access, listed)),
        "policy_version": case.policy.version if case.policy else "",
        "call": label(call.id),
        "permission_mode": label(call.permission_mode),
        **_whence(user, case.session.SerializeToString(), (case.project, case.cwd, case.root), case.revision),
    }
    if case.rewrites:
        found["rules"] = _rules(ruling.causes) + plain_rules(rewriting(case))
    if observed.verdict is not ruling.verdict:
        found |= {"observed": observed.verdict, "observed_rules": _rules(observed.causes)}
    optional = {
        "failure": case.failure,
        "rewritten": [described(operation) for operation in case.rewritten[:MAX_LISTED]] if case.rewritten else None,
        "accesses_left_out": len(case.findings) - len(listed),
        "approval": case.approval,
        "approver": case.approver,
        "via": case.via,
        "turn": label(call.turn),
    }
    if any(optional.values()):
        found |= _given(optional)
    if (standing := case.standing).name:
        work = standing.work.plain()
        found |= _given({"role": standing.role, "worker": standing.worker, "task": standing.task, "work": work})
    return found


def _given(fields: Body) -> Body:
    return {key: value for key, value in fields.items() if value}


@lru_cache(maxsize=256)
def _whence(user: str, serialised: bytes, place: tuple[str, str, str], revision: tuple[str, str]) -> Body:
    """Who calls, and where. Like the other kept parts, it is shared between records and must not be changed."""
    session, (project, cwd, root), (repository, commit) = Session.FromString(serialised), place, revision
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


def described(operation: Operation) -> Body:
    kind = operation.WhichOneof("kind") or ""
    return {"kind": kind, "target": _summary(operation, kind)}


def _summary(operation: Operation, kind: str) -> str:
    match kind:
        case "exec":
            return safe(outline(operation.exec), MAX_COMMAND_LENGTH)
        case "use":
            return safe("/".join(filter(None, (operation.use.server, operation.use.name))))
        case "search":
            return safe(" ".join([operation.search.path or ".", *operation.search.globs]))
        case "code":
            return safe(operation.code.language)
        case "patch" | "":
            return ""
    return safe(getattr(operation, kind), 1000)


def _listed(findings: Sequence[Finding]) -> Sequence[Finding]:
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
    _, access, target, query, (ruling, _) = finding
    target = safe(target, 1000)
    if isinstance(command := access.resource, Command):
        words = {
            "subcommand": _word(command.subcommand, target),
            "pushes_to": safe(str(dict(query.attributes)["pushes_to"])),
            "flags": sorted({_flag(flag, target) for flag in sorted(command.flags)[:MAX_WORDS]}),
            "operands": sorted({_word(operand, target) for operand in command.operands[:MAX_WORDS]}),
        }
        found = _question(query._replace(attributes=()), ruling) | {"attributes": words}
    else:
        found = _question(query, ruling)
    return {"action": query.action, "target": target, **found, **_reach(access.resource, query)}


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


def _reach(resource: Resource, query: Query) -> Body:
    """The paths beside its target that a glob of some later policy could match."""
    if isinstance(resource, Command) and resource.script is not None:
        return {"script": safe(os.path.normpath(resource.script), 1000)}
    if is_tree(resource) and (resource.select or ("directory", True) in query.attributes):
        return {"tree": safe(os.path.normpath(resource.path), 1000)}
    return {}


def _word(word: str, command: str) -> str:
    """A word by itself has lost the neighbours that mark it as a secret, so it goes if it went from the command."""
    if ("[redacted" in command or "…" in command) and word not in command:
        return "[redacted:word]"
    return safe(word, 200)


def _flag(flag: str, command: str) -> str:
    """A long flag may be the normal spelling of a short one, so the command need not hold it."""
    return safe(flag, 200) if flag.startswith("--") else _word(flag, command)
