"""Where a policy may allow more than another, going by the text of their rules. In doubt, it may."""

from collections.abc import Iterator
from functools import cache

from authz.policy.compile import Policy
from authz.policy.engine import Layer
from authz.policy.rules import Rule
from cedargate.owner.idle import Claim, Tree, claims_of


def loosenings(before: Policy, after: Policy) -> Iterator[str]:
    old, new = _enforced(before), _enforced(after)
    forbids = [rule for layer in new for rule in layer.rules if not rule.permits]
    for role, people in after.settings.roles.items():
        if role in before.settings.roles and (added := people - before.settings.roles[role]):
            yield f"the role `{role}` gains {', '.join(sorted(added))}"
    texts = {rule.text for rule in forbids}
    for layer in old:
        for rule in layer.rules:
            if not (rule.permits or rule.text in texts or any(_holds_as(other, rule) for other in forbids)):
                yield f"the forbid `{rule.id}` is gone, only observes, or may stop less"
        # A layer with no permits lets through all that it does not forbid.
        permits = [rule for rule in layer.rules if rule.permits]
        if not permits or any(rule.actions is None and not _claims(rule) for rule in permits):
            continue
        given = [rule for other in new if other.name == layer.name for rule in other.rules if rule.permits]
        if not given:
            yield f"the {layer.name} policy no longer holds calls to its permits"
        for rule in given:
            if not any(_covers(other, rule) and _approver(other) in {"", _approver(rule)} for other in permits):
                yield f"the permit `{rule.id}` is new, or may allow more"


def _enforced(policy: Policy) -> list[Layer]:
    """The built-in rules are the release's, and no candidate's doing."""
    return [layer for layer in policy.engine.layers if not layer.observing and layer.name != "builtin"]


def _approver(rule: Rule) -> str:
    return rule.annotations.get("approver", "")


def _holds_as(new: Rule, old: Rule) -> bool:
    return _covers(new, old) and (not new.heeds_approval or _approver(old) in {"", _approver(new)})


def _covers(wide: Rule, narrow: Rule) -> bool:
    """Whether one surely matches every call that the other does."""
    if wide.actions is not None:
        actions = wide.actions | ({"write", "delete"} if "change" in wide.actions else set())
        if narrow.actions is None or not narrow.actions <= actions:
            return False
    return all(any(_implies(given, needed) for given in _claims(narrow)) for needed in _claims(wide))


_claims = cache(claims_of)


def _implies(given: Claim, needed: Claim) -> bool:
    if given[0] != needed[0]:
        return False
    fewer, more = (given[1], needed[1]) if given[0] else (needed[1], given[1])
    choices = _choices(more)
    return all(choice in choices for choice in _choices(fewer))


def _choices(tree: Tree) -> list[Tree]:
    """The tests of which any one makes it true."""
    if either := tree.get("||"):
        return _choices(either["left"]) + _choices(either["right"])
    if (test := tree.get("in")) and "Set" in test["right"]:
        return [{"in": test | {"right": member}} for member in test["right"]["Set"]]
    if (test := tree.get("contains")) and "Set" in test["left"]:
        return [{"==": {"left": test["right"], "right": member}} for member in test["left"]["Set"]]
    return [tree]
