"""What a call is expected to touch, for the ledger."""

import os

from authz.access import UNKNOWN, Action, Command, File, Resource, Tool
from authz.facts import paths
from authz.policy.compile import Policy
from authz.policy.config import Ledger
from authz.policy.query import Agent, Query
from authz.service.judge import Case
from authz.service.wording import safe
from authz.text import encodable
from authz.v1.authz_pb2 import Footprint, LedgerLimits
from authz.verdict import Verdict

MAX_PATHS = 1000

# These change no file but through a redirect, which is an access of its own.
_ONLY_READ = frozenset(
    "[ basename cat cd cut date diff dirname du echo false file grep head id jq ls nl printf pwd readlink realpath rg "  # noqa: SIM905
    "sleep stat tail test tr tree true uname wc which whoami".split()
)
_GIT_ONLY_READS = frozenset(["blame", "diff", "grep", "log", "ls-files", "rev-parse", "show", "status"])
_GIT_CHECKS_OUT = frozenset(
    ["bisect", "checkout", "cherry-pick", "merge", "pull", "rebase", "revert", "stash", "switch"]
)
_TEMP = "Zone", "temp"
_DEFAULTS = Ledger()


def enabled(policy: Policy) -> bool:
    return (policy.settings.ledger or _DEFAULTS).enabled


def limits(policy: Policy) -> LedgerLimits:
    given = policy.settings.ledger or _DEFAULTS
    return LedgerLimits(days=given.days, bytes=given.megabytes << 20, file_bytes=given.file_megabytes << 20)


def footprint(case: Case) -> Footprint | None:
    if case.policy is None or not enabled(case.policy):
        return None
    reads: dict[str, None] = {}
    files: dict[File, list[Query]] = {}
    for finding in case.findings:
        file = finding.access.resource
        if isinstance(file, File) and UNKNOWN not in file.path:
            if finding.access.action is Action.READ:
                reads[finding.target] = None
            elif _TEMP not in finding.query.parents:
                files.setdefault(file, []).append(finding.query)
    changes = [_real(file, case.cwd) for file in list(files)[:MAX_PATHS]]
    open_ended = len(files) > MAX_PATHS or any(path.endswith("/") for path in changes)
    runners = [resource for finding in case.findings if runs_code(resource := finding.access.resource)]
    git = [found.subcommand for found in runners if isinstance(found, Command) and found.program == "git"]
    open_ended |= bool(runners)
    return Footprint(
        project=encodable(case.project),
        root=encodable(case.root),
        reads=map(safe, list(reads)[:MAX_PATHS]),
        changes=[os.fsencode(path) for path in changes if not path.startswith(("/dev/", "/proc/"))],
        readable=[
            os.fsencode(path)
            for path, asked in zip(changes, files.values(), strict=False)
            if not path.endswith("/") and _readable(case, case.policy, asked)
        ],
        open_ended=open_ended or any(operation.HasField("code") for operation in case.operations),
        by_git=len(git) == len(runners) and any(name.partition(" ")[0] in _GIT_CHECKS_OUT for name in git),
        limits=limits(case.policy),
    )


def _readable(case: Case, policy: Policy, asked: list[Query]) -> bool:
    agent, context = Agent(case.session.host), case.context._replace(tool="")
    reads = (query._replace(action=Action.READ) for query in asked)
    return all(policy.engine.answer(agent, query, context).observed.verdict is Verdict.ALLOW for query in reads)


def _real(file: File, cwd: str) -> str:
    tree = file.contents is not None and UNKNOWN not in file.contents and os.path.isdir(file.contents)
    return paths.spellings(file.path, cwd, follow=file.follow)[-1] + "/" * tree


def runs_code(resource: Resource) -> bool:
    if isinstance(resource, Command):
        reads = resource.program in _ONLY_READ or (resource.program == "git" and resource.subcommand in _GIT_ONLY_READS)
        return not reads or resource.script is not None
    return isinstance(resource, Tool) and (bool(resource.server) or not resource.known)
