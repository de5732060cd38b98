"""What a decided command is granted in the sandbox: just what its accesses name."""

import hashlib
import os
import re

from authz.access import UNKNOWN, Action, Command, Effect, File
from authz.facts import paths
from authz.facts.claims import LEASED
from authz.policy.engine import approver_roles
from authz.policy.query import Query
from authz.service.judge import Case
from authz.service.programs import known
from authz.v1.authz_pb2 import Ticket
from authz.verdict import Verdict

MAX_COMMAND_LENGTH = 1000

_TRAILER = re.compile(r"(?:\s+2>&1)?\s*&?\s*\Z")


def digest(query: Query) -> str:
    attributes = [(name, sorted(value) if isinstance(value, frozenset) else value) for name, value in query.attributes]
    return hashlib.sha256(repr((query.action, query.uid, sorted(query.parents), attributes)).encode()).hexdigest()[:32]


def plain(token: str, cwd: str, tool: str, command: str) -> Ticket:
    """For a command that is granted nothing beyond what the policy allows."""
    named = _TRAILER.sub("", command.strip()) if len(command) <= MAX_COMMAND_LENGTH else ""
    return Ticket(token=token, cwd=cwd, tool=tool, command=named)


def granted(case: Case) -> Ticket:
    """As it stands once a human has agreed to whatever the call asks."""
    command = "\n".join(operation.exec for operation in case.rewritten or case.operations if operation.exec)
    ticket = plain(case.call.token, case.cwd, case.call.tool, command)
    approved, changed, programs = set(), {Action.WRITE: set[bytes](), Action.DELETE: set[bytes]()}, set()
    leased: set[bytes] = set()
    for finding in case.findings:
        resource, asked = finding.access.resource, finding.answer.enforced.verdict is Verdict.ASK
        if isinstance(resource, Command):
            programs.add(resource.program)
            ticket.installs_hooks |= Effect.INSTALL_HOOKS in resource.effects
        if isinstance(resource, File) and (path := _real(resource, case.cwd)):
            leased |= {path} if finding.access.action in changed and LEASED in finding.query.parents else set()
            approved |= {path} if asked else set()
            changed.get(finding.access.action, set()).add(path)
        if asked:
            ticket.approved_queries.append(digest(finding.query))
    ticket.approved_paths.extend(sorted(approved))
    ticket.approver_roles.extend(sorted(approver_roles(cause.rule for cause in case.ruling.causes)))
    ticket.writes.extend(sorted(changed[Action.WRITE]))
    ticket.deletes.extend(sorted(changed[Action.DELETE]))
    changes = any(f.access.action in changed and not f.target.startswith("/dev/") for f in case.findings)
    ticket.only_looks = not changes and programs <= known().lookers
    ticket.replaces = not programs <= known().in_place
    if programs <= known().exact and not any(
        isinstance(r := f.access.resource, Command) and r.script for f in case.findings
    ):
        ticket.leased_entries.extend(sorted(leased))
    return ticket


def _real(file: File, cwd: str) -> bytes:
    """Of a path that is only partly known, the directory that is."""
    path = file.path.partition(UNKNOWN)[0].rpartition("/")[0] if UNKNOWN in file.path else file.path
    return os.fsencode(paths.spellings(path, cwd, follow=file.follow)[-1]) if path else b""
