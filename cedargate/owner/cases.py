"""A policy's tests: cases in YAML, each put to the service's judge in a scratch home."""

import os
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cache
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from authz.client import operation
from authz.errors import CedargateError, InputError, PolicyError
from authz.facts.claims import DELETABLE, LEASED, LOCKED, Claim, interned
from authz.facts.ground import Ground, Site, survey
from authz.nesting import within
from authz.places import Places
from authz.policy import records
from authz.policy.compile import Policy
from authz.policy.documents import Document, OneOrMore, read_yaml
from authz.policy.engine import GOVERNANCE, Answer
from authz.policy.query import Query, Work, file_query
from authz.service import approvals
from authz.service.judge import BUDGET_S, Case, weigh
from authz.text import one_line
from authz.v1 import authz_pb2 as pb
from authz.verdict import Verdict
from authz.work.scopes import Scope
from authz.work.standing import Standing
from cedargate.owner.candidate import Candidate

SUFFIXES = ("_test.yaml", "_test.yml")

_KINDS = ("read", "write", "delete", "exec", "network", "dispatch", "use", "search", "unknown_tool")
_SUPPOSED = ("govern", "launch", "audit", "waive")

_Texts = Annotated[tuple[str, ...], OneOrMore]
_Verdict = Annotated[Verdict, BeforeValidator(lambda word: str(word).lower())]
_Moment = Annotated[datetime, AfterValidator(lambda moment: moment if moment.tzinfo else moment.replace(tzinfo=UTC))]


class _Facts(Document):
    launch: records.Launch | None = None
    request: records.Request | None = None
    task: records.TaskFacts | None = None


class Expectation(Document):
    """One call, or one for each target where a list is given."""

    name: str = ""
    expect: _Verdict
    rule: _Texts = ()
    observed: _Verdict | None = None

    read: _Texts = ()
    write: _Texts = ()
    delete: _Texts = ()
    exec: _Texts = ()
    network: _Texts = ()
    dispatch: _Texts = ()
    use: _Texts = ()
    search: _Texts = ()
    unknown_tool: _Texts = ()

    govern: _Texts = ()
    launch: _Texts = ()
    audit: _Texts = ()
    waive: _Texts = ()

    role: str = ""
    human: bool = False
    leased: Annotated[Scope, OneOrMore] = ()
    locked: Annotated[Scope, OneOrMore] = ()
    work: Work = Work()
    facts: _Facts = _Facts()

    host: str = "test"
    subagent: str = ""
    tool: str = ""
    profile: str = ""
    approver: str = ""
    via: Literal["", "process", "checkout", "hook-installer"] = ""
    cwd: str = ""
    time: _Moment | None = None

    @property
    def calls(self) -> list[tuple[str, str]]:
        return [(kind, target) for kind in (*_KINDS, *_SUPPOSED) for target in getattr(self, kind)]

    @model_validator(mode="after")
    def _calls_something(self) -> Self:
        if not self.calls:
            raise ValueError(f"a case needs one of {', '.join(f'`{kind}`' for kind in _KINDS)}")
        return self


class Suite(Document):
    version: Literal["1"]
    files: _Texts = ()
    """What exists. A name that ends in `/` is a directory."""

    links: dict[str, str] = Field(default_factory=dict)
    cases: Annotated[tuple[Expectation, ...], BeforeValidator(lambda given: given or ())] = ()


@dataclass(frozen=True)
class Result:
    path: str
    line: int
    name: str
    status: Literal["pass", "fail", "error"] = "pass"
    message: str = ""
    fired: frozenset[str] = frozenset()
    """The file and line of each rule that decided an access, with its id."""


def suites(directory: str) -> list[str]:
    return sorted(f"{at}/{name}" for at, _, names in os.walk(directory) for name in names if name.endswith(SUFFIXES))


def run(candidate: Candidate, path: str) -> Iterator[Result]:
    try:
        with open(path, encoding="utf-8-sig") as file:
            suite, line_of = read_yaml(Suite, file.read(), path)
        with tempfile.TemporaryDirectory(prefix="cedargate-test-") as scratch:
            home = os.path.join(os.path.realpath(scratch), "home")
            staged = replace(candidate, home=home, project=f"{home}/project")
            _furnish(staged, suite or Suite(version="1"), path)
            compiled = cache(staged.compiled)
            for position, wanted in enumerate(suite.cases if suite else ()):
                for kind, target in wanted.calls:
                    name = f"{wanted.name}: " * bool(wanted.name) + f"{kind} {target}"
                    result = Result(path, line_of(("cases", position)), one_line(name))
                    try:
                        yield _compared(result, wanted, _heard(wanted, kind, target, staged, compiled(wanted.profile)))
                    except CedargateError as error:
                        yield replace(result, status="error", message=str(error))
    except PolicyError as error:
        yield Result(path, error.line, "the file", "error", error.cause)
    except UnicodeDecodeError:
        yield Result(path, 0, "the file", "error", "is not UTF-8 text: save it as UTF-8")


def coverage(candidate: Candidate, results: Sequence[Result], directory: str) -> list[dict[str, object]]:
    """Each rule below the directory, and whether a passing case made it decide."""
    fired = {key for result in results if result.status == "pass" for key in result.fired}
    policies = [candidate.compiled(profile) for profile in ("", *candidate.profiles)]
    rules = {rule: None for policy in policies for _, rule in policy.rules}
    return [
        {"id": rule.id, "source": (source := f"{rule.path}:{rule.line}"), "covered": f"{source} {rule.id}" in fired}
        for rule in rules
        if within(rule.path, directory)
    ]


def _furnish(staged: Candidate, suite: Suite, source: str) -> None:
    def placed(name: str) -> str:
        path = os.path.join(staged.project, staged.home + name[1:] if name.startswith("~/") else name)
        if "\0" in path or not within(os.path.realpath(path), staged.home):
            raise PolicyError(f"`{name}` must lie in the workspace or start with `~/`", source)
        os.makedirs(os.path.dirname(path), exist_ok=True)
        return path

    os.makedirs(staged.project)
    try:
        for path in map(placed, suite.files):
            if not path.endswith("/"):
                os.close(os.open(path, os.O_CREAT, 0o600))
        for name, target in suite.links.items():
            os.symlink(staged.home + target[1:] if target.startswith("~/") else target, placed(name))
    except (OSError, ValueError) as error:
        raise PolicyError(f"its `files` and `links` cannot be made: {error}", source) from None


def _operation(kind: str, target: str) -> pb.Operation:
    if kind == "search":
        return pb.Operation(search=pb.Search(globs=[target]))
    return (
        pb.Operation(use=pb.ToolUse(name=target, unknown=True)) if kind == "unknown_tool" else operation(kind, target)
    )


def _heard(wanted: Expectation, kind: str, target: str, staged: Candidate, policy: Policy) -> Case:
    home, project = staged.home, staged.project
    places = Places(home, f"{home}/.local/state/cedargate", f"{home}/.config/cedargate")
    session = pb.Session(host=wanted.host, subagent_kind=wanted.subagent, profile=wanted.profile)
    operations = [] if kind in _SUPPOSED else [_operation(kind, target)]
    case = Case(pb.Call(operations=operations, tool=wanted.tool), session, via=wanted.via)
    case.standing = Standing(role=target if kind == "launch" else wanted.role, work=wanted.work)
    case.project, case.cwd = project, os.path.normpath(os.path.join(project, wanted.cwd))
    case.now = int(wanted.time.timestamp()) if wanted.time else case.now
    held = Claim(wanted.leased, frozenset([LEASED, DELETABLE])), Claim(wanted.locked, frozenset([LOCKED]))
    ground = survey(places, policy, Site(project, (project,), project, "", (), "", interned(held, "")))
    if kind in _SUPPOSED:
        case.ruling, case.observed = _supposed(wanted, kind, target, case, ground)
        return case
    weigh(case, ground, time.monotonic() + BUDGET_S)
    if wanted.approver and wanted.profile:
        raise InputError("nobody approves in an unattended run: drop `approver` or `profile`")
    if wanted.approver and case.ruling.verdict is Verdict.ASK:
        approvals.holds_with(case, wanted.approver)
    return case


def _supposed(wanted: Expectation, kind: str, target: str, case: Case, ground: Ground) -> Answer:
    """A question that no tool call puts."""
    if kind == "govern" and target not in GOVERNANCE:
        raise InputError(f"`govern` takes one of {', '.join(GOVERNANCE)}")
    query = Query(target, ("Task", "")) if kind == "govern" else Query("dispatch", ("Role", target))
    if kind in {"audit", "waive"}:
        query = file_query(kind, ground.groups(os.path.normpath(f"{case.cwd}/{target}"), directory=False))
    human = approvals.human(ground.policy, wanted.approver) if wanted.human and kind == "govern" else None
    facts = records.about(**{name: record._asdict() for name, record in wanted.facts if record})
    return ground.policy.engine.answer(human or case.agent, query, case.context._replace(approver=human, about=facts))


def _compared(result: Result, wanted: Expectation, case: Case) -> Result:
    deciding = [cause.id for cause in case.ruling.causes] + [rewrite.id for rewrite in case.rewrites]
    deciding += [cause.id for cause in case.observed.causes] if wanted.observed else []
    observed = case.observed.verdict
    if case.verdict is wanted.expect and set(wanted.rule) <= set(deciding) and wanted.observed in {None, observed}:
        causes = (*case.ruling.causes, *case.observed.causes)
        return replace(result, fired=frozenset(f"{c.rule.path}:{c.rule.line} {c.id}" for c in causes if c.rule))

    def phrase(verdict: Verdict, would: Verdict | None, rules: Sequence[str]) -> str:
        return verdict + f" (would {would})" * bool(wanted.observed) + f" by {', '.join(rules)}" * bool(rules)

    expected, got = phrase(wanted.expect, wanted.observed, wanted.rule), phrase(case.verdict, observed, deciding)
    return replace(result, status="fail", message=f"expected {expected}, got {got}")
