"""What `doctor` checks. A check that did not run is never a pass."""

import json
import os
import secrets
import subprocess
from collections.abc import Iterator
from enum import StrEnum, auto
from typing import NamedTuple

from authz.errors import CedargateError
from authz.places import INSTALLED_AT, Places
from authz.switch import recorded, sandboxed
from authz.v1.admin_pb2 import RecordFilter
from authz.v1.ledger_pb2 import ChangeFilter
from cedargate.admin import Admin
from cedargate.asking import Asker
from enforcement.sandbox import probe
from hooks import hosts
from hooks.installs import Installs
from hooks.plan import Plan
from hooks.registration import TIMEOUT_S, Target

PROBE_SESSION = "doctor"
_ANSWER_S = 5
_UNCONFINED = "what a script does when it runs is not checked, and an agent's script could approve its own call"
_RECENT_CHANGES = 200


class Status(StrEnum):
    @staticmethod
    def _generate_next_value_(name: str, *_: object) -> str:
        return name

    PASS = auto()
    FAIL = auto()
    WARN = auto()
    UNKNOWN = auto()
    NOT_TRACKED = auto()


class Result(NamedTuple):
    subject: str
    part: str
    status: Status
    detail: str
    remedy: str = ""


class Examination:
    def __init__(self, places: Places, directory: str) -> None:
        self._places, self._project = places, directory
        self._admin: Admin | None = None

    def results(self, names: list[str], *, verify: bool) -> Iterator[Result]:
        yield from self._service()
        yield from self._sandbox()
        installs = Installs.read(Plan(), self._places.state)
        tracked = {*installs.user, *installs.hosts(self._project)}
        managed = set(filter(hosts.is_managed, hosts.NAMES))
        if not tracked and not managed:
            yield Result(
                "cedargate",
                "hooks",
                Status.FAIL,
                "`init` has not run here",
                "Run `cedargate init`, also if the project has moved or was copied.",
            )
        for name in names or hosts.NAMES:
            if name in managed:
                yield from self._managed_host(name, twice=name in tracked, verify=verify)
            elif name in tracked:
                yield from self._host(name, installs, verify=verify)
            else:
                found = hosts.adapter(name).found()
                remedy = f"Run `cedargate init --host {name}`." if found else ""
                detail = "on the PATH, and not governed here" if found else "not set up here"
                yield Result(name, "hook", Status.WARN if found else Status.NOT_TRACKED, detail, remedy)

    def _service(self) -> Iterator[Result]:
        try:
            status = Admin(self._places, timeout_s=_ANSWER_S).status()
            limits = Asker(self._places, self._project, "cli").capabilities()
        except (CedargateError, OSError) as error:
            remedy = f"Run `cedargate stop`, and read daemon.log in {self._places.state}."
            yield Result("cedargate", "service", Status.FAIL, str(error), remedy)
            yield from (
                Result("cedargate", part, Status.UNKNOWN, "the service did not answer")
                for part in ("policy", "log", "ledger")
            )
            return
        self._admin, self._project = Admin(self._places), limits.workspace
        if status.installed_at == INSTALLED_AT:
            yield Result("cedargate", "service", Status.PASS, f"version {status.version}, process {status.pid}")
        else:
            detail = f"it runs another install, in {status.installed_at}"
            yield Result("cedargate", "service", Status.WARN, detail, "Run `cedargate init`.")
        if limits.policy_error:
            yield Result(
                "cedargate", "policy", Status.FAIL, limits.policy_error, "Every call is denied until it is mended."
            )
        else:
            yield Result("cedargate", "policy", Status.PASS, f"valid, version {limits.policy_version}")
        yield from (Result("cedargate", "policy", Status.WARN, notice) for notice in limits.notices)
        if limits.observes:
            detail = f"{len(limits.observes)} of the rules only observe"
            yield Result("cedargate", "policy", Status.WARN, detail, "Remove the observe setting to enforce them.")
        yield self._log(self._admin)
        yield self._ledger(self._admin, enabled=limits.ledger)
        if status.hub:
            yield self._hub(self._admin)

    def _hub(self, admin: Admin) -> Result:
        try:
            admin.flush()
        except CedargateError as error:
            return Result("cedargate", "hub", Status.WARN, str(error), "Records wait here. Tell the hub's owner.")
        found = json.loads(admin.status().hub)
        detail = found["problem"] or f"{found['address']} has every record, and bundle {found['bundle']} is in force"
        return Result("cedargate", "hub", Status.WARN if found["problem"] else Status.PASS, detail)

    def _ledger(self, admin: Admin, *, enabled: bool) -> Result:
        if not enabled:
            return Result("cedargate", "ledger", Status.NOT_TRACKED, "not in effect, so changes cannot be undone")
        try:
            changes = list(admin.changes(ChangeFilter(workspace=self._project), _RECENT_CHANGES))
        except CedargateError as error:
            return Result(
                "cedargate", "ledger", Status.FAIL, str(error), "Move the file away and run `cedargate stop`."
            )
        if damaged := [change["id"] for change in changes if "damaged" in change]:
            return Result("cedargate", "ledger", Status.FAIL, f"record {damaged[0]} is damaged")
        if standing := sum(bool(change["violations"]) and not change["undone_by"] for change in changes):
            detail = f"{standing} of the recent changes crossed the policy"
            return Result("cedargate", "ledger", Status.WARN, detail, "See `cedargate ledger list --violations`.")
        return Result("cedargate", "ledger", Status.PASS, f"the newest {len(changes)} records are intact")

    def _sandbox(self) -> Iterator[Result]:
        def result(status: Status, detail: str, remedy: str = "") -> Result:
            return Result("cedargate", "sandbox", status, detail, remedy)

        if not sandboxed(recorded(self._places.state), self._project):
            yield result(
                Status.WARN, f"it is turned off: {_UNCONFINED}", "Run `cedargate init` without `--no-sandbox`."
            )
        elif fault := probe.fault(self._project):
            yield result(Status.FAIL, f"commands will fail: {fault.cause}", fault.remedy)
        else:
            yield result(Status.PASS, "a trial command could neither read a masked file nor remove the mask")
            yield from (result(Status.WARN, gap) for gap in probe.gaps())

    def _log(self, admin: Admin) -> Result:
        try:
            *_, report = admin.verify()
        except CedargateError as error:
            return Result("cedargate", "log", Status.FAIL, str(error), "Free the disk or mend the file.")
        if report.problems:
            return Result(
                "cedargate",
                "log",
                Status.FAIL,
                report.problems[0],
                "Keep it as evidence, and start a new one: see docs/log.md.",
            )
        return Result("cedargate", "log", Status.PASS, f"intact, {report.checked} records")

    def _host(self, name: str, installs: Installs, *, verify: bool) -> Iterator[Result]:
        project = self._project if name in installs.hosts(self._project) else None
        target, plan = Target(self._places.home, os.environ, project), Plan()
        remedy = f"Run `cedargate init --host {name}{'' if project else ' --user'}`."
        try:
            installs.register(plan, self._places.state, target, [name])
            faults = [(f"missing or changed in {path}", remedy) for path in plan.changes]
        except CedargateError as error:
            faults = [(str(error), remedy)]
        here = Target(self._places.home, os.environ, self._project)
        faults += [(obstacle, "") for obstacle in hosts.adapter(name).obstacles(here)]
        yield from (Result(name, "hook", Status.FAIL, *fault) for fault in faults)
        if not faults:
            yield Result(name, "hook", Status.PASS, "registered")
        if not hosts.adapter(name).confines:
            remedy = "Start the host with `cedargate run`."
            yield Result(name, "sandbox", Status.WARN, f"there is none for this host: {_UNCONFINED}", remedy)
        yield self._last_call(name)
        hook = installs.hook(self._places.state, name, project if hosts.adapter(name).per_project else None)
        yield self._test_call(name, hook.command("before") if hook and not faults else "", remedy, verify=verify)

    def _managed_host(self, name: str, *, twice: bool, verify: bool) -> Iterator[Result]:
        adapter, command = hosts.adapter(name), hosts.managed_command(name)
        remedy = f"Have an administrator compare {adapter.managed} with docs/hosts.md."
        if command:
            yield Result(name, "hook", Status.PASS, f"registered in {adapter.managed}")
        else:
            yield Result(name, "hook", Status.FAIL, f"no `{adapter.checking}` hook covers every tool", remedy)
        if twice:
            detail = "`init` registered it too, so each call may be checked twice"
            yield Result(name, "hook", Status.WARN, detail, f"Run `cedargate uninstall --host {name}`.")
        for obstacle in adapter.obstacles(Target(self._places.home, os.environ, self._project)):
            yield Result(name, "hook", Status.WARN, obstacle, "A managed hook may hold regardless: see `last call`.")
        if not adapter.confines_when_managed():
            detail = f"{adapter.managed} does not send commands there: {_UNCONFINED}"
            yield Result(name, "sandbox", Status.WARN, detail, "Add the `env` that docs/hosts.md gives.")
        yield self._last_call(name)
        yield self._test_call(name, command, remedy, verify=verify)

    def _last_call(self, name: str) -> Result:
        if self._admin is None:
            return Result(name, "last call", Status.UNKNOWN, "the service did not answer")
        records = self._admin.records(RecordFilter(host=name, workspace=self._project), 200)
        if last := next((record for record in records if record.get("session") != PROBE_SESSION), None):
            return Result(name, "last call", Status.PASS, f"arrived at {last.get('time')}")
        return Result(
            name, "last call", Status.UNKNOWN, "none has arrived", "Let the agent use a tool here, then look again."
        )

    def _test_call(self, name: str, command: str, remedy: str, *, verify: bool) -> Result:
        """A read that a built-in rule denies under every policy. It must be refused, and be in the log."""
        if not verify:
            return Result(name, "test call", Status.UNKNOWN, "not tried", "Run `cedargate doctor --verify`.")
        if not command or (admin := self._admin) is None:
            return Result(name, "test call", Status.UNKNOWN, "the hook or the service is not in order")
        mark = f"probe-{secrets.token_hex(4)}"
        payload = hosts.adapter(name).sample(self._project, os.path.join(self._places.state, mark))
        done = subprocess.run(
            ["/bin/sh", "-c", command],
            input=json.dumps(payload),
            cwd=self._project,
            env=os.environ | {"CLAUDE_PROJECT_DIR": self._project, "PWD": self._project},
            capture_output=True,
            text=True,
            timeout=TIMEOUT_S,
            check=False,
        )
        denied = admin.records(RecordFilter(host=name, verdicts=["deny"]), 50)
        logged = next((record["id"] for record in denied if mark in json.dumps(record.get("operations"))), None)
        if logged and logged in done.stdout and done.returncode == 2:
            return Result(name, "test call", Status.PASS, f"refused, and logged as {logged}")
        detail = f"the hook exited {done.returncode}: {(done.stderr or done.stdout or 'it printed nothing')[:300]}"
        return Result(name, "test call", Status.FAIL, detail, remedy)
