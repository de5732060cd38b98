"""`serve`, `stop` and `status`."""

import json
from typing import TYPE_CHECKING, Annotated

import typer

from authz.autostart import take_lock
from authz.errors import ServiceError
from authz.places import Places
from cedargate.cli import terminal
from cedargate.cli.terminal import AsJson, Yes

if TYPE_CHECKING:
    from cedargate.hub import Options

_STATUS_S = 5

Hub = Annotated[str | None, typer.Option(metavar="URL", help="Be a team's hub, on this PostgreSQL database.")]
Listen = Annotated[str, typer.Option(metavar="HOST:PORT", help="The default is port 7443 of every interface.")]
Address = Annotated[str, typer.Option(metavar="HOST:PORT", help="What members dial, such as a load balancer.")]
Metrics = Annotated[str, typer.Option(metavar="HOST:PORT", help="Serve Prometheus metrics to monitors.")]
Otlp = Annotated[str, typer.Option(metavar="URL", help="Send decisions to this OTLP/HTTP collector.")]
Access = Annotated[str, typer.Option(metavar="FILE", help="More Cedar rules on who may do what.")]


def hub_options(hub: str | None, *others: str) -> "Options | None":
    if hub is not None:
        from cedargate.hub import Options

        return Options(hub, *others)
    if any(others):
        raise typer.BadParameter("only a hub listens on TCP, and only to its members: give `--hub` too")
    return None


def serve(  # noqa: PLR0913 - options
    *,
    hub: Hub = None,
    listen: Listen = "",
    address: Address = "",
    metrics: Metrics = "",
    otlp: Otlp = "",
    access: Access = "",
    new_owner: Annotated[
        str, typer.Option(metavar="NAME", help="Make this account an owner, if the last is lost.")
    ] = "",
) -> None:
    """Run the service in the foreground. Hooks start it by themselves, so this is for a service manager, or a hub."""
    from cedargate import daemon

    places = Places.from_environment()
    if options := hub_options(hub, listen, address, metrics, otlp, access, new_owner):
        from cedargate.hub import serve

        serve(places, options)
        return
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
