"""Revoking a member, and with it all that still stands in its name."""

from authz.hub import inbox, roster
from authz.hub.certificates import HUB
from authz.hub.core import Hub
from authz.hub.sharing import holder_at_hub
from authz.work.books import Books, Sheet
from authz.work.exclusion import Hold
from authz.work.models import Lock


def revoke(hub: Hub, by: str, name: str) -> None:
    with hub.entry() as entry:
        ended, sheet = roster.shut_out(entry, by, name), Sheet(Books(hub), HUB, entry)
        for member in ended:
            if member.role == "machine":
                inbox.drop_waiting(entry.connection, member.id)
            else:
                inbox.take_back(entry, roster.Caller(member.name, member.role, member).user, by)
        gone = tuple(holder_at_hub("", member.name) for member in ended if member.role == "machine")
        for lock in sheet.live(Lock):
            if lock.holder.endswith(gone):
                sheet.note("lock-broken", f"{Hold.of(lock)}: its machine was revoked", user=by)
                sheet.put(lock.but(ended=f"broken by {by}"))
