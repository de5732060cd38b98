"""Who belongs to the hub: inviting, enrolling, recognising and revoking."""

import os
import re
import secrets
from contextlib import suppress
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Table, bindparam, delete, insert, select, update

from authz.clock import now_us
from authz.errors import InputError, ServiceError
from authz.hub import certificates, membership
from authz.hub.core import Hub
from authz.hub.joining import proof_statement
from authz.store.chain import signed_by
from authz.store.hub_tables import invitations, members
from authz.store.log import Entry, new_id
from authz.v1 import hub_pb2 as pb

FOUNDER = "admin"
ROLES = ("machine", "owner", "approver", "auditor", "monitor")
MAX_INVITATION_S = 366 * 86_400
MAX_NAMES = 1000
RUNNER_US = 7 * 86_400_000_000
NEVER_US = 1 << 62

Member = Any
"""A row of `members`."""

_m, _i = members.c, invitations.c
_FIRST = {"pool": "", "checkpoint_key": "", "hash": "", "alarm": "", "seq": 0, "unsent": 0, "report": b""}
_FIRST |= {"reissued": 0, "reissued_us": 0, "reissued_signature": ""}
_MEMBER, _INVITED = (
    select(table).where(table.c.credential == bindparam("credential"), table.c.expires_us > bindparam("now"))
    for table in (members, invitations)
)


class Caller(NamedTuple):
    name: str
    role: str
    row: Any
    """Of `members`, or of `invitations`."""

    @property
    def user(self) -> str:
        """As logs and `[roles]` have it, where it must not pass for an OS user."""
        return f"{self.name}@{certificates.HUB}"

    def denial(self, action: str) -> str:
        return f"the hub's rules deny {action} to {self.name}, whose role is {self.role}"


def recognised(connection: Connection, credential: str) -> Caller | None:
    wanted = {"credential": credential, "now": now_us()}
    if member := connection.execute(_MEMBER, wanted).first():
        return Caller(member.name, member.role, member)
    invitation = connection.execute(_INVITED, wanted).first()
    return Caller(invitation.name, "invited", invitation) if invitation else None


def checked_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,62}", name) or name == certificates.HUB:
        raise InputError(
            f"`{name[:70]}` cannot be a name: use up to 63 letters, digits, `.`, `_` and `-`, but not `hub`"
        )
    return name


def live(table: Table) -> ColumnElement[bool]:
    return table.c.expires_us > now_us()


def invite(hub: Hub, by: str, request: pb.InviteRequest) -> pb.InviteResponse:
    names = [checked_name(name) for name in request.names]
    if request.role not in ROLES or (request.role != "machine" and (request.reusable or request.group)):
        raise InputError(f"the role is one of {', '.join(ROLES)}, and only a machine's is reusable or has a group")
    if not 0 < request.seconds <= MAX_INVITATION_S or not 0 < len(set(names)) == len(names) <= MAX_NAMES:
        raise InputError(f"an invitation lasts at most a year, and needs from 1 to {MAX_NAMES} different names")
    answer = pb.InviteResponse(expires_us=now_us() + request.seconds * 1_000_000)
    terms = {"role": request.role, "group": request.group and checked_name(request.group), "reusable": request.reusable}
    with hub.entry() as entry:
        in_use = entry.connection.scalar(select(_i.name).where(_i.name.in_(names), _i.reusable, live(invitations)))
        if in_use and not request.replace:
            raise InputError(f"`{in_use}` is a reusable token that still works: `--replace` ends it and makes another")
        _require_free(entry.connection, names)
        for name in names:
            credential, seed = secrets.token_hex(16), secrets.token_bytes(31)
            row = terms | {"credential": credential, "name": name, "expires_us": answer.expires_us}
            entry.connection.execute(insert(invitations), row)
            entry.append("invited", terms | {"user": by, "summary": f"{name}, as {request.role}"})
            certificate = hub.authority.for_member(credential, certificates.key_from(seed).public_key())
            kind: membership.Kind = "machine" if request.role == "machine" else "person"
            answer.tokens.append(membership.token(hub.address, kind, hub.authority.certificate, certificate, seed))
    return answer


def enrol(hub: Hub, credential: str, request: pb.EnrolRequest) -> pb.EnrolResponse:
    """A machine that comes back with the same keys goes on with its chain, under its new name."""
    with hub.entry() as entry:
        # Again, under the lock: of two callers with one token, one finds it gone.
        invitation = entry.connection.execute(_INVITED, {"credential": credential, "now": now_us()}).first()
        if invitation is None:
            raise InputError("the token was used already")
        values = {key: getattr(invitation, key) for key in ("name", "role", "group")} | {"id": new_id(), "pool": ""}
        if invitation.role == "machine":
            proven = signed_by(request.checkpoint_key, request.proof, proof_statement(request.public_key))
            if not proven or not re.fullmatch(r"[0-9a-f]{16}", request.machine):
                raise InputError("the machine did not prove that the log is its own")
            values |= {"id": request.machine, "checkpoint_key": request.checkpoint_key}
        if invitation.reusable:
            name = f"{invitation.name}-{request.machine}"
            values |= {"name": name, "pool": invitation.name, "expires_us": now_us() + RUNNER_US}
        else:
            entry.connection.execute(delete(invitations).where(_i.credential == credential))
        return _admit(hub, entry, values, request.public_key)


def _admit(hub: Hub, entry: Entry, given: dict[str, Any], public_key: bytes) -> pb.EnrolResponse:
    values: dict[str, Any] = {"credential": secrets.token_hex(16), "expires_us": NEVER_US, "seen_us": now_us(), **given}
    certificate = hub.authority.for_member(values["credential"], certificates.public_key(public_key))
    before = entry.connection.execute(select(members).where(_m.id == values["id"])).first()
    if before is None:
        entry.connection.execute(insert(members), _FIRST | values)
    elif before.checkpoint_key != values.get("checkpoint_key"):
        raise InputError("another machine's log has this name")
    elif values["pool"] and not before.expires_us:
        raise InputError("this machine was revoked, and needs an invitation of its own")
    elif values["pool"] and not before.pool:
        raise InputError(f"this machine is enrolled as `{before.name}`, so it needs an invitation of its own")
    else:
        entry.connection.execute(update(members).where(_m.id == values["id"]), values)
    entry.append("enrolled", {"summary": f"{values['name']}, as {values['role']}", "member": values["id"]})
    key = hub.authority.bundle_key.public_key
    return pb.EnrolResponse(name=values["name"], certificate=certificate.public_bytes(certificates.PEM), bundle_key=key)


def shut_out(entry: Entry, by: str, name: str) -> list[Member]:
    """End the member or the invitation of this name, and its runners. Returns the members."""
    named = update(members).where((_m.name == name) | (_m.pool == (name or "?")), live(members))
    ended = list(entry.connection.execute(named.values(expires_us=0).returning(members)))
    if not entry.connection.execute(delete(invitations).where(_i.name == name)).rowcount and not ended:
        raise InputError(f"no member or invitation is named `{name}`")
    if not _has_owner(entry.connection):
        raise InputError("that is the last owner: enrol another first")
    entry.append("revoked", {"user": by, "summary": name})
    return ended


def found(hub: Hub, name: str = "") -> None:
    """Make the account that runs this replica the first owner, or with a name one more. It has the hub's key anyway.

    An owner of that name gives way.
    """
    key, held = certificates.new_key(), _readdressed(hub, "person")
    _readdressed(hub, "machine")
    with hub.entry() as entry:
        if not name and _has_owner(entry.connection):
            return
        if os.path.lexists(hub.places.membership("person")) and not (held and held.name == name):
            raise InputError("this account is to be an owner, and is a hub's member: run `cedargate hub leave person`")
        namesake = update(members).where(_m.name == (name := checked_name(name or FOUNDER)), _m.role == "owner")
        if entry.connection.execute(namesake.where(live(members)), {"expires_us": 0}).rowcount:
            entry.append("revoked", {"summary": f"{name}, for a new owner of that name"})
        _require_free(entry.connection, [name])
        answer = _admit(
            hub, entry, {"id": new_id(), "name": name, "role": "owner", "group": ""}, certificates.public_pem(key)
        )
    own = membership.Credentials(hub.address, hub.certificate, answer.certificate + certificates.private_pem(key))
    member = membership.Membership(name=answer.name, address=hub.address, bundle_key=answer.bundle_key)
    member.save(hub.places, "person", own)


def _readdressed(hub: Hub, kind: membership.Kind) -> membership.Membership | None:
    """The account's own membership of this hub, which follows the hub's address."""
    with suppress(ServiceError):
        member = membership.Membership.read(hub.places, kind)
        if member.bundle_key == hub.authority.bundle_key.public_key:
            if member.address != hub.address:
                moved = member.model_copy(update={"address": hub.address})
                moved.save(hub.places, kind, membership.credentials_of(hub.places, kind))
            return member
    return None


def _has_owner(connection: Connection) -> bool:
    return bool(connection.scalar(select(_m.id).where(_m.role == "owner", live(members))))


def _require_free(connection: Connection, names: list[str]) -> None:
    """An earlier invitation gives way."""
    if taken := connection.scalar(select(_m.name).where(_m.name.in_(names), live(members))):
        raise InputError(f"`{taken}` is a member already: revoke it first, or choose another name")
    connection.execute(delete(invitations).where(_i.name.in_(names) | ~live(invitations)))
