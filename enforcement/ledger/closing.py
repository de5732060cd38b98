"""From what was seen during a call to its record."""

from authz.clock import now_us
from authz.screen import Screen
from authz.v1.authz_pb2 import VERDICT_ALLOW, VERDICT_DENY
from enforcement.ledger import records, states
from enforcement.ledger.calls import OpenCall, Seen
from enforcement.ledger.records import Record
from enforcement.ledger.states import Copier, State

UNCONFIRMED = "unconfirmed"

_LISTED = 10
_LONG_S = 3


def look_at_named(call: OpenCall, copier: Copier) -> None:
    """The second look at the paths that no mirror follows for the call."""
    now = {path: unfollowed(call, path) for path in call.before}
    for path, after in copier.copied(now).items():
        seen = call.seen.setdefault(path, Seen())
        seen.before, seen.after = call.before[path], after


def unfollowed(call: OpenCall, path: str) -> State | None:
    state = states.look(path)
    if state and path in call.ignored:
        return state._replace(uncopied=states.IGNORED)
    return state._replace(uncopied=states.UNWATCHED) if state and f"{path}/" in call.named else state


def changed(call: OpenCall) -> dict[str, Seen]:
    return {path: seen for path, seen in call.seen.items() if not states.same(seen.before, seen.after)}


def settle(call: OpenCall, outcome: str, unwatched: list[str]) -> None:
    """Keep what really changed, and say what the record cannot vouch for."""
    confirmed = outcome != UNCONFIRMED
    call.seen = {path: seen for path, seen in changed(call).items() if confirmed or seen.alone}
    if not confirmed:
        call.notes.append("No word of this call's end came in time. These changes came after it, and may be anyone's.")
    elif (seconds := (now_us() - call.started_us) // 1_000_000) >= _LONG_S:
        call.notes.append(f"The call took {seconds} s, a prompt included. An edit that you saved meanwhile is in here.")
    if any(not seen.alone and not seen.shared_with for seen in call.seen.values()):
        call.notes.append("Another call of the same agent ran at the same time, and may have made these changes.")
    if call.by_git:
        call.notes.append(
            "Git did this. A rollback restores files, not the branch or the stash: prefer to undo it with git."
        )
    if unwatched := [path for path in unwatched if not path.endswith("/.git")]:
        names = ", ".join(records.shown(path, call.root) + "/" for path in sorted(unwatched, key=len)[:_LISTED])
        more = f" and {len(unwatched) - _LISTED} more" if len(unwatched) > _LISTED else ""
        call.notes.append(f"Changes inside {names}{more} are neither watched nor restored.")


def violations(call: OpenCall, screen: Screen) -> list[Record]:
    """Changes that the policy would have refused. What the call named was judged before it ran.

    Those that it cannot have made are taken out of it.
    """
    unjudged: dict[str, list[str]] = {}
    for path, seen in call.seen.items():
        if not call.names(path) and (state := seen.after or seen.before):
            unjudged.setdefault("write" if seen.after else "delete", []).append(
                path + "/" * (state.kind == "directory")
            )
    # Another branch often has other workflows or instructions. Only what is denied outright counts against git.
    for action, paths in unjudged.items() if call.by_git else ():
        unjudged[action] = [
            path for path, found in screen.refused(action, paths).items() if found.verdict == VERDICT_DENY
        ]
    found = []
    for action, paths in unjudged.items():
        for path, result in screen.refused(action, paths, after_decision=call.decision).items():
            if result.foreign:
                del call.seen[path.rstrip("/")]
            elif result.verdict != VERDICT_ALLOW:
                found.append(
                    {"action": action, "path": records.shown(path, call.root), "rules": [r.id for r in result.rules]}
                )
    return found


def noteworthy(call: OpenCall) -> bool:
    """Caches and build output that merely appear or change make no record by themselves."""
    return any(not s.after or s.after.uncopied != states.IGNORED or call.names(path) for path, s in call.seen.items())
