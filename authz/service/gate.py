"""The one decision path."""

import json
import secrets
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from typing import TYPE_CHECKING

import structlog

from authz.access import Effect
from authz.errors import CedargateError, InputError, PolicyError, StoreError
from authz.files import secret
from authz.places import Places
from authz.policy.engine import Cause, Ruling
from authz.policy.query import Human
from authz.service import approvals, record, tickets, wording
from authz.service.excuses import Excuses
from authz.service.footprint import enabled, footprint, limits
from authz.service.judge import Case, Judge, Sitting
from authz.service.tokens import Tokens
from authz.store import bodies, search
from authz.store.chain import Body, Signer
from authz.store.database import Database
from authz.store.freezes import Freezes
from authz.store.gaps import Gaps
from authz.store.log import Log, new_id
from authz.store.projects import Projects
from authz.store.spool import Spool
from authz.switch import recorded, sandboxed
from authz.text import encodable, label, one_line
from authz.v1 import authz_pb2 as pb
from authz.verdict import Verdict
from authz.wire import ENCODED
from authz.work import spending
from authz.work.books import Books, Sheet
from authz.work.models import Lease
from authz.work.standing import name_of

if TYPE_CHECKING:
    from authz.hub.uplink import Uplink

MAX_BATCH = 1000

_HELD = (
    "an agent's git command changed the project's policy files: "
    "the earlier ones stay in force until a human runs `cedargate policy accept`"
)
_REQUEST = "Effect", Effect.REQUEST.value
_UNIDENTIFIED = "outside the sandbox, this Cedargate command would pass for a human's. Ask the user to run it."


class Gate:
    def __init__(self, places: Places, database: Database) -> None:
        self.places, self.user = places, record.os_user()
        self.log = Log(database, Signer(places))
        self.projects = Projects(self.log, self.user)
        self.freezes = Freezes(self.log, self.user)
        self.tokens = Tokens(secret(places.key("token")))
        self.books = Books(self.log)
        self.judge = Judge(places, self.projects, self.books)
        self._outcomes = Spool(f"{places.state}/outcomes.waiting")
        self._decision_of = database.finder(search.DECISION_OF_CALL)
        self._gaps = Gaps(self.log)
        self.excuses = Excuses()
        self.hub: Uplink | None = None

    def check(self, calls: Sequence[pb.Call]) -> list[pb.Decision]:
        """Every decision is committed before any is returned."""
        if len(calls) > MAX_BATCH:
            raise InputError(f"a batch holds at most {MAX_BATCH} calls")
        sitting = Sitting()
        return self.decide([self.hear(Case(call), sitting) for call in calls])

    def decide(self, cases: Sequence[Case]) -> list[pb.Decision]:
        """Settle the asks among cases that were heard, and log them all."""
        decisions, opened = [], []
        # Before an approval hides what was asked.
        granted = [tickets.granted(case) if self._confined(case) else None for case in cases]
        try:
            with self.log.entry() as entry:
                for case, ticket in zip(cases, granted, strict=True):
                    if sheet := Sheet(self.books, case.project, entry) if case.standing.name else None:
                        spending.refresh(case, sheet)
                    asks = case.ruling.verdict is Verdict.ASK and not case.session.profile
                    if asks and (approval := approvals.settle(case, entry)) and case.policy:
                        command = wording.approving(case.approval, case.policy, case.ruling.causes)
                        opened += [(url, approval, command) for url in case.policy.settings.webhooks]
                    if sheet:
                        spending.spend(case, sheet, ticket)
                    decisions.append(decision := _decision(case, new_id() if case.governed else ""))
                    if case.governed:
                        entry.append("decision", record.body(case, self.user), decision.id)
        except StoreError as error:
            structlog.get_logger().error("log not written", error=str(error))
            self._gaps.add(sum(case.governed for case in cases))
            return [_decision(Case(case.call).fail(_unlogged(error)), "") for case in cases]
        for ticket, decision in zip(granted, decisions, strict=True):
            if ticket and decision.verdict != pb.VERDICT_DENY and not decision.approval:
                decision.ticket = self.tokens.signed(ticket)
        for url, approval, command in opened:
            from authz.service import webhook

            webhook.announce(url, approval, command)
        return decisions

    def dry_run(self, call: pb.Call, *, confined: bool = False) -> pb.DryRunResponse:
        case = self.hear(Case(call, via="process" if confined else ""), Sitting())
        distinct = {(f.operation, f.query.action, f.target, f.answer): f for f in case.findings}
        accesses = [
            pb.AccessResult(
                operation=finding.operation,
                action=finding.query.action,
                target=wording.safe(finding.target, 1000),
                verdict=ENCODED[finding.answer.enforced.verdict],
                rules=map(wording.rule_of, finding.answer.observed.causes),
                observed=ENCODED[finding.answer.observed.verdict]
                if finding.answer.observed.verdict is not finding.answer.enforced.verdict
                else None,
            )
            for finding in distinct.values()
        ]
        return pb.DryRunResponse(decision=_decision(case, ""), accesses=accesses)

    def capabilities(self, token: str, *, settings_only: bool = False) -> pb.GetCapabilitiesResponse:
        session = self.tokens.session(token)
        site = self.judge.site(session)
        found = pb.GetCapabilitiesResponse(workspace=one_line(site.project), write=pb.VERDICT_DENY)
        if not self.judge.governs(session, site):
            return pb.GetCapabilitiesResponse(workspace=found.workspace, write=pb.VERDICT_ALLOW, ungoverned=True)
        try:
            ground = self.judge.ground(site, session.profile)
        except PolicyError as error:
            found.policy_error = wording.safe(str(error), 1000)
            return found
        found.policy_version = ground.policy.version
        found.notices.extend(map(one_line, ground.policy.settings.notices))
        if site.project in self.projects.held:
            found.notices.append(_HELD)
        found.sandbox = session.confines and self.sandboxed(site.project)
        found.ledger = enabled(ground.policy)
        found.ledger_limits.CopyFrom(limits(ground.policy))
        found.root = encodable(ground.site.root_of(site.started_in))
        found.roots.extend(map(one_line, ground.site.roots))
        if settings_only:
            return found
        if ground.policy.engine.supervises:
            standing = self.judge.stand(session, site)[1]
            leases = Sheet(self.books, site.project).live(Lease)
            found.supervised = True
            found.leased.extend(
                glob for one in leases if one.holder in standing.holders and not one.used_up for glob in one.write
            )
        probe = pb.Call(token=token, operations=[pb.Operation(write=secrets.token_hex(8))])
        found.write = self.dry_run(probe).decision.verdict
        for layer in ground.policy.engine.layers:
            for rule in (rule for rule in layer.rules if not rule.permits):
                asks = rule.heeds_approval and not session.profile
                group = found.observes if layer.observing else found.asks if asks else found.denies
                group.append(wording.rule_of(Cause(layer.name, rule)))
        return found

    def report(self, token: str, call_id: str, outcome: pb.Outcome) -> None:
        """Nothing is recorded for a call that was never checked. While the log cannot be written, the outcome waits."""
        session = self.tokens.session(token)
        if outcome in {pb.OUTCOME_RESTED, pb.OUTCOME_LEFT}:
            project = self.judge.site(session).project
            spending.rest(self.books, project, name_of(session), left=outcome == pb.OUTCOME_LEFT)
            return
        if not call_id or outcome not in {pb.OUTCOME_RAN, pb.OUTCOME_FAILED}:
            raise InputError("an outcome needs the call's id, and what became of it")
        try:
            self._log_outcome(session, call_id, outcome)
        except StoreError:
            self._outcomes.add(json.dumps([token, label(call_id), outcome]).encode())

    def _log_outcome(self, session: pb.Session, call_id: str, outcome: pb.Outcome) -> None:
        with self.log.entry() as entry:
            found = self._decision_of(session=label(session.id), call=label(call_id))
            if found is None:
                return
            decision, verdict, decided = found[0], found[1], bodies.decoded(found[2])
            fields = {"decision": decision, "outcome": "ran" if outcome == pb.OUTCOME_RAN else "failed"}
            if decided.get("approval"):
                approvals.close_repeat(entry.connection, session.id, call_id)
            elif verdict == Verdict.ASK:
                fields["approver"] = f"{self.user}, at the prompt of {session.host}"
            entry.append("outcome", fields)
            spending.finish(Sheet(self.books, decided["workspace"], entry), name_of(session), call_id)

    def answer(self, approval_id: str, seconds: int, *, approve: bool, by: str = "") -> Body:
        """A human's answer to an approval. Unless the hub names one, it is the user that the service runs as."""
        with self.log.database.read() as connection:
            (approval,) = approvals.listed(connection, approval_id or "?")
        approver = Human(by or self.user)
        if approve and approval["roles"]:
            site = self.judge.site(pb.Session(workspace=approval["workspace"]))
            approver = approvals.human(self.judge.ground(site, "").policy, approver.name)
        with self.log.entry() as entry:
            answered = approvals.answer(entry, approval_id, approver, seconds, approve=approve)
        self.log.database.flush(erasing=True)
        return answered

    def keep_house(self) -> None:
        """Sign what was logged since the last time, and drop the text of expired approvals."""
        self.log_waiting_outcomes()
        self._gaps.record()
        self.books.keep_house()
        self.log.checkpoint()
        with self.log.entry() as entry:
            erased = approvals.forget_expired(entry.connection)
        if erased:
            self.log.database.flush(erasing=True)

    def log_waiting_outcomes(self) -> None:
        def take(line: bytes) -> None:
            # A damaged line must not hold up those behind it.
            with suppress(ValueError, TypeError, AttributeError, InputError):
                token, call_id, outcome = json.loads(line)
                self._log_outcome(self.tokens.session(token), call_id, outcome)

        self._outcomes.drain(take)

    def sandboxed(self, project: str) -> bool:
        return sandboxed(recorded(self.places.state), project)

    def _confined(self, case: Case) -> bool:
        runs = case.session.confines and not case.via and any(operation.exec for operation in case.operations)
        return runs and case.governed and self.sandboxed(case.project)

    def hear(self, case: Case, sitting: Sitting) -> Case:
        """Whatever goes wrong denies."""
        try:
            case.session = self.tokens.session(case.call.token)
            self.judge.hear(case, sitting)
            if self.freezes.any() and case.governed and self.freezes.holds(label(case.session.id)):
                case.fail("a human has frozen this session. Stop, and tell the user.").frozen = True
            elif _requests(case) and not self._confined(case):
                case.fail(_UNIDENTIFIED)
            elif case.session.worker and not self.sandboxed(case.project):
                case.fail("a worker needs the sandbox, which has been turned off here.")
        except PolicyError as error:
            cause = wording.safe(str(error), 1000)
            case.fail(f"the policy cannot be used, so every call is denied until a human mends it. {cause}")
        except StoreError as error:
            case.fail(_unlogged(error))
        except CedargateError as error:
            case.fail(wording.safe(str(error), 1000))
        except BaseException as error:  # noqa: BLE001 - a panic in Cedar is no Exception
            structlog.get_logger().exception("decision failed")
            case.fail(
                f"an internal error ({type(error).__name__}). `daemon.log` in {self.places.state} has the details."
            )
        return case


def _requests(case: Case) -> bool:
    """Whether it runs one of the Cedargate commands that are meant for agents."""
    for finding in case.findings:  # noqa: SIM110 - `any` takes three times as long, on the path of every call
        if _REQUEST in finding.query.parents:
            return True
    return False


def _unlogged(error: StoreError) -> str:
    return f"it cannot be logged. {error}. Calls pass again once it can: try later, and tell the user if it lasts."


def _decision(case: Case, record_id: str) -> pb.Decision:
    verdict, decision = case.verdict, pb.Decision(id=record_id)
    decision.MergeFrom(_ruled(verdict, case.ruling, case.observed.verdict, case.policy.version if case.policy else ""))
    if verdict is not Verdict.DENY and case.call.wants_footprint and (touched := footprint(case)):
        decision.footprint.CopyFrom(touched)
    if verdict is Verdict.ALLOW:
        return decision
    decision.message = wording.message(case, verdict, record_id)
    decision.rules.extend(wording.rewriting(case))
    decision.rewritten.extend(case.rewritten if verdict is not Verdict.DENY else ())
    decision.approval = case.approval if verdict is Verdict.ASK else ""
    asked = case.ruling.verdict is Verdict.ASK
    decision.abort = case.frozen or (asked and case.policy is not None and case.policy.settings.abort_on_ask)
    return decision


@lru_cache(maxsize=1024)
def _ruled(verdict: Verdict, ruling: Ruling, observed: Verdict, policy_version: str) -> pb.Decision:
    """What all decisions under one ruling share."""
    return pb.Decision(
        verdict=ENCODED[verdict],
        rules=map(wording.rule_of, ruling.causes),
        policy_version=policy_version,
        observed=ENCODED[observed] if observed is not ruling.verdict else None,
    )
