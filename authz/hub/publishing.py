"""Which bundle each machine is to run, and which machines need a look."""

from collections.abc import Iterator
from functools import cache
from typing import Any

from sqlalchemy import Connection, bindparam, func, insert, select

from authz.clock import now_us
from authz.errors import InputError
from authz.hub.bundles import Bundle
from authz.hub.core import Hub
from authz.hub.roster import checked_name
from authz.policy.compile import Policy
from authz.store.chain import Body
from authz.store.hub_tables import bundles, members
from authz.text import label, timestamp
from authz.v1.hub_pb2 import MachineReport, PublishRequest

MAX_BUNDLE_BYTES = 16 << 20
SILENT_S = 600
FLAGS = ("silent", "observing", "unsandboxed", "outdated", "history")

_EMPTY = Bundle(version=0, group="", origin="", files={})
_b = bundles.c
_DUE = select(_b.version, _b.signature).where((_b.group == "") | (_b.group == bindparam("group")))
_DUE = _DUE.order_by(_b.version.desc()).limit(1)


def publish(hub: Hub, by: str, request: PublishRequest) -> int:
    """Versions count up across all groups, so what goes to everyone later supersedes a canary's."""
    if not request.files or request.ByteSize() > MAX_BUNDLE_BYTES:
        raise InputError(f"a bundle needs a file, and holds at most {MAX_BUNDLE_BYTES >> 20} MiB")
    group = request.group and checked_name(request.group)
    bundle = Bundle(version=0, group=group, origin=label(request.origin), files=dict(sorted(request.files.items())))
    bundle.compiled()
    with hub.entry() as entry:
        if group and not entry.connection.scalar(select(members.c.id).where(members.c.group == group)):
            raise InputError(f"no machine is in the group `{group}`: see `cedargate hub group`")
        version = (entry.connection.scalar(select(func.max(_b.version))) or 0) + 1
        text, signature = bundle.model_copy(update={"version": version}).signed(hub.authority.bundle_key)
        row = {"version": version, "group": group, "text": text, "signature": signature}
        entry.connection.execute(insert(bundles), row)
        summary = f"version {version}, to {group or 'every machine'}, from {bundle.origin}"
        entry.append("published", {"user": by, "bundle": version, "summary": summary})
    return version


def due(connection: Connection, group: str) -> tuple[int, str]:
    """The version and signature of a group's bundle. 0 when there is none."""
    version, signature = connection.execute(_DUE, {"group": group}).first() or (0, "")
    return version, signature


def text_of(connection: Connection, version: int) -> str:
    return str(connection.scalar(select(_b.text).where(_b.version == version)))


def policy_for(connection: Connection, group: str) -> Policy:
    """A group's bundle by itself. An empty one, if none is published."""
    version, _ = due(connection, group)
    return (Bundle.model_validate_json(text_of(connection, version)) if version else _EMPTY).compiled()


def survey(connection: Connection, silent_s: int = 0, *, everything: bool = False) -> Iterator[Body]:
    """Each member, as docs/hub.md describes. A runner is expected to fall silent."""
    now, version_for = now_us(), cache(lambda group: due(connection, group)[0])
    since_us = now - (silent_s or SILENT_S) * 1_000_000
    query = select(members).order_by(members.c.role, members.c.name)
    for row in connection.execute(query if everything else query.where(members.c.expires_us > now)).all():
        state = "active" if row.expires_us > now else "expired" if row.expires_us else "revoked"
        member = {"version": 1, "id": row.id, "name": row.name, "role": row.role, "state": state}
        quiet = row.seen_us < since_us
        if row.role != "machine":
            yield member
        elif everything or not (row.pool and quiet) or row.alarm or row.unsent:
            yield member | _machine(row, version_for(row.group), quiet=quiet)


def _machine(row: Any, version: int, *, quiet: bool) -> Body:  # noqa: ANN401 - a row
    report = MachineReport.FromString(row.report)
    signs = quiet and (not row.pool or row.unsent), report.observing, report.unsandboxed
    outdated = report.bundle != version or report.refused
    return {
        "group": row.group,
        "seen": timestamp(row.seen_us),
        "release": report.release,
        "bundle": report.bundle,
        "bundle_due": version,
        "records": row.seq,
        "unsent": row.unsent,
        "flags": [flag for flag, sign in zip(FLAGS, (*signs, outdated, row.alarm), strict=True) if sign],
        "observing": list(report.observing),
        "unsandboxed": list(report.unsandboxed),
        "problem": row.alarm or report.refused,
    }
