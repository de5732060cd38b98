"""Why a call was decided as it was, and the smallest change to the policy that would allow it."""

import json
from collections.abc import Iterator

from authz.loading import shipped
from authz.policy import phrases
from authz.policy.compile import Policy
from authz.policy.engine import Cause, Engine, Layer
from authz.policy.layout import CONTRACT
from authz.policy.query import Agent, Context, Query
from authz.policy.rules import Rule
from authz.service import recall
from authz.service.wording import approving
from authz.store.chain import Body
from authz.text import one_line
from authz.verdict import Verdict

MAX_EXPLAINED = 20


def explain(record: Body, policy: Policy | None, home: str) -> Body:
    """`policy` is the one that decided. docs/policy-tools.md describes the result."""
    if policy is None or record.get("failure"):
        return {"decision": record, "rules": [], "remedies": []}
    agent, context, queries = recall.recall(record, policy)
    stopped = [pair for pair in zip(record["accesses"], queries, strict=True) if pair[0]["verdict"] != Verdict.ALLOW]
    obstacles = [
        (cause, access)
        for access, query in stopped[:MAX_EXPLAINED]
        for cause in _obstacles(policy, agent, query, context)
    ]
    remedies = [_remedy(cause, access, record, home) for cause, access in obstacles]
    if fixed := [remedy for remedy in remedies if remedy["kind"] == "none"]:
        remedies = fixed
    if record["verdict"] == Verdict.ASK:
        command = approving(record.get("approval", ""), policy, (cause for cause, _ in obstacles))
        how = f"with `{command}`" if "approval" in record else "when asked"
        remedies.insert(
            0, {"kind": "approve", "rule": "", "source": "", "advice": f"No change is needed if a human agrees {how}."}
        )
    distinct = list({str(remedy): remedy for remedy in remedies}.values())
    return {"decision": record, "rules": deciding_rules(record, policy), "remedies": distinct}


def deciding_rules(record: Body, policy: Policy | None) -> list[Body]:
    """The record's rules, as they read in `policy`."""
    named = [rule for key in ("rules", "observed_rules") for rule in record.get(key, ()) if "source" in rule]
    wanted = {(rule["layer"], rule["id"], rule["source"].rpartition(":")[2]) for rule in named}
    return [
        {"id": rule.id, "layer": layer, "source": _source(rule), "reason": rule.reason, "text": _text(rule, policy)}
        for layer, rule in (policy.rules if policy else ())
        if policy and (layer, one_line(rule.id), str(rule.line)) in wanted
    ]


def _source(rule: Rule) -> str:
    return f"{rule.path}:{rule.line}"


def _text(rule: Rule, policy: Policy) -> str:
    """As its owner wrote it. A contract's entry runs to the next line that is indented no deeper."""
    if not rule.path.endswith(CONTRACT):
        return rule.text
    texts = {f"{layer.directory}/{name}": text for layer in policy.files for name, text in layer.texts}
    first, *rest = texts[rule.path].split("\n")[rule.line - 1 :]
    depth = len(first) - len(first.lstrip())
    end = next((n for n, line in enumerate(rest) if line[: depth + 1].strip()), len(rest))
    return "\n".join([first, *rest[:end]]).rstrip()


def _obstacles(policy: Policy, agent: Agent, query: Query, context: Context) -> Iterator[Cause]:
    """All that is in the way. One rule can hide another, so each one found is set aside and Cedar is asked again."""
    for layer in (layer for layer in policy.engine.layers if not layer.observing):
        rules = list(layer.rules)
        while True:
            engine = Engine([Layer(layer.name, rules)], shipped("schema.cedarschema"))
            verdict, causes = engine.answer(agent, query, context).enforced
            if verdict is Verdict.ALLOW:
                break
            forbids = [cause for cause in causes if cause.rule and not cause.rule.permits]
            # A path that is excepted from a contract's entry falls to the contract's default.
            defaults = {
                cause.id.split(":")[1] for cause in forbids if cause.rule and cause.rule.path.endswith(CONTRACT)
            }
            exposed = {f"contract:{kind}:default" for kind in defaults} - {cause.id for cause in forbids}
            forbids += [Cause(layer.name, rule) for rule in rules if rule.id in exposed]
            if not forbids:
                yield Cause(layer.name, None)
                # From here on only the forbids count.
                forbids = [Cause(layer.name, rule) for rule in rules if rule.permits]
            else:
                yield from forbids
            rules = [rule for rule in rules if all(rule is not cause.rule for cause in forbids)]


def _remedy(cause: Cause, access: Body, record: Body, home: str) -> Body:
    about = {"rule": cause.id, "source": _source(cause.rule) if cause.rule else ""}
    test = recall.resource_test(access, record, home)
    if cause.layer == "builtin":
        return about | {"kind": "none", "advice": f"`{cause.id}` is built in: no policy lifts it."}
    if cause.failure or test is None:
        unnamed = f"`{access['target']}` is not fully known, so no rule can name it alone."
        return about | {"kind": "none", "advice": cause.failure or unnamed}
    if cause.rule and cause.rule.path.endswith(CONTRACT):
        glob = recall.exact_glob(access.get("script") or access["target"], record, home)
        return about | _contract_edit(cause.id, json.dumps(glob))
    action = f"action == {phrases.entity('Action', access['action'])}"
    if cause.rule:
        advice = f"Add this to the end of the rule {cause.id}, before its semicolon."
        return about | {"kind": "unless", "advice": advice, "text": f"unless {{ {action} && {test} }}"}
    permit = phrases.rule("permit", {}, f"{action}, resource", f"when {{ {test} }}").strip()
    return about | {"kind": "permit", "advice": f"Add a permit to the {cause.layer} policy.", "text": permit}


def _contract_edit(rule_id: str, glob: str) -> Body:
    _, access, entry = rule_id.split(":", 2)
    if entry == "default":
        text = f"- {{glob: {glob}, {access}: allow}}"
        return {"kind": "entry", "advice": "Add this to the file contract's `rules`.", "text": text}
    return {"kind": "except", "advice": "Add this to the entry's `except` list.", "text": glob}
