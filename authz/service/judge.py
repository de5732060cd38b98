"""Deciding a call under the policy. Nothing here logs or spends."""

import hashlib
import os
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from authz import analysis
from authz.access import Access, Action, Command, Effect, Tool
from authz.errors import InputError
from authz.facts import git
from authz.facts.ground import Ground, Site, survey
from authz.facts.queries import Asked, is_tree, queries, tree_queries
from authz.facts.trees import TooLargeError
from authz.loading import Loader, past_policy
from authz.nesting import within
from authz.places import PROJECT_LAYER, Places
from authz.policy.compile import Policy, held_to
from authz.policy.config import Rewrite
from authz.policy.engine import Answer, Ruling, combine
from authz.policy.query import Agent, Context, Query
from authz.service import operations
from authz.store.projects import Projects, stored_layers
from authz.v1.authz_pb2 import Call, Operation, Session
from authz.verdict import Verdict
from authz.wire import MAX_CALL_BYTES
from authz.work.books import Books, Sheet
from authz.work.standing import ALL, LIVE, UNSUPERVISED, Standing, stand

MAX_OPERATIONS = 10_000
BUDGET_S = 5.0

_DENIED = Ruling(Verdict.DENY)
_OUT_OF_TIME = Access(
    Action.EXEC,
    Command("", effects=frozenset([Effect.UNANALYSED])),
    note=f"It reaches more files than can be checked in {BUDGET_S:.0f} s.",
)


class Finding(NamedTuple):
    operation: int
    access: Access
    target: str
    query: Query
    answer: Answer


class _Seen(NamedTuple):
    site: Site
    ground: Ground
    revision: tuple[str, str]
    standing: Standing


@dataclass
class Sitting:
    """Calls that arrive together share one time limit, and one look at the policy and the workspace."""

    deadline: float = field(default_factory=lambda: time.monotonic() + BUDGET_S)
    seen: dict[str, _Seen] = field(default_factory=dict)


@dataclass(slots=True)
class Case:
    """A call, and all that has been found out about it."""

    call: Call
    session: Session = field(default_factory=Session)
    project: str = ""
    cwd: str = ""
    revision: tuple[str, str] = "", ""
    root: str = ""
    policy: Policy | None = None
    findings: Sequence[Finding] = ()
    rewritten: Sequence[Operation] = ()
    rewrites: Sequence[Rewrite] = ()

    ruling: Ruling = _DENIED
    observed: Ruling = _DENIED

    failure: str = ""
    """Why it is denied whatever the rules say."""

    approval: str = ""
    """The one that it waits for, or was let through by."""

    approver: str = ""
    frozen: bool = False
    governed: bool = True

    via: str = ""
    """How a step of a confined command comes about. See the schema."""

    standing: Standing = UNSUPERVISED
    ground: Ground | None = None

    spent: frozenset[str] | None = LIVE
    """For a step: the leases of which its command has spent a use."""

    now: int = field(default_factory=lambda: int(time.time()))
    operations: list[Operation] = field(init=False)

    def __post_init__(self) -> None:
        self.operations = self.call.operations[: MAX_OPERATIONS + 1]

    @property
    def key(self) -> str:
        """The same for a repeat of this call. A call without an id is never one."""
        call = self.call
        what = Call(token=call.token, id=call.id, cwd=self.cwd, detail=call.detail, operations=call.operations)
        return hashlib.sha256(what.SerializeToString(deterministic=True)).hexdigest()[:24] if call.id else ""

    @property
    def agent(self) -> Agent:
        return self.standing.agent(self.session)

    @property
    def context(self) -> Context:
        return Context(self.call.tool, self.now, bool(self.session.profile), None, self.via, "", self.standing.work)

    @property
    def verdict(self) -> Verdict:
        return answered(self.ruling.verdict, unattended=bool(self.session.profile), rewritten=bool(self.rewritten))

    def conclude(self, findings: list[Finding]) -> None:
        self.findings = findings
        if len(findings) == 1:
            self.ruling, self.observed = findings[0].answer
            return
        answers = dict.fromkeys(finding.answer for finding in findings)
        self.ruling = combine([answer.enforced for answer in answers])
        self.observed = combine([answer.observed for answer in answers])

    def fail(self, cause: str) -> "Case":
        self.failure, self.ruling, self.observed = cause, _DENIED, _DENIED
        return self


def answered(ruled: Verdict, *, unattended: bool, rewritten: bool) -> Verdict:
    """What the caller is told when the rules come to `ruled`."""
    if ruled is Verdict.ASK and unattended:
        return Verdict.DENY
    return Verdict.MODIFY if ruled is Verdict.ALLOW and rewritten else ruled


@lru_cache(maxsize=64)
def _catalog(policy: Policy) -> analysis.Catalog:
    catalog = analysis.Catalog.shipped()
    for entries in policy.settings.programs:
        catalog = catalog.extended(entries)
    return catalog


class Judge:
    def __init__(self, places: Places, projects: Projects, books: Books) -> None:
        self._books, self._pinned = books, lru_cache(maxsize=32)(self._pin)
        self._places, self._projects, self._home = places, projects, os.path.realpath(places.home)
        self._loader = Loader(places, projects.loaded)

    def site(self, session: Session) -> Site:
        accepted = self._projects.accepted
        start = session.workspace if session.workspace in accepted else os.path.realpath(session.workspace)
        project = git.locate(start, accepted, self._home)
        roots = () if within(self._home, project) else git.copies(project)
        return Site(project, roots, start, session.temp_dir, tuple(session.settings_paths))

    def governs(self, session: Session, site: Site) -> bool:
        """A policy on disk is enough, so that losing the store does not switch the guard off."""
        if not session.known_projects_only or session.worker or site.project in self._projects.accepted:
            return True
        return site.project not in self._projects.withdrawn and os.path.isdir(f"{site.project}/{PROJECT_LAYER}")

    def ground(self, site: Site, profile: str) -> Ground:
        """Raises PolicyError when the policy is missing or invalid."""
        return survey(self._places, self._policy(site.project, profile), site)

    def stand(
        self, session: Session, site: Site, spent: frozenset[str] | None = LIVE, *, always: bool = False
    ) -> tuple[Ground, Standing]:
        """The ground as this agent meets it, and how its work stands. Raises as `hear` does."""
        policy, standing = self._policy(site.project, session.profile), UNSUPERVISED
        if policy.engine.supervises or session.worker or session.task or always:
            standing = stand(Sheet(self._books, site.project), session, policy, spent)
            site = site._replace(worker=standing.worker, claims=standing.claims)
        return self.pinned(survey(self._places, policy, site), standing.pinned), standing

    def pinned(self, ground: Ground, version: str) -> Ground:
        if version in {"", ground.policy.version}:
            return ground
        return survey(self._places, self._pinned(ground.policy, version, ground.site.project), ground.site)

    def last_ground(self, site: Site) -> Ground:
        """Under the policy that was last in force, for when the present one cannot be used."""
        layers = stored_layers(self._books.log.database, self._projects.last_version(site.project))
        return survey(self._places, past_policy(layers, site.project, self._places.home, ""), site)

    def _policy(self, project: str, profile: str) -> Policy:
        accepted, held = project in self._projects.accepted, self._projects.held.get(project)
        return self._loader.policy(project, accepted=accepted, profile=profile, held=held)

    def _pin(self, policy: Policy, version: str, project: str) -> Policy:
        """Later forbids apply to a task at once, and later permits do not widen it."""
        return held_to(
            policy, past_policy(stored_layers(self._books.log.database, version), project, self._places.home, "")
        )

    def hear(self, case: Case, sitting: Sitting) -> None:
        """Fill in the findings.

        Raises:
            InputError: the call is malformed.
            PolicyError: the policy is missing or invalid.

        """
        token, cwd = case.call.token, case.call.cwd
        if known := sitting.seen.get(token):
            site = known.site
        elif not self.governs(case.session, site := self.site(case.session)):
            case.governed, case.ruling, case.observed = False, Ruling(Verdict.ALLOW), Ruling(Verdict.ALLOW)
        case.project = site.project
        if not case.governed:
            return
        _validate(case, cwd)
        case.cwd = os.path.join(site.started_in, cwd) if cwd else site.started_in
        if known is None:
            ground, standing = self.stand(case.session, site, case.spent)
            known = sitting.seen[token] = _Seen(site, ground, git.revision(site.started_in), standing)
        _, ground, case.revision, case.standing = known
        if case.standing.spenders and case.key in case.standing.spenders:
            ground, case.standing = self.stand(case.session, site, ALL)
        weigh(case, ground, sitting.deadline)


def weigh(case: Case, ground: Ground, deadline: float) -> None:
    """Rule on a call on this ground. Raises InputError if an operation is malformed."""
    case.ground, case.policy = ground, ground.policy
    case.root, scene = _setting(ground, case.cwd)
    case.conclude(_Inquiry(case, ground, scene).findings(case.operations, deadline))
    if (rewrites := ground.policy.settings.rewrites) and case.ruling.verdict is not Verdict.DENY:
        rewritten, case.rewrites = _rewrite(case.operations, rewrites)
        if case.rewrites:
            case.rewritten = rewritten
            case.conclude(_Inquiry(case, ground, scene).findings(rewritten, deadline))


@lru_cache(maxsize=32)
def _setting(ground: Ground, cwd: str) -> tuple[str, analysis.Scene]:
    site = ground.site
    environment = {"HOME": ground.places.home, **({"TMPDIR": site.temp_dir} if site.temp_dir else {})}
    return site.root_of(os.path.normpath(cwd)), analysis.Scene(cwd, environment, _catalog(ground.policy))


def _validate(case: Case, cwd: str) -> None:
    call = case.call
    if call.fault:
        raise InputError(call.fault)
    if not 0 < len(case.operations) <= MAX_OPERATIONS:
        raise InputError(f"a call needs from 1 to {MAX_OPERATIONS} operations")
    if sum(map(Operation.ByteSize, case.operations)) > MAX_CALL_BYTES:
        raise InputError(f"the call is over {MAX_CALL_BYTES >> 20} MiB")
    if "\0" in cwd or len(cwd) > operations.MAX_PATH_LENGTH:
        raise InputError("the working directory is not a path")


def _rewrite(given: Sequence[Operation], rewrites: list[Rewrite]) -> tuple[list[Operation], list[Rewrite]]:
    rules = [(rewrite.match.split(), rewrite.replace) for rewrite in rewrites]
    rewritten, used = [], set[int]()
    for operation in given:
        text, positions = analysis.rewrite(operation.exec, rules) if operation.exec else ("", [])
        rewritten.append(Operation(exec=text) if positions else operation)
        used.update(positions)
    return rewritten, [rewrites[position] for position in sorted(used)]


class _Inquiry:
    """Putting the accesses of one call to Cedar."""

    __slots__ = ("_agent", "_context", "_found", "_ground", "_scene")

    def __init__(self, case: Case, ground: Ground, scene: analysis.Scene) -> None:
        self._agent, self._context, self._ground, self._scene = case.agent, case.context, ground, scene
        self._found: list[Finding] = []

    def findings(self, given: Sequence[Operation], deadline: float) -> list[Finding]:
        found, trees, silent = self._found, [], []
        for position, operation in enumerate(given):
            before = len(found)
            for access in operations.accesses(operation, self._scene):
                denied = self._ask(position, access)
                if not denied and is_tree(access.resource):
                    trees.append((position, access))
            if len(found) == before:
                silent.append(position)
        # Trees come last and alone have a time limit, so that no slow walk can hide a plain deny.
        for position, access in trees:
            try:
                self._ask(position, access, tree_queries(access, self._ground, self._scene.cwd, deadline))
            except TooLargeError:
                self._ask(position, _OUT_OF_TIME)
                break
        for position in sorted(set(silent) - {finding.operation for finding in found}) if silent else ():
            self._ask(position, _idle(given[position], self._context.tool))
        return found

    def _ask(self, position: int, access: Access, asked: Iterable[Asked] | None = None) -> bool:
        """Stops at a deny, and returns whether there was one."""
        for query, target in queries(access, self._ground, self._scene.cwd) if asked is None else asked:
            answer = self._ground.policy.engine.answer(self._agent, query, self._context)
            self._found.append(Finding(position, access, target, query, answer))
            if answer.enforced.verdict is Verdict.DENY:
                return True
        return False


def _idle(operation: Operation, tool: str) -> Access:
    """An operation that touches nothing, such as a comment, still needs a permit."""
    if operation.WhichOneof("kind") in {"exec", "code"}:
        return Access(Action.EXEC, Command("true"))
    return Access(Action.USE, Tool(tool))
