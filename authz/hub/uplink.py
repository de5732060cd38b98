"""An enrolled machine's exchange with its hub. No ordinary call waits for it."""

import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from importlib.metadata import version

import structlog

from authz.errors import CedargateError, InputError, PolicyError, ServiceError
from authz.hub.membership import HubConnection, Membership, credentials_of
from authz.hub.outbox import Changes, Outbox
from authz.hub.sharing import WAIT_S, Sharing
from authz.hub.standing import Standing
from authz.loading import read_layers, shipped
from authz.policy.compile import compile_policy
from authz.service import approvals
from authz.service.gate import Gate
from authz.store.chain import Body
from authz.v1.authz_pb2 import Session
from authz.v1.hub_pb2 import HubAnswer, MachineReport, Orders, SyncRequest, SyncResponse

SYNC_S = 2
TIMEOUT_S = 20
SURVEY_S = 30
EVERY_PROJECT = "every project"

Installed = Callable[[], set[str]]
"""The projects where a host has a hook. An empty name stands for a user-wide install."""


class Uplink:
    def __init__(self, gate: Gate, changes: Changes, installed: Installed) -> None:
        self._installed, self._surveyed, self._tried = installed, set[str](), threading.Event()
        self._gate, self._outbox, self._lock = gate, Outbox(gate.log, changes), threading.Lock()
        self._membership = Membership.read(gate.places, "machine")
        self._connection = HubConnection(credentials_of(gate.places, "machine"), TIMEOUT_S)
        self.sharing = Sharing(self._membership.name, self._connection)
        gate.books.fleet = self.sharing.facts
        gate.books.when_left.append(self.sharing.left.add)
        gate.freezes.fleet = (self._standing() or Standing()).frozen
        self._survey, self._survey_due = MachineReport(), 0.0
        self._stored, self._problem = 0, "it has not been reached yet"
        self._unusable: set[tuple[str, str]] = set()

    def start(self, stopping: threading.Event) -> None:
        """Waits a moment for the hub's orders, as a freeze or a bundle may have come while no daemon ran."""
        threading.Thread(target=self._run, args=(stopping,), daemon=True).start()
        self._tried.wait(WAIT_S)

    def _run(self, stopping: threading.Event) -> None:
        while True:
            before = self._problem
            try:
                while self._exchange()[1] and not stopping.is_set():
                    pass
            except Exception as error:  # noqa: BLE001 - whatever it is, the next round must come
                self._problem = str(error)
                self._tried.set()
            if self._problem != before:
                structlog.get_logger().info("hub", problem=self._problem)
            if stopping.wait(SYNC_S):
                return

    def flush(self) -> int:
        """How many records the hub has. Raises ServiceError unless that is all that were logged before this call."""
        self._outbox.copy_changes()
        goal, self._survey_due = self._gate.log.head.seq, 0
        while True:
            answer, more = self._exchange()
            if answer.alarm and not more:
                raise ServiceError(f"the hub has flagged this machine's log: {answer.alarm}")
            if not more or (goal <= answer.stored < self._gate.log.head.seq):
                if answer.stored < goal:
                    raise ServiceError(f"the hub has only {answer.stored} of {goal} records")
                return answer.stored

    def status(self) -> Body:
        return self._membership.model_dump(include={"name", "address"}) | {
            "bundle": self._version(self._standing()),
            "unsent": max(self._gate.log.head.seq - self._stored, 0),
            "problem": self._problem,
        }

    def _exchange(self) -> tuple[SyncResponse, bool]:
        """The answer, and whether another exchange should follow at once."""
        with self._lock:
            # The daemon's start waits for the orders, so what can be slow is left until they are here.
            standing, report = self._standing(), None
            if underway := self._tried.is_set():
                # A damaged ledger must not hold up the log. `flush` reports it.
                with suppress(CedargateError):
                    self._outbox.copy_changes()
                report = self._report(standing)
            request = self._outbox.request()
            request.MergeFrom(SyncRequest(report=report))
            request.seen_bundle = standing.seen if standing else ""
            # A bundle that an upgrade has made invalid must not keep out the next.
            with suppress(PolicyError):
                request.wants_shared = bool(
                    standing and standing.bundle(self._membership.bundle_key).compiled().settings.shared
                )
            with self.sharing.learning() as learn:
                answer: SyncResponse = self._connection.call("Sync", request)
                if answer.HasField("shared"):
                    learn(answer.shared)
            more = self._outbox.acknowledge(request, answer.stored, intact=not answer.alarm)
            standing = self._obey(answer.orders, standing)
            self._stored, self._problem = answer.stored, answer.alarm or standing.refused
            if settled := standing.seen == request.seen_bundle:
                self._tried.set()
            self.sharing.release_abandoned(self._gate.books)
            return answer, more or not (settled and underway)

    def _standing(self) -> Standing | None:
        """None when it is damaged. Every call is then denied, until the hub has sent it anew."""
        with suppress(PolicyError):
            standing = Standing.read(self._gate.places)
            standing.bundle(self._membership.bundle_key)
            return standing
        return None

    def _version(self, standing: Standing | None) -> int:
        return standing.bundle(self._membership.bundle_key).version if standing else 0

    def _obey(self, orders: Orders, before: Standing | None) -> Standing:
        after = (before.after if before else Standing.first)(orders, self._membership.bundle_key)
        self._gate.freezes.fleet = after.frozen
        if after != before:
            after.save(self._gate.places)
            self._survey_due = 0
        for answer in orders.answers:
            self._apply(answer)
        return after

    def _apply(self, answer: HubAnswer) -> None:
        """The approval is this machine's to spend, so an answer that comes again finds nothing left to change."""
        if (answer.approval, answer.state) in self._unusable:
            return
        try:
            with self._gate.log.database.read() as connection:
                state = approvals.listed(connection, answer.approval or "?")[0]["state"]
            approve = answer.state in {"approved", "covering"}
            if state == "pending" or (state in {"approved", "covering"} and not approve):
                seconds = max(answer.seconds, 1) if answer.state == "covering" else 0
                self._gate.answer(answer.approval, seconds, approve=approve, by=answer.approver)
        except (InputError, PolicyError) as error:
            structlog.get_logger().warning("answer not applied", approval=answer.approval, error=str(error))
            self._unusable.add((answer.approval, answer.state))

    def _report(self, standing: Standing | None) -> MachineReport:
        installed = self._installed()
        if time.monotonic() >= self._survey_due or installed != self._surveyed:
            known = sorted(installed | self._gate.projects.accepted)
            projects = [project for project in known if not project or os.path.isdir(project)]
            self._survey = MachineReport(
                release=version("cedargate"),
                ungoverned=installed.isdisjoint(projects),
                observing=[project or EVERY_PROJECT for project in self._observing(projects)],
                unsandboxed=[project or EVERY_PROJECT for project in projects if not self._gate.sandboxed(project)],
            )
            self._surveyed, self._survey_due = installed, time.monotonic() + SURVEY_S
        self._survey.bundle, self._survey.refused = self._version(standing), standing.refused if standing else ""
        return self._survey

    def _observing(self, projects: list[str]) -> Iterator[str]:
        judge, places = self._gate.judge, self._gate.places
        for project in projects:
            with suppress(CedargateError, OSError):
                if project:
                    policy = judge.ground(judge.site(Session(workspace=project)), "").policy
                else:
                    policy = compile_policy(shipped("schema.cedarschema"), read_layers(places, None), "/", places.home)
                layers = policy.engine.layers
                if {layer.name for layer in layers} != {layer.name for layer in layers if not layer.observing}:
                    yield project
