"""Drafts from what one agent session did. They are made of redacted records, and only of calls that went through."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

import yaml

from authz.policy import phrases
from authz.service import recall
from authz.store.chain import Body
from authz.text import one_line, shortened
from authz.verdict import Verdict

MAX_STEPS = 60
_PLAIN = re.compile(r"[\w.@/-]+( [\w.@/-]+)*", re.ASCII)
_SHELL_TOOL = "Bash"


@dataclass
class Usage:
    """What a session was let do, less whatever it was denied at any time."""

    tests: defaultdict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    """For each action, a Cedar condition for each resource."""

    tools: set[str] = field(default_factory=set)
    steps: list[str] = field(default_factory=list)
    left_out: set[str] = field(default_factory=set)
    calls: int = 0


def usage(records: Iterable[Body], home: str) -> Usage:
    """`records` come oldest first."""
    decisions, used = [record for record in records if "accesses" in record and "via" not in record], Usage()
    denied = {a["target"] for record in decisions for a in record["accesses"] if a["verdict"] == Verdict.DENY}
    for record in decisions:
        passed = record["verdict"] in {Verdict.ALLOW, Verdict.MODIFY} or (
            record["verdict"] == Verdict.ASK and "outcome" in record
        )
        if not passed or any(access["target"] in denied for access in record["accesses"]):
            continue
        used.calls += 1
        if "accesses_left_out" in record:
            used.left_out.add(f"some accesses of decision {record['id']}")
        for access in record["accesses"]:
            whole = access | {"target": access["tree"]} if "tree" in access else access
            if test := recall.resource_test(whole, record, home):
                used.tests[access["action"]].add(test)
            else:
                used.left_out.add(f"{access['action']} {access['target']}")
        used.tools.update(_tools(record))
        used.steps += [
            f"{step['kind']} {step['target'].removeprefix(record['workspace'] + '/')}".strip()
            for step in record.get("rewritten") or record["operations"]
        ]
    return used


def _tools(record: Body) -> list[str]:
    """In Claude Code's syntax. A name that could carry more than one entry is left out."""
    accesses, tool = record["accesses"], record["tool"]
    if any(operation["kind"] == "exec" for operation in record["operations"]):
        programs = [
            (name, a["attributes"]["subcommand"]) for a in accesses for kind, name in a["in"] if kind == "Program"
        ]
        prefixes = [f"{program} {subcommand}".strip() for program, subcommand in programs]
        return [f"{_SHELL_TOOL}({prefix}:*)" for prefix in prefixes if _PLAIN.fullmatch(prefix)]
    if tool == "WebFetch":
        return [f"{tool}(domain:{access['target']})" for access in accesses if _PLAIN.fullmatch(access["target"])]
    return [tool] if re.fullmatch(r"[\w.-]+", tool, re.ASCII) else []


def policy_draft(used: Usage, name: str) -> str:
    rules = []
    for action, tests in sorted(used.tests.items()):
        members = sorted(test.removeprefix("resource in ") for test in tests if test.startswith("resource in Glob::"))
        # Each `||` counts against a rule's limit of operators, so all else gets a rule of its own.
        bodies = ["resource in [\n    " + ",\n    ".join(members) + "\n  ]"] if members else sorted(tests)
        scope = f"action == {phrases.entity('Action', action)}, resource"
        for number, body in enumerate(bodies, 1):
            rule_id = f"{name}-{action}" + f"-{number}" * (len(bodies) > 1)
            condition = f"when {{\n  {body}\n}}" if members else f"when {{ {body} }}"
            rules.append(phrases.rule("permit", {"id": rule_id}, scope, condition))
    if "exec" in used.tests:
        unlogged = "// What those commands do in the sandbox is not logged, so the rest of the policy decides it.\n"
        rules.append(
            unlogged
            + phrases.rule("permit", {"id": f"{name}-sandbox"}, "action, resource", 'when { context.via != "" }')
        )
    return "\n".join([f"// Drafted from the {used.calls} calls of one agent session that went through.\n", *rules])


def skill_draft(used: Usage, name: str) -> str:
    head = {
        "name": name,
        "description": "Say here what this skill does and when to use it.",
        "allowed-tools": ", ".join(sorted(used.tools)),
    }
    steps = list(dict.fromkeys(used.steps))
    lines = [f"{number}. {_code(step)}" for number, step in enumerate(steps[:MAX_STEPS], 1)]
    lines += [f"\n{len(steps) - MAX_STEPS} more steps are left out."] * (len(steps) > MAX_STEPS)
    front = yaml.safe_dump(head, sort_keys=False, width=10_000)
    return (
        f"---\n{front}---\n\n# {name}\n\nThe steps of one agent session, to be rewritten as instructions:\n\n"
        + "\n".join(lines)
        + "\n"
    )


def _code(text: str) -> str:
    """A Markdown code span that the text cannot end. A host runs ``!`...` `` in a skill, wherever it stands."""
    return "`" + re.sub(r"`|!$", lambda found: rf"\x{ord(found[0]):x}", shortened(one_line(text), 300)) + "`"
