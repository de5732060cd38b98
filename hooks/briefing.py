"""An agent's limits, in a few lines."""

from collections.abc import Sequence

from authz.v1.authz_pb2 import GetCapabilitiesResponse, Rule

MAX_RULES = 16

_SANDBOX = (
    "Commands run in a sandbox that holds scripts to the same rules: there a refusal is `Permission denied` or "
    "`Read-only file system`, and an empty dot-directory may be its placeholder."
)


def briefing(limits: GetCapabilitiesResponse) -> str:
    if limits.policy_error:
        return f"Cedargate will deny every tool call until the user mends its policy: {limits.policy_error}"
    denies = [rule for rule in limits.denies if rule.layer != "builtin"]
    asks = [rule for rule in limits.asks if rule.layer != "builtin"]
    lines = [
        f"Cedargate checks every tool call against the policy of {limits.workspace}. Work as usual.",
        f"Denied: changes to Cedargate, to your host's settings and to git's hooks{_names(denies, '; ')}.",
        f"Needs a human's approval{_names(asks, ': ')}." if asks else "",
        _leased(limits) if limits.supervised else "",
        _SANDBOX if limits.sandbox else "",
        "A refusal says why, and what to do instead. Do not reach for the same thing another way: tell the user.",
    ]
    return "\n".join(filter(None, lines))


def _leased(limits: GetCapabilitiesResponse) -> str:
    held = ", ".join(limits.leased[:MAX_RULES]) or "none yet"
    return f"Changes to the workspace need a lease, which a human grants. Yours: {held}. See `cedargate lease list`."


def _names(rules: Sequence[Rule], lead: str) -> str:
    names = list(dict.fromkeys(rule.id[:60] for rule in rules))
    more = f" and {len(names) - MAX_RULES} more" if len(names) > MAX_RULES else ""
    return f"{lead}{', '.join(names[:MAX_RULES])}{more}" if names else ""
