"""Rules that are valid Cedar and can never fire. Only what is certain is reported, so some go unnoticed."""

import json
import shlex
from collections.abc import Iterator, Sequence
from typing import Any

import cedarpy

from authz import analysis
from authz.access import Action, Command
from authz.policy.rules import Rule, Uid

Tree = dict[str, Any]
Claim = tuple[bool, Tree]
"""An expression, and the value that it must have for the rule to fire."""

_GROUPS = {
    **dict.fromkeys([Action.READ, Action.WRITE, Action.DELETE], frozenset(["Glob", "Zone"])),
    Action.EXEC: frozenset(["Program", "Effect", "Glob"]),
    Action.NETWORK: frozenset(["Domain"]),
    Action.DISPATCH: frozenset(["Role"]),
    Action.USE: frozenset(["Tool", "Credential"]),
}
_PLACES = {("Zone", name) for name in ("workspace", "temp", "outside", "unknown")}


def idle(rules: Sequence[Rule], enforced: Sequence[Rule]) -> Iterator[tuple[Rule, str]]:
    """Each of `rules` that never fires, and why. `enforced` are all the rules that can overrule one."""
    claims = {rule: claims_of(rule) for rule in {*rules, *enforced}}
    keys = {rule: {json.dumps(claim) for claim in found} for rule, found in claims.items()}
    forbids = [rule for rule in enforced if not rule.permits and not rule.heeds_approval]
    for rule in rules:
        if cause := _impossible(rule, claims[rule]):
            yield rule, cause
            continue
        if _beyond_calls(rule):
            continue
        for other in forbids if rule.permits or rule.heeds_approval else ():
            if other is not rule and keys[other] <= keys[rule] and set() < _actions(rule) <= _actions(other):
                yield rule, f"`{other.id}` ({other.path}:{other.line}) denies all that it covers"
                break


def _beyond_calls(rule: Rule) -> bool:
    """Whether it names an action of governance or of tasks, whose resources are not known here."""
    return bool(set(rule.actions or ()) - {*Action, "change"})


def _actions(rule: Rule) -> set[Action]:
    named = set(Action) if rule.actions is None else rule.actions
    return {a for a in Action if a in named or (a in {Action.WRITE, Action.DELETE} and "change" in named)}


def claims_of(rule: Rule) -> list[Claim]:
    (tree,) = json.loads(cedarpy.policies_to_json_str(rule.text))["staticPolicies"].values()
    claims: list[Claim] = []
    for variable in ("principal", "resource"):
        scope = tree[variable]
        if "entity_type" in scope:
            claims.append((True, {"is": {"left": {"Var": variable}, "entity_type": scope["entity_type"]}}))
        if member := scope.get("in", scope).get("entity"):
            claims.append((True, {"in": {"left": {"Var": variable}, "right": {"Value": {"__entity": member}}}}))
    for condition in tree["conditions"]:
        claims += _split((condition["kind"] == "when", condition["body"]))
    return claims


def _split(claim: Claim) -> list[Claim]:
    holds, tree = claim
    if "!" in tree:
        return _split((not holds, tree["!"]["arg"]))
    if both := tree.get("&&" if holds else "||"):
        return _split((holds, both["left"])) + _split((holds, both["right"]))
    return [claim]


def _impossible(rule: Rule, claims: list[Claim]) -> str:
    if any(tree == {"Value": not holds} or (not holds, tree) in claims for holds, tree in claims):
        return "its conditions cannot all hold"
    groups = {group for holds, tree in claims if holds and (group := _group(tree))}
    if _beyond_calls(rule) or any(kind == "Task" for kind, _ in groups):
        return ""
    if not any({kind for kind, _ in groups} <= _GROUPS[action] for action in _actions(rule)):
        return f"no resource of its actions is in {' and '.join(sorted({f'a `{kind}`' for kind, _ in groups}))}"
    if len(groups & _PLACES) > 1 or sum(kind == "Program" for kind, _ in groups) > 1:
        return "no resource is in two places or two programs at once; join them with `||`"
    return next(_renamed_flags(groups, claims), "")


def _renamed_flags(groups: set[Uid], claims: list[Claim]) -> Iterator[str]:
    """The analysis gives each flag one spelling, so a test for another never holds."""

    def literals(operator: str, attribute: str) -> list[str]:
        tests = [tree[operator] for holds, tree in claims if holds and operator in tree]
        left = {".": {"left": {"Var": "resource"}, "attr": attribute}}
        return [
            value for test in tests if test["left"] == left and isinstance(value := test["right"].get("Value"), str)
        ]

    words = [name for kind, name in groups if kind == "Program"]
    for flag in literals("contains", "flags") if words else ():
        line = shlex.join([*words, *" ".join(literals("==", "subcommand")).split(), flag, "x"])
        accesses = analysis.shell(line, analysis.Scene("/", {}, analysis.Catalog.shipped()))
        command = next((a.resource for a in accesses if isinstance(a.resource, Command)), Command(""))
        if command.program == words[0] and command.flags and flag not in command.flags:
            yield f"the flag `{flag}` is reported as `{'` and `'.join(sorted(command.flags))}`"


def _group(tree: Tree) -> Uid | None:
    test = tree.get("in", {})
    if test.get("left") == {"Var": "resource"} and "Value" in test["right"]:
        found = test["right"]["Value"]["__entity"]
        return found["type"], found["id"]
    return None
