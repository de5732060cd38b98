"""`check` and `capabilities`."""

import os
from typing import Annotated

import typer

from authz.access import Action
from authz.places import Places
from authz.text import visible
from authz.verdict import Verdict
from cedargate.cli import terminal
from cedargate.cli.terminal import AsJson

Host = Annotated[str, typer.Option(metavar="NAME", help="Ask as an agent of this host.")]
Profile = Annotated[str | None, typer.Option(metavar="NAME", help="Ask as an unattended run under this profile.")]

_EXIT = {Verdict.ALLOW: 0, Verdict.MODIFY: 0, Verdict.DENY: 1, Verdict.ASK: 3}


def check(
    action: Action,
    target: Annotated[str, typer.Argument(help="A path, a command line, a URL, a role or a tool.")],
    *,
    host: Host = "cli",
    profile: Profile = None,
    as_json: AsJson = False,
) -> None:
    """Try a call as an agent here, without running or logging it. Exits 0 on allow or modify, 1 on deny, 3 on ask."""
    from authz.client import operation
    from authz.wire import decoded, plain_rules
    from cedargate.asking import Asker

    answer = Asker(Places.from_environment(), os.getcwd(), host, profile).dry_run(operation(action, target))
    decision, verdict = answer.decision, decoded(answer.decision.verdict)
    if as_json:
        accesses = [
            {
                "action": found.action,
                "target": found.target,
                "verdict": decoded(found.verdict),
                "rules": plain_rules(found.rules),
            }
            | ({"observed": decoded(found.observed)} if found.observed else {})
            for found in answer.accesses
        ]
        terminal.emit({
            "verdict": verdict,
            "message": decision.message,
            "rules": plain_rules(decision.rules),
            "observed": decoded(decision.observed) if decision.observed else None,
            "rewritten": next((changed.exec for changed in decision.rewritten), None),
            "policy_version": decision.policy_version,
            "accesses": accesses,
        })  # fmt: skip
    else:
        rows = (
            (
                decoded(found.verdict) + (f" (would {decoded(found.observed)})" if found.observed else ""),
                found.action,
                found.target,
                ", ".join(rule.id for rule in found.rules),
            )
            for found in answer.accesses
        )
        terminal.table(("verdict", "action", "target", "rule"), rows, wide=2)
        typer.echo(terminal.verdict(verdict) + (f": {visible(decision.message)}" if decision.message else ""))
    raise typer.Exit(_EXIT[verdict])


def capabilities(*, host: Host = "", profile: Profile = None, as_json: AsJson = False) -> None:
    """Say what an agent may do here, and what each host cannot enforce."""
    from authz.wire import decoded, plain_rules
    from cedargate.asking import Asker
    from cedargate.setup import Setup
    from enforcement.sandbox import probe
    from hooks import hosts

    places = Places.from_environment()
    found = Asker(places, os.getcwd(), host or "cli", profile).capabilities()
    installs = Setup(places, None).installs()
    names = [host] if host else sorted({*installs.user, *installs.hosts(found.workspace)})
    limits = {name: list(hosts.adapter(name).limits) for name in names if name in hosts.NAMES}
    governed = {*installs.user, *installs.hosts(found.workspace)}
    confined = bool(names) and all(name in governed and hosts.adapter(name).confines for name in names)
    found.sandbox = found.sandbox and confined and probe.fault(os.getcwd()) is None
    state = "invalid" if found.policy_error else "valid"
    if as_json:
        terminal.emit({
            "workspace": found.workspace,
            "policy": {"state": state, "version": found.policy_version, "error": found.policy_error or None},
            "write": {"verdict": decoded(found.write), "roots": list(found.roots)},
            **{name: plain_rules(getattr(found, name)) for name in ("denies", "asks", "observes")},
            "sandbox": found.sandbox,
            "ledger": found.ledger,
            "notices": list(found.notices),
            "cannot_enforce": limits,
        })  # fmt: skip
        return
    groups = {"denied": found.denies, "needs approval": found.asks, "observed only": found.observes}
    terminal.fields({
        "workspace": found.workspace,
        "policy": f"{state}: {found.policy_error or f'version {found.policy_version}'}",
        "a new file": [f"{decoded(found.write)} in {root}" for root in found.roots],
        **{name: [f"{rule.id}: {rule.reason}".removesuffix(": ") for rule in rules] for name, rules in groups.items()},
        "sandbox": "in effect" if found.sandbox else "none: what a script does when it runs is not checked",
        "ledger": "in effect" if found.ledger else "off: changes cannot be undone",
        "notices": list(found.notices),
        **{f"limits of {name}": sentences for name, sentences in limits.items()},
    })  # fmt: skip
