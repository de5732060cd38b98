"""Answers `CheckStep`: what a confined process may have done for it outside its own walls.

The process is not trusted. A step grants nothing that a false account of it could turn into more.
"""

import hashlib
import hmac
import os
import re
import shlex
import stat
from collections.abc import Iterable, Mapping

from authz.access import Action
from authz.errors import InputError
from authz.facts import git
from authz.nesting import within
from authz.policy.query import Human, Query
from authz.service import programs, tickets
from authz.service.confiner import rights_of
from authz.service.gate import Gate
from authz.service.judge import Case, Sitting
from authz.service.rights import Kind
from authz.service.walls import walls_for
from authz.text import encodable
from authz.v1 import authz_pb2 as pb
from authz.verdict import Verdict

MAX_PROVEN_BYTES = 64 << 20

_Request = pb.CheckStepRequest


def check(gate: Gate, request: _Request) -> pb.CheckStepResponse:
    """Raises InputError for a malformed step, and PolicyError when the policy cannot be used."""
    step = _Step(gate, gate.tokens.ticket(request.ticket), request.cwd)
    match request.WhichOneof("step"):
        case "program":
            return step.program(request.program)
        case "checkout":
            return step.checkout(request.checkout)
        case "settings":
            return pb.CheckStepResponse(decision=step.settings(request.settings.keys))
        case "network":
            return pb.CheckStepResponse(decision=step.decide([pb.Operation(network=request.network)]))
    raise InputError("the step is empty, or of a kind that this service does not know")


class _Step:
    def __init__(self, gate: Gate, ticket: pb.Ticket, cwd: str) -> None:
        # One step's grant does not pass to the next: git, run by `gh`, does not get its login.
        own = [name for name in ticket.credentials if name in programs.known().hosts]
        for field in ("credentials", "checkouts", "known"):
            ticket.ClearField(field)
        ticket.credentials.extend(own)
        self._gate, self._ticket, self._cwd = gate, ticket, cwd
        self._rights = rights_of(gate, ticket)

    def decide(
        self, operations: list[pb.Operation], via: str = "process", *, detail: str = "", fault: str = ""
    ) -> pb.Decision:
        """What a human approved for the command holds for its steps. No host can prompt for anything more."""
        gate, ticket = self._gate, self._ticket
        call = pb.Call(
            token=ticket.token, tool=ticket.tool, cwd=self._cwd, operations=operations, detail=detail, fault=fault
        )
        case = gate.hear(Case(call, via=via, spent=frozenset(ticket.leases)), Sitting())
        asked = [finding for finding in case.findings if finding.answer.enforced.verdict is Verdict.ASK]
        if case.ruling.verdict is Verdict.ASK and all(
            tickets.digest(f.query) in ticket.approved_queries for f in asked
        ):
            engine = self._rights.ground.policy.engine
            context = case.context._replace(approver=Human("", frozenset(ticket.approver_roles)))
            case.conclude([f._replace(answer=engine.answer(case.agent, f.query, context)) for f in case.findings])
        case.session = pb.Session.FromString(case.session.SerializeToString())
        case.session.prompts, case.rewritten, case.rewrites = False, [], []
        return gate.decide([case])[0]

    def program(self, run: _Request.Program) -> pb.CheckStepResponse:
        """Without a ticket in the answer, the program runs as it is, with no login."""
        known = programs.known()
        login = known.logins.get(name := known.login_of(run.name))
        if login is None:
            raise InputError(f"`{run.name[:100]}` has no login")
        decision = self.decide([pb.Operation(exec=shlex.join([run.name, *run.arguments]))], via="")
        safe = re.fullmatch(login.arguments, "".join(f"{argument}\0" for argument in run.arguments))
        trusted = not login.reads_repository or self._guards_repository(run.environment)
        if not (safe and trusted and self._rights.permits(Query(Action.USE, ("Credential", name)))):
            decision.ClearField("ticket")
            return pb.CheckStepResponse(decision=decision)
        self._ticket.credentials.append(name)
        environment = programs.matching(run.environment, f"{known.passed}|{login.passed}")
        environment |= programs.matching(self._ticket.environment, f"{known.inherited}|{login.inherited}")
        environment |= programs.matching(run.environment, f"(?=.*(?:TOKEN|SECRET))(?:{login.inherited})")
        # The program runs others by name, and must not find the agent's.
        walls, search_path = walls_for(self._rights), environment["PATH"].split(":")
        fixed = [d for d in search_path if d.startswith("/") and walls.at(os.path.realpath(d)) is Kind.READ_ONLY]
        environment["PATH"] = ":".join(fixed) or os.defpath
        if login.reads_repository:
            environment["GIT_DIR"] = os.path.realpath(os.path.join(self._cwd, environment["GIT_DIR"]))
        return pb.CheckStepResponse(
            decision=self._granting(decision), environment=environment, direct_network=login.direct_network
        )

    def checkout(self, run: _Request.Checkout) -> pb.CheckStepResponse:
        """An unreadable file is opened only to a caller that has its contents, so neither a secret nor work is lost."""
        ground = self._rights.ground
        proven = {os.fsdecode(proof.path) for proof in run.proofs if self._proves(proof)}
        changes = sorted(set(map(os.fsdecode, run.changes)))
        if stray := [path for path in changes if encodable(path) != path or not self._in_workspace(path)]:
            raise InputError(f"git would change `{encodable(stray[0])}`, which is not a file of the workspace")
        self._ticket.known.extend(map(os.fsencode, sorted(proven)))
        if not changes:
            allowed = self._granting(pb.Decision(verdict=pb.VERDICT_ALLOW))
            return pb.CheckStepResponse(decision=allowed, proven=self._ticket.known)
        walls, fault = walls_for(self._rights), ""
        for path in changes:
            if os.path.isdir(path) and not os.path.islink(path) and not _is_empty(path):
                fault = f"git would replace the protected directory `{ground.shown(path)}`."
            elif os.path.lexists(path) and walls.at(path) is Kind.HIDDEN and path not in proven:
                fault = f"git would overwrite `{ground.shown(path)}`, whose contents are protected and not committed."
        fault += " Nothing was changed. Ask the user to run this git command." * bool(fault)
        operations = [pb.Operation(write=path) for path in changes]
        decision = self.decide(operations, "checkout", detail=run.command, fault=fault)
        layer = ground.policy.files[-1]
        if decision.verdict == pb.VERDICT_ALLOW and any(within(path, layer.directory) for path in changes):
            self._gate.projects.hold(ground.site.project, layer.texts)
        if decision.verdict == pb.VERDICT_ALLOW:
            self._gate.excuses.add(self._ticket.token, changes)
        self._ticket.checkouts.extend(map(os.fsencode, changes))
        self._ticket.known.extend(os.fsencode(path) for path in changes if not os.path.lexists(path))
        return pb.CheckStepResponse(decision=self._granting(decision))

    def settings(self, keys: Iterable[str]) -> pb.Decision:
        """Each is judged as the `git config` that would set it."""
        wanted = {key for key in keys if not (self._ticket.installs_hooks and key.lower() == "core.hookspath")}
        commands = [pb.Operation(exec=shlex.join(["git", "config", key, "VALUE"])) for key in sorted(wanted)]
        return self.decide(commands) if commands else pb.Decision(verdict=pb.VERDICT_ALLOW)

    def _granting(self, decision: pb.Decision) -> pb.Decision:
        decision.ticket = self._gate.tokens.signed(self._ticket) if decision.verdict == pb.VERDICT_ALLOW else ""
        return decision

    def _guards_repository(self, environment: Mapping[str, str]) -> bool:
        """Whether git's settings are the workspace's own: any others may have been made by the agent."""
        git_dir = (
            "" if programs.matching(environment, "GIT_CONFIG_(?:PARAMETERS|COUNT)") else environment.get("GIT_DIR", "")
        )
        found = git.checkout(self._rights.ground.site.project)
        real = os.path.realpath(os.path.join(self._cwd, git_dir)) if git_dir and "\0" not in git_dir else ""
        return found is not None and real == os.path.realpath(found.git_dir)

    def _in_workspace(self, path: str) -> bool:
        """Or in the checkout that holds it, with no link on the way."""
        parent, name = os.path.split(path.replace("\0", ""))
        real = os.path.normpath(os.path.join(os.path.realpath(parent), name))
        site = self._rights.ground.site
        tops = [*site.roots, *([found.top] if (found := git.checkout(site.project)) else [])]
        return real == path and any(within(parent, top) for top in tops)

    def _proves(self, proof: _Request.Proof) -> bool:
        path = os.fsdecode(proof.path)
        if not self._in_workspace(path):
            return False
        try:
            with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW), "rb") as file:
                if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
                    return False
                actual = hashlib.sha256(proof.path + b"\0" + file.read(MAX_PROVEN_BYTES + 1))
                return not file.read(1) and hmac.compare_digest(actual.digest(), proof.digest)
        except OSError:
            return False


def _is_empty(directory: str) -> bool:
    return not any(files for _, _, files in os.walk(directory))
