"""`serve`, `stop` and `status`."""

import json
from typing import Annotated

import typer

from authz.autostart import take_lock
from authz.errors import ServiceError
from authz.places import Places
from cedargate.cli import terminal
from cedargate.cli.terminal import AsJson, Yes

_STATUS_S = 5


def serve(  # noqa: PLR0913 - options
    *,
    hub: Annotated[
        str | None, typer.Option(metavar="URL", help="Be a team's hub, on this PostgreSQL database.")
    ] = None,
    listen: Annotated[str, typer.Option(metavar="HOST:PORT", help="The default is port 7443 of every interface.")] = "",
    address: Annotated[str, typer.Option(metavar="HOST:PORT", help="What members dial, such as a load balancer.")] = "",
    metrics: Annotated[str, typer.Option(metavar="HOST:PORT", help="Serve Prometheus metrics to monitors.")] = "",
    otlp: Annotated[str, typer.Option(metavar="URL", help="Send decisions to this OTLP/HTTP collector.")] = "",
    access: Annotated[str, typer.Option(metavar="FILE", help="More Cedar rules on who may do what.")] = "",
    new_owner: Annotated[
        str, typer.Option(metavar="NAME", help="Make this account an owner, if the last is lost.")
    ] = "",
) -> None:
    """Run the service in the foreground. Hooks start it by themselves, so this is for a service manager, or a hub."""
    from cedargate import daemon

    places = Places.from_environment()
    if hub is not None:
        from cedargate.hub import Options, serve

        serve(places, Options(hub, listen, address, metrics, otlp, access, new_owner))
        return
    if listen or address or metrics or otlp or access or new_owner:
        raise typer.BadParameter("only a hub listens on TCP, and only to its members: give `--hub` too")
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
            found |= {f"hub_{key}": value for key, value in json.loads(answer.hub or "{}").items()}
        except ServiceError as error:
            found["error"] = str(error)
    if as_json:
        terminal.emit(found)
    else:
        terminal.fields(found | {"running": "yes" if pid is not None else "no; the next call starts it"})
    raise typer.Exit(1 if "error" in found else 0)
