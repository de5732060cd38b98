"""A worker from its start to its end.

It is `starting` from when its plan is spent until one supervisor claims it, then `running` while heartbeats come.
Without them it is `indeterminate` or in `recovery`, and keeps all that it holds until it is reconciled.
"""

import hashlib
import os
import shutil
import signal
import tempfile
import time

from authz import processes
from authz.autostart import private_directory
from authz.client import WORKER_VARIABLE
from authz.errors import InputError, ServiceError
from authz.facts.snapshots import Snapshots
from authz.service.wording import safe
from authz.store.chain import Body
from authz.work.desk import Desk, RefusedError, verb
from authz.work.fields import Name, Prose
from authz.work.models import Account, Process, Worker
from authz.work.tasks.model import Task

MAX_LISTED = 200
KILL_S = 5


@verb("worker.claim")
def claim(desk: Desk, *, worker: Name, supervisor: Process, host: Process) -> Body:
    """The host's process exists, and waits for this before it becomes the host."""
    found = desk.sheet.get(Worker, worker)
    desk.ask("launch", found.task)
    if (state := desk.sheet.books.state_of(found)) != "starting" or found.stopping:
        raise RefusedError(f"{found.id} is {'being stopped' if found.stopping else state}, so it does not start")
    desk.sheet.books.beat(found.id)
    desk.note("worker-started", f"{found.id} as process {host.pid}", worker=found.id, task=found.task)
    return desk.sheet.put(found.but(state="running", supervisor=supervisor, host=host)).shown()


@verb("worker.beat")
def beat(desk: Desk, *, worker: Name) -> Body:
    _only_human(desk)
    desk.gate.books.beat(worker)
    found = desk.view.get(Worker, worker)
    if found.state == "recovery" and (found := desk.sheet.get(Worker, worker)).state == "recovery" and not found.ended:
        desk.note("worker-resumed", found.id, worker=found.id, task=found.task)
        desk.sheet.put(found.but(state="running"))
    return {"stop": found.stopping or bool(found.ended)}


@verb("worker.end")
def end(desk: Desk, *, worker: Name, status: int) -> Body:
    """From its supervisor. A negative status is a signal."""
    _only_human(desk)
    found = desk.view.get(Worker, worker)
    reason = "stopped" if found.stopping else "exited" if status >= 0 else f"killed by signal {-status}"
    return _close(desk, found, reason, status if status >= 0 else 128 - status)


@verb("worker.stop")
def stop(desk: Desk, *, worker: Name, reason: Prose = "") -> Body:
    """Its calls are denied from now on. Its supervisor ends it; `worker.reconcile` does if that has gone."""
    found = _unended(desk, desk.sheet.get(Worker, worker))
    desk.note("worker-stopping", f"{found.id} {reason}".strip(), worker=found.id, task=found.task)
    if found.state == "planned":
        desk.sheet.release(found.id, "its plan was withdrawn")
        return desk.sheet.put(found.but(ended="withdrawn")).shown()
    if supervisor := found.supervisor:
        desk.sheet.entry.then.append(lambda: processes.send(supervisor.pid, supervisor.start, signal.SIGTERM))
    return desk.sheet.put(found.but(stopping=True)).shown()


@verb("worker.reconcile")
def reconcile(desk: Desk, *, worker: Name) -> Body:
    """End whatever is left of it, look at its worktree, and release what it holds. It is never started again."""
    found = _unended(desk, desk.view.get(Worker, worker))
    if (state := desk.gate.books.state_of(found)) not in {"recovery", "indeterminate"} and not found.stopping:
        raise InputError(f"{found.id} is {state}: `cedargate worker stop {found.id}` ends it")
    with desk.gate.books.writing(desk.project) as sheet:
        found = sheet.put(sheet.get(Worker, worker).but(stopping=True))
    _kill(found, desk.gate.tokens.credential(found.id))
    return _close(desk, found, "lost" if found.host else "never started", None)


@verb("worker.list")
def listed(desk: Desk, *, everything: bool = False, worker: Name | None = None) -> list[Body]:
    _only_human(desk)
    view = desk.view
    found = [view.get(Worker, worker)] if worker else view.every(Worker) if everything else view.live(Worker)
    return [one.shown() | {"state": view.books.state_of(one), "output": _output(desk, one)} for one in found]


def _only_human(desk: Desk) -> None:
    if not desk.by_human:
        desk.ask("launch")


def _unended(desk: Desk, worker: Worker) -> Worker:
    desk.ask("launch", worker.task)
    if worker.ended:
        raise InputError(f"{worker.id} has ended already: {worker.ended}")
    return worker


def _output(desk: Desk, worker: Worker) -> str:
    return f"{desk.gate.places.worker_files(worker.id)}/output.txt" if worker.host else ""


def _kill(worker: Worker, credential: str) -> None:
    """Its orphans, and the first process of its sandbox, still have its credential."""
    deadline = time.monotonic() + KILL_S
    while True:
        table, known = processes.everyone(), filter(None, [worker.supervisor, worker.host])
        tops = {one.pid for one in known if one.pid in table and table[one.pid].start == one.start}
        tops |= {pid for pid in table if processes.has_variable(pid, WORKER_VARIABLE, credential)}
        if not (left := processes.below(tops, table, os.getpid())):
            return
        if time.monotonic() > deadline:
            raise ServiceError(f"process {min(left)} of {worker.id} does not end")
        for pid, one in left.items():
            processes.send(pid, one.start, signal.SIGKILL)
        time.sleep(0.02)


def _close(desk: Desk, worker: Worker, reason: str, code: int | None) -> Body:
    if worker.ended:
        return worker.shown()
    left = _uncommitted(desk, worker)
    shutil.rmtree(worker.plan["temp"], ignore_errors=True)
    sheet = desk.sheet
    if (worker := sheet.get(Worker, worker.id)).ended:
        return worker.shown()
    account = sheet.account(worker.id)
    ending = {"time": sheet.now.isoformat(), "reason": reason, "exit_code": code, "spent": account.spent, **left}
    sheet.release(worker.id, "its run has ended")
    if worker.id in sheet.shelf(Account).by_id:
        sheet.put(account.but(ended="its run has ended"))
    summary = f"{worker.id} {reason}" + f", exit code {code}" * (code is not None)
    desk.note("worker-ended", summary, worker=worker.id, task=worker.task, end=ending)
    if worker.task and code is None and not (task := sheet.get(Task, worker.task)).ended:
        desk.writer().add(task, "attempted", {"outcome": "worker_lost"}, summary)
    return sheet.put(worker.but(ended=reason, end=ending)).shown()


def _uncommitted(desk: Desk, worker: Worker) -> Body:
    """The diff stays in the state directory. The log has its paths and its digest."""
    directory = private_directory(desk.gate.places.worker_files(worker.id))
    try:
        with tempfile.TemporaryDirectory(dir=directory) as store:
            snapshots = Snapshots(worker.worktree, store, desk.ground.home)
            before, after = snapshots.tree_of("HEAD") or snapshots.empty(), snapshots.take()
            paths, diff = snapshots.changes(before, after), snapshots.diff(before, after)
    except ServiceError as error:
        return {"not_inspected": safe(str(error), 1000)}
    with open(path := f"{directory}/uncommitted.diff", "wb") as file:
        file.write(diff)
    listed = [safe(name) for name in list(paths)[:MAX_LISTED]]
    return {"changed": len(paths), "paths": listed, "diff": path, "diff_digest": hashlib.sha256(diff).hexdigest()}
