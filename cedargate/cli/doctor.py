"""`doctor`."""

import os
from typing import Annotated

import typer

from authz.places import Places
from cedargate.cli import terminal
from cedargate.cli.installing import Hosts
from cedargate.cli.terminal import AsJson


def doctor(
    *,
    host: Hosts = None,
    verify: Annotated[bool, typer.Option("--verify", help="Send a call through each installed hook.")] = False,
    as_json: AsJson = False,
) -> None:
    """Check each part of the guard here, and say how to mend it. Exits 1 only if one fails."""
    from cedargate.health import Examination, Status

    results = list(Examination(Places.from_environment(), os.getcwd()).results(host or [], verify=verify))
    if as_json:
        for result in results:
            terminal.emit(result._asdict())
    else:
        rows = ((r.status, r.subject, r.part, f"{r.detail.rstrip('.')}. {r.remedy}".strip()) for r in results)
        terminal.table(("status", "subject", "part", "detail"), rows)
    raise typer.Exit(1 if any(result.status is Status.FAIL for result in results) else 0)
