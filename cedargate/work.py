"""Commands about supervised work, as whoever runs them: an agent inside the sandbox, and a human outside it."""

import json
import os
import time
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from authz.errors import InputError, ServiceError
from authz.places import Places
from enforcement.sandbox.order import is_inside

if TYPE_CHECKING:
    from enforcement.launcher.starting import Start

END_S = 20


def ask(verb: str, /, **arguments: object) -> Any:  # noqa: ANN401 - JSON
    from authz.directing import command, direct

    if is_inside():
        from enforcement.sandbox import door

        sent = command(verb, **arguments)
        try:
            answer = door.ask("command", command={"verb": sent.verb, "arguments": sent.arguments, "id": sent.id})
        except door.RefusedError as error:
            raise ServiceError(str(error)) from None
        return json.loads(answer["result"])
    from cedargate.admin import Admin

    return direct(Admin(Places.from_environment()).connection, os.getcwd(), verb, **arguments)


def plan(order: Mapping[str, object]) -> dict[str, Any]:
    return dict(ask("worker.plan", order=order, start=_start(ask("worker.draft", order=order)).described()))


def launch(fingerprint: str) -> dict[str, Any]:
    """Returns once the host has started. Whatever happens after the plan is spent, it is not tried again."""
    from enforcement.launcher.starting import hand_over

    start = _start(ask("worker.draft", fingerprint=fingerprint))
    launched = ask("worker.launch", fingerprint=fingerprint, start=start.described())
    try:
        supervisor = hand_over(Places.from_environment().state, start, launched)
        said = supervisor.stdout.readline().decode(errors="replace") if supervisor.stdout else ""
    except OSError as error:
        said = str(error)
    if said != "\n":
        cause = said.strip() or "its supervisor ended without a word"
        raise ServiceError(
            f"{launched['id']} may not have started: {cause}. Run `cedargate worker stop {launched['id']}`"
        )
    return worker(launched["id"])


def worker(name: str) -> dict[str, Any]:
    return dict(ask("worker.list", worker=name)[0])


def wait(name: str, limit_s: float = float("inf")) -> dict[str, Any]:
    """Until it has ended, or nothing more is heard of it."""
    deadline = time.monotonic() + limit_s
    while (found := worker(name))["state"] in {"starting", "running"} and time.monotonic() < deadline:
        time.sleep(0.2)
    return found


def stop(name: str, reason: str) -> dict[str, Any]:
    from authz import processes

    found = ask("worker.stop", worker=name, reason=reason)
    if found["supervisor"] and processes.is_alive(**found["supervisor"]):
        found = wait(name, END_S)
    return dict(found if found["ended"] else ask("worker.reconcile", worker=name))


def _start(draft: Mapping[str, Any]) -> "Start":
    from cedargate.setup import Setup
    from enforcement.launcher.starting import Start
    from hooks import hosts
    from hooks.plan import Plan
    from hooks.registration import Target

    places, profile, project = Places.from_environment(), draft["profile"], draft["workspace"]
    adapter = hosts.adapter(profile["host"])
    headless = adapter.headless(profile["model"], profile["effort"])
    start = Start.build(headless, adapter.vendor_variables, draft["path"], os.environ)
    # With its hooks off, a worker would be held to nothing. They are looked for as the worker will find them.
    installs, wanted = Setup(places, None).installs(), Plan()
    scopes = [scope for scope in (project, None) if adapter.name in installs.hosts(scope)]
    if scopes:
        installs.register(wanted, places.state, Target(places.home, start.environment, scopes[0]), [adapter.name])
    if not scopes or wanted.changes:
        raise InputError(
            f"{adapter.title}'s hooks are not as they should be here: run `cedargate init --host {adapter.name}`"
        )
    for directory in dict.fromkeys([project, draft["worktree"]]):
        for obstacle in adapter.obstacles(Target(places.home, start.environment, directory)):
            raise InputError(obstacle)
    return start
