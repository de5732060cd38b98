"""Planning a worker, and spending the plan. The launcher adds the command line, and starts it."""

import hashlib
import os
import shutil
import stat
from datetime import timedelta
from typing import Annotated

from pydantic import StringConstraints

from authz.errors import InputError
from authz.facts import git
from authz.facts.ground import OUTSIDE
from authz.policy.config import WorkerProfile
from authz.policy.documents import Document
from authz.policy.query import Agent, Query
from authz.store.chain import Body
from authz.v1.authz_pb2 import Session
from authz.work import knowledge, leases, scopes, worktrees
from authz.work.desk import Desk, RefusedError, verb
from authz.work.fields import Name, Seconds, digest
from authz.work.models import Lease, Worker
from authz.work.standing import GATE_ROLE, check_enforced, launched, stand, writers
from authz.work.tasks import looking, moves
from authz.work.tasks.model import Task

PLAN_LIFETIME = timedelta(minutes=15)

_DIRECTORIES = ("/usr/local/bin", "/usr/bin", "/bin", "/opt/homebrew/bin", "~/.local/bin")


class Order(Document):
    """All that the caller has a say in."""

    profile: Name
    prompt: Annotated[str, StringConstraints(strip_whitespace=True, max_length=200_000)] = ""
    task: str = ""
    worktree: worktrees.Path = ""
    write: scopes.Scope = ()
    seconds: Seconds = 3600


class Start(Document):
    """What the launcher has built."""

    arguments: list[str]
    variables: list[str]
    environment_digest: str


@verb("worker.draft")
def draft(desk: Desk, *, order: Order | None = None, fingerprint: Name = "-") -> Body:
    """What the launcher needs to know in order to build the command line."""
    desk.ask("launch")
    order = order or Order.model_validate(_planned(desk, fingerprint).order)
    profile, task = _profile(desk, order), _task(desk, order)
    return {
        "workspace": desk.project,
        "profile": profile.model_dump(),
        "worktree": _worktree(desk, order, task),
        "path": _directories(desk),
    }


@verb("worker.plan")
def plan(desk: Desk, *, order: Order, start: Start) -> Body:
    desk.ask("launch", order.task)
    fields = desk.new("w")
    planned, _ = _plan(desk, fields["id"], order, start)
    worker = Worker(
        **fields,
        expires=desk.sheet.now + PLAN_LIFETIME,
        profile=_profile(desk, order),
        task=order.task,
        worktree=planned["worktree"],
        order=order.model_dump(),
        plan=planned,
        fingerprint=digest(planned),
    )
    _check(desk, worker, order)
    desk.note("worker-planned", f"{worker.id} as {order.profile}", worker=worker.id, task=worker.task)
    return desk.sheet.put(worker).shown()


@verb("worker.launch")
def launch(desk: Desk, *, fingerprint: Name, start: Start) -> Body:
    """Stores the intent. Nothing has started when this returns, and the plan can never be spent again."""
    desk.ask("launch")
    worker = _planned(desk, fingerprint)
    order = Order.model_validate(worker.order)
    planned, prompt = _plan(desk, worker.id, order, start)
    sheet = desk.sheet
    worker = _planned(desk, fingerprint)
    if changed := [name for name, value in planned.items() if worker.plan[name] != value]:
        raise RefusedError(f"since the plan was made, this has changed: {', '.join(changed)}. Plan again", worker.task)
    if lease := _check(desk, worker, order):
        leases.issue(desk, lease)
    if worker.task:
        develops = worker.writes and worker.profile.role != "tester"
        began = {"worker": worker.id, "develops": develops, "knowledge": planned["knowledge"]}
        desk.writer().add(sheet.get(Task, worker.task), "joined", began, worker.id)
    signer = desk.gate.log.signer
    bound = planned | {"fingerprint": fingerprint, "workspace": desk.project, "time": sheet.now.isoformat()}
    signature = signer.signature(f"cedargate receipt 1\n{digest(bound)}".encode())
    receipt = {"binds": bound, "signature": signature, "public_key": signer.public_key}
    desk.note("worker-launched", f"{worker.id} as {order.profile}", worker=worker.id, task=worker.task, receipt=receipt)
    sheet.books.beat(worker.id)
    return sheet.put(worker.but(state="starting", expires=None, receipt=receipt)).shown() | {
        "prompt": prompt,
        "credential": desk.gate.tokens.credential(worker.id),
    }


def _planned(desk: Desk, fingerprint: str) -> Worker:
    live = (worker for worker in desk.view.live(Worker) if worker.fingerprint == fingerprint)
    worker = next(live, None) or next((one for one in desk.view.every(Worker) if one.fingerprint == fingerprint), None)
    if worker is None:
        raise InputError("no plan here has this fingerprint: give all of it, as `cedargate worker plan` prints it")
    if worker.receipt:
        raise RefusedError(f"this plan was spent, on {worker.id}. A plan starts one worker: plan again", worker.task)
    if not worker.stands(desk.view.now):
        raise RefusedError(f"this plan has ended ({worker.ended or 'expired'}): plan again", worker.task)
    return worker


def _profile(desk: Desk, order: Order) -> WorkerProfile:
    desk.supervised()
    worktrees.need_sandbox(desk)
    check_enforced(desk.policy)
    profiles = desk.settings.workers
    if order.profile not in profiles:
        raise InputError(f"there is no `[workers.{order.profile}]`: the policy has {', '.join(profiles) or 'none'}")
    if profiles[order.profile].role == GATE_ROLE:
        raise InputError(f"the role `{GATE_ROLE}` is Cedargate's own")
    return profiles[order.profile]


def _task(desk: Desk, order: Order) -> Task | None:
    return looking.unended(desk, order.task) if order.task else None


def _worktree(desk: Desk, order: Order, task: Task | None) -> str:
    if task and not task.worktree:
        raise InputError(f"task `{task.id}` has not started: run `cedargate task start {task.id}`")
    return worktrees.chosen(desk, order.worktree, task.worktree if task else "")


def _plan(desk: Desk, worker: str, order: Order, start: Start) -> tuple[Body, str]:
    """All that the fingerprint covers, and the prompt."""
    profile, task = _profile(desk, order), _task(desk, order)
    if not (order.prompt or task):
        raise InputError("say what the worker is to do, with `--prompt` or `--task`")
    if order.write and (task or profile.mode == "read-only"):
        raise InputError("`--write` needs a profile that may write, and no task: a task has its own lease")
    worktree, executable = _worktree(desk, order, task), _executable(desk, profile.host)
    with open(executable, "rb") as file:
        contents = hashlib.file_digest(file, "sha256").hexdigest()
    lessons = knowledge.pinned(desk, task.proposal.write if task else order.write)
    prompt = "\n\n".join(filter(None, [moves.brief(task) if task else "", knowledge.brief(lessons), order.prompt]))
    return {
        "worker": worker,
        "task": order.task,
        "attempt": task.attempt if task else 1,
        "profile": {"name": order.profile, **profile.model_dump()},
        "argv": [executable, *start.arguments],
        "executable_digest": contents,
        "variables": start.variables,
        "environment_digest": start.environment_digest,
        "worktree": worktree,
        "commit": git.revision(worktree)[1],
        "temp": f"{desk.gate.places.worker_temps}/{worker}",
        "lease": {"write": list(order.write), "seconds": order.seconds} if order.write else None,
        "knowledge": [knowledge.pin(lesson) for lesson in lessons],
        "prompt_digest": digest(prompt),
        "policy_version": desk.policy.version,
    }, prompt


def _directories(desk: Desk) -> list[str]:
    named = (*desk.settings.directories, *_DIRECTORIES)
    return [name.replace("~", desk.ground.home, 1) if name[0] == "~" else name for name in named]


def _executable(desk: Desk, host: str) -> str:
    found = shutil.which(host, path=":".join(_directories(desk)))
    if found is None:
        raise InputError(
            f"`{host}` is in none of {', '.join(_directories(desk))}. The PATH does not count: "
            "add its directory to `launcher.directories` in the user's config.toml"
        )
    real = os.path.realpath(found)
    for path in (real, os.path.dirname(real), os.path.realpath(os.path.dirname(found))):
        status = os.stat(path)
        if status.st_mode & stat.S_IWOTH or status.st_uid not in {0, os.geteuid()}:
            raise RefusedError(f"`{path}` is another user's, or anyone may write it, so `{host}` is not trusted")
        if OUTSIDE not in desk.ground.groups(path, directory=path != real):
            raise RefusedError(f"`{path}` lies where an agent may write, so `{host}` is not trusted")
    return real


def _check(desk: Desk, worker: Worker, order: Order) -> Lease | None:
    """Whether it may start now. Returns the lease that it is to get."""
    sheet, profile, task = desk.sheet, worker.profile, _task(desk, order)
    worktrees.check_unshared(desk, worker.worktree, worker.task)
    facts = profile.model_dump(include={"tier", "model", "mode"}) | _machine(worker.worktree)
    facts |= {"effort": profile.effort or "", "leased": bool(order.write), "workers": len(launched(sheet))}
    facts["task_writers"] = len(writers(sheet, task.id)) if task else 0
    session = Session(host=profile.host, id=worker.id, task=worker.task)
    desk.standing = desk.standing._replace(work=stand(sheet, session, desk.policy).work)
    agent = Agent(profile.host, "", profile.role, worker.task)
    desk.insist(desk.ruling(Query("dispatch", ("Role", profile.role)), agent, launch=facts), worker.task)
    if not order.write:
        return None
    desk.ask("grant", request={"seconds": order.seconds})
    expires = sheet.now + timedelta(seconds=order.seconds)
    lease = Lease(**desk.new("l"), expires=expires, holder=worker.id, granted_by=desk.name, write=order.write)
    leases.check_free(sheet, lease)
    return lease


def _machine(worktree: str) -> dict[str, int]:
    with open("/proc/meminfo", encoding="ascii") as file:
        available = next(int(line.split()[1]) for line in file if line.startswith("MemAvailable:"))
    return {
        "free_memory_mb": available >> 10,
        "free_disk_mb": shutil.disk_usage(worktree).free >> 20,
        "load_percent": int(100 * os.getloadavg()[0] / len(os.sched_getaffinity(0))),
    }
