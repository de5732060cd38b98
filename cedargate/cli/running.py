"""`serve`, `stop` and `status`."""

import typer

from authz.autostart import take_lock
from authz.errors import ServiceError
from authz.places import Places
from cedargate.cli import terminal
from cedargate.cli.terminal import AsJson, Yes

_STATUS_S = 5


def serve() -> None:
    """Run the service in the foreground. Hooks start it by themselves, so this is for a service manager."""
    from cedargate import daemon

    places = Places.from_environment()
    lock = take_lock(places.state)
    if lock is None:
        raise ServiceError("the service is running already: `cedargate stop` ends it")
    places.remember()
    daemon.serve(places, lock)


def stop(*, _yes: Yes = False, as_json: AsJson = False) -> None:
    """End the service. The next call of an agent starts it again."""
    from cedargate import admin

    pid = admin.stop(Places.from_environment())
    if as_json:
        terminal.emit({"stopped": pid is not None, "pid": pid})
    else:
        terminal.say("The service was not running." if pid is None else f"Stopped the service (process {pid}).")


def status(*, as_json: AsJson = False) -> None:
    """Say whether the service runs. This does not start it."""
    from cedargate import admin

    places = Places.from_environment()
    pid = admin.daemon_pid(places)
    found: dict[str, object] = {"running": pid is not None, "pid": pid, "state_dir": places.state}
    if pid is not None:
        try:
            answer = admin.Admin(places, timeout_s=_STATUS_S).status()
            found |= {name: getattr(answer, name) for name in ("pid", "version", "started", "records", "installed_at")}
            found["projects"] = list(answer.projects)
            found["frozen"] = [session or "every session" for session in answer.frozen]
        except ServiceError as error:
            found["error"] = str(error)
    if as_json:
        terminal.emit(found)
    else:
        terminal.fields(found | {"running": "yes" if pid is not None else "no; the next call starts it"})
    raise typer.Exit(1 if "error" in found else 0)
