"""What Cedar lets the processes of one command do with a path."""

import os
from collections.abc import Hashable, Iterable
from enum import IntEnum

from authz.access import Action
from authz.facts import git
from authz.facts.borders import Groups, holding
from authz.facts.ground import Ground
from authz.nesting import within
from authz.policy.query import Agent, Context, Human, Query, file_query
from authz.service.programs import expanded, known
from authz.v1.authz_pb2 import Ticket, Wall
from authz.verdict import Verdict


class Kind(IntEnum):
    HIDDEN = Wall.KIND_HIDDEN
    READ_ONLY = Wall.KIND_READ_ONLY
    WRITABLE = Wall.KIND_WRITABLE


class _Trees:
    """Paths, each with all that it holds."""

    def __init__(self, paths: Iterable[str | bytes]) -> None:
        self.paths = set(map(os.fsdecode, paths))

    def __contains__(self, path: str) -> bool:
        return bool(self.paths) and not self.paths.isdisjoint(git.ancestors(path))


class Rights:
    def __init__(self, ground: Ground, agent: Agent, context: Context, ticket: Ticket) -> None:
        self.ground, self._agent, self._plain = ground, agent, context
        self.ticket = ticket = Ticket.FromString(ticket.SerializeToString())
        cwd = os.path.realpath(ticket.cwd)
        self.working = tuple(root for root in ground.site.roots if root == ground.site.project or within(cwd, root))
        self._leased_in = [ground.site.root_of(cwd)]
        found = git.checkout(ground.site.project)
        apart = found and not any(within(found.common_dir, root) for root in ground.site.roots)
        self.repository = found.common_dir if found and apart else ""
        """Git's directory, where it lies outside the workspace, as for a project in a monorepo."""

        self._approving = context._replace(approver=Human("", frozenset(ticket.approver_roles)))
        self._installing = self._approving._replace(via="hook-installer")
        logins = [known().logins.get(name) or known().hosts[name] for name in ticket.credentials]
        home, environment = ground.home, ticket.environment
        self._logins = _Trees(path for login in logins for path in expanded(login.reads, home, environment))
        self._own = _Trees(path for login in logins for path in expanded(login.writes, home, environment))
        self._sockets = set(expanded((f"${name}" for name in known().sockets), home, environment))
        self._approved = _Trees([*ticket.approved_paths, *self._own.paths])
        self._deletes, self._checkouts = _Trees(ticket.deletes), _Trees(ticket.checkouts)
        self._known = set(map(os.fsdecode, ticket.known))
        hooks = [f"{root}/{name}" for root in ground.site.roots for name in (".git/hooks", ".husky")]
        self._hooks = _Trees(hooks if ticket.installs_hooks else [])
        self._answers: dict[tuple[Action, Groups, bool, Context], bool] = {}

    @property
    def identity(self) -> Hashable:
        """The same for any two commands that stand alike to every path, whatever each has `made`."""
        ticket = Ticket.FromString(self.ticket.SerializeToString())
        ticket.token = ticket.cwd = ticket.command = ""
        ticket.ClearField("writes")
        asking = self.ground.policy.engine.key(
            self._agent, file_query(Action.READ, frozenset(), directory=False), self._plain
        )
        granted = frozenset(self.singled_out), frozenset(self.entries), frozenset(self.leased)
        return self.ground, self.working, self.repository, asking, granted, ticket.SerializeToString(deterministic=True)

    @property
    def singled_out(self) -> set[str]:
        """The paths that this command stands differently to than any other would."""
        trees = (self._logins, self._approved, self._checkouts, self._hooks)
        return {*self._sockets, *self._known, *(path for tree in trees for path in tree.paths)}

    @property
    def entries(self) -> set[str]:
        """The paths that it may need to create, remove or replace."""
        named = map(os.fsdecode, [*self.ticket.approved_paths, *self.ticket.leased_entries])
        approved = {path for path in named if not self._in_place(path)}
        missing = {path for path in self._hooks.paths if not os.path.lexists(path)}
        return approved | missing | self._checkouts.paths

    @property
    def made(self) -> set[str]:
        """The paths that it is expected to make, and the directories on the way to them."""
        expected = self.entries | set(map(os.fsdecode, self.ticket.writes))
        return {above for path in expected for above in git.ancestors(path)}

    @property
    def hooks(self) -> set[str]:
        """The directories that it may install git hooks in."""
        return self._hooks.paths

    @property
    def own(self) -> set[str]:
        """The directories in which its program keeps state."""
        return self._own.paths

    @property
    def leased(self) -> set[str]:
        """The directories that it has whole leases on."""
        claims = self.ground.site.claims
        return {f"{root}/{name}" for name in claims.directories for root in self._leased_in} if claims else set()

    def differ(self, outer: Groups, inner: Groups) -> bool:
        """Whether entries of these two sorts can need a wall between them."""
        contexts = [self._plain, *([self._approving, self._installing] if self.singled_out - self._sockets else [])]
        return any(self._kind(outer, context) is not self._kind(inner, context) for context in contexts)

    def kind(self, path: str, *, directory: bool, groups: Groups | None = None) -> Kind:
        """For a directory, how a new file in it would appear. `groups` are those of a link that leads to the path."""
        groups = holding(self.ground, self._as_named(path), directory=directory) if groups is None else groups
        context = self._context(path)
        kind = Kind.HIDDEN if path in self._sockets else self._kind(groups, context)
        if kind is Kind.HIDDEN and (path in self._logins or path in self._known):
            kind = Kind.WRITABLE if path in self._own else Kind.READ_ONLY
        if kind is Kind.HIDDEN and directory and any(within(path, place) for place in known().system):
            kind = Kind.READ_ONLY if groups == holding(self.ground, "/", directory=True) else kind
        if kind is Kind.READ_ONLY:
            deleted = path in self._deletes and self.allows(Action.DELETE, groups, context)
            kind = Kind.WRITABLE if deleted or path in self._checkouts else kind
        looking = self.ticket.only_looks and ("Zone", "temp") not in groups
        return min(kind, Kind.READ_ONLY) if looking else kind

    def may_make_directory(self, path: str) -> bool:
        groups = self.ground.groups(self._as_named(path), directory=True)
        return self.allows(Action.WRITE, groups, self._context(path), directory=True)

    def rules_against(self, path: str) -> tuple[Verdict, set[str]]:
        """The verdict on writing a file there, and the layers that gave it."""
        query = file_query(Action.WRITE, self.ground.groups(path, directory=False), directory=False)
        ruling = self.ground.policy.engine.answer(self._agent, query, self._plain).enforced
        return ruling.verdict, {cause.layer for cause in ruling.causes}

    def allows(self, action: Action, groups: Groups, context: Context, *, directory: bool = False) -> bool:
        key = action, groups, directory, context
        if key not in self._answers:
            self._answers[key] = self.permits(file_query(action, groups, directory=directory), context)
        return self._answers[key]

    def permits(self, query: Query, context: Context | None = None) -> bool:
        answer = self.ground.policy.engine.answer(self._agent, query, context or self._plain)
        return answer.enforced.verdict is Verdict.ALLOW

    def _as_named(self, path: str) -> str:
        """The rules on `.git` are about the project's repository, wherever that is."""
        if self.repository and within(path, self.repository):
            return f"{self.ground.site.project}/.git{path[len(self.repository) :]}"
        return path

    def _context(self, path: str) -> Context:
        return self._installing if path in self._hooks else self._approving if path in self._approved else self._plain

    def _kind(self, groups: Groups, context: Context) -> Kind:
        if not self.allows(Action.READ, groups, context):
            return Kind.HIDDEN
        return Kind.WRITABLE if self.allows(Action.WRITE, groups, context) else Kind.READ_ONLY

    def _in_place(self, path: str) -> bool:
        stays = path not in self._deletes.paths and os.path.exists(path)
        return stays and (os.path.isdir(path) or not self.ticket.replaces)
