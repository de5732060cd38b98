"""Which bundle each machine is to run, and which machines need a look."""

from collections.abc import Iterator
from functools import cache
from typing import Any

from sqlalchemy import Connection, bindparam, func, select, update

from authz.clock import now_us
from authz.errors import InputError
from authz.hub.bundles import Bundle
from authz.hub.core import Hub, set_setting, setting
from authz.hub.roster import Member, checked_name, live
from authz.policy.compile import Policy
from authz.store.chain import Body
from authz.store.hub_tables import bundles, members
from authz.text import label, timestamp
from authz.v1.hub_pb2 import MachineReport, PublishRequest, SignedBundle

MAX_BUNDLE_BYTES = 16 << 20
SILENT_S = 600
FLAGS = ("silent", "ungoverned", "observing", "unsandboxed", "outdated", "history")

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
        stamp = {"version": version, "issued_us": _issue(entry.connection)}
        hub.keep(entry.connection, bundle.model_copy(update=stamp))
        summary = f"version {version}, to {group or 'every machine'}, from {bundle.origin}"
        entry.append("published", {"user": by, "bundle": version, "summary": summary})
    return version


def set_group(hub: Hub, by: str, name: str, group: str) -> None:
    """The new group's bundle may be older than the one in force, so it is issued again, to this machine alone."""
    with hub.entry() as entry:
        version, _ = due(entry.connection, group and checked_name(group))
        issued_us = _issue(entry.connection)
        _, signature = _reissued(entry.connection, version, issued_us).signed(hub.authority.bundle_key)
        values = {"group": group, "reissued": version, "reissued_us": issued_us, "reissued_signature": signature}
        machine = update(members).where(members.c.name == name, members.c.role == "machine", live(members))
        if not entry.connection.execute(machine, values).rowcount:
            raise InputError(f"no machine is named `{name}`")
        entry.append("regrouped", {"user": by, "summary": f"{name}, to {group or 'no group'}"})


def _issue(connection: Connection) -> int:
    """The time, which a restore does not take back. It also rises when a replica's clock is behind."""
    issued_us = max(now_us(), int(setting(connection, "issued") or 0) + 1)
    set_setting(connection, "issued", str(issued_us))
    return issued_us


def _reissued(connection: Connection, version: int, issued_us: int) -> Bundle:
    return Bundle.model_validate_json(text_of(connection, version)).model_copy(update={"issued_us": issued_us})


def due(connection: Connection, group: str) -> tuple[int, str]:
    """The version and signature of a group's bundle."""
    version, signature = connection.execute(_DUE, {"group": group}).one()
    return version, signature


def offer(connection: Connection, group: str, member: Member = None, seen: str = "") -> SignedBundle | None:
    """The bundle that is due, unless `seen` is its signature."""
    version, signature = due(connection, group)
    if member and member.reissued_signature and member.reissued == version:
        if seen == member.reissued_signature:
            return None
        text = _reissued(connection, version, member.reissued_us).model_dump_json()
        return SignedBundle(text=text, signature=member.reissued_signature)
    return None if seen == signature else SignedBundle(text=text_of(connection, version), signature=signature)


def text_of(connection: Connection, version: int) -> str:
    return str(connection.scalar(select(_b.text).where(_b.version == version)))


def policy_for(connection: Connection, group: str) -> Policy:
    """A group's bundle by itself."""
    return Bundle.model_validate_json(text_of(connection, due(connection, group)[0])).compiled()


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
    signs = quiet and (not row.pool or row.unsent), report.ungoverned, report.observing, report.unsandboxed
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
