"""Every error in a policy, not only the first, and what is valid but probably not meant."""

import difflib
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from authz.errors import PolicyError
from authz.loading import shipped
from authz.policy import globs
from authz.policy.compile import LayerFiles, Policy
from authz.policy.config import Config, Rewrite
from authz.policy.contract import Contract, Entry, compile_contract, effective_order
from authz.policy.documents import read_toml, read_yaml
from authz.policy.layout import CONFIG, CONTRACT
from authz.policy.rules import Rule, parse_rules, split_rules, tokens
from cedargate.owner.candidate import Candidate, preset_names, preset_text
from cedargate.owner.idle import idle

_KEYWORDS = ("permit", "forbid", "when", "unless", "principal", "action", "resource", "context")
_DECLARED = {
    "unrecognized action": r"\baction ([\w ,]+?) (?:in|appliesTo|;)",
    "enumerated entity type": r'"([\w-]+)"',
    "unrecognized entity type": r"\bentity (\w+)",
    "attribute": r"(\w+) (?:\? )?:",
}
_ADVICE = {
    "on entity type": "narrow the rule to the actions whose resource has it, or test `resource is TYPE` first",
    "not valid TOML": "check the quotes and brackets on this line",
    "not valid YAML": "check the indentation and quotes on this line",
    "is missing": "add it",
    "unknown key": "remove it",
    "unexpected token": "check the punctuation just before it; each rule ends with `;`",
    "invalid token": "check the quotes on this line",
}


@dataclass(frozen=True)
class Problem:
    level: Literal["error", "warning"]
    path: str
    line: int
    message: str
    suggestion: str = ""


@dataclass
class Findings:
    problems: list[Problem] = field(default_factory=list)
    contracts: list[dict[str, Any]] = field(default_factory=list)
    policy_version: str = ""


def validate(candidate: Candidate) -> Findings:
    errors = [error for layer in candidate.layers[1:] for error in _errors(layer)]
    try:
        policies = [] if errors else [candidate.compiled(profile) for profile in ("", *candidate.profiles)]
    except PolicyError as error:
        errors.append(error)
    if errors:
        return Findings(list(map(problem, errors)))
    rules = {rule: layer for policy in policies for layer, rule in policy.rules if layer != "builtin"}
    enforced = [rule for layer in policies[0].engine.layers if not layer.observing for rule in layer.rules]
    warnings = [
        *(_warning(rule, f"`{rule.id}` can never fire: {cause}") for rule, cause in idle(list(rules), enforced)),
        *_duplicates(rules),
        *_unmatched(rules, candidate),
        *_notices(policies[0]),
    ]
    warnings = sorted(set(warnings), key=lambda found: (found.path, found.line, found.message))
    return Findings(warnings, list(_contracts(candidate)), policies[0].version)


def problem(error: PolicyError) -> Problem:
    """The cause, and what to do about it. Many causes already end in that."""
    quoted = re.search(r"`(?:[^`]*\W)?([\w-]{2,})\W?`", error.cause)
    suggestion = _nearest(quoted[1], _vocabulary(error)) if quoted and not error.cause.startswith("glob") else ""
    suggestion = suggestion or next((advice for sign, advice in _ADVICE.items() if sign in error.cause), "")
    if not suggestion and (parts := re.fullmatch(r"(.*)[:;] (.+)", error.cause, re.DOTALL)):
        return Problem("error", error.path, error.line, parts[1], parts[2])
    return Problem("error", error.path, error.line, error.cause, suggestion or "compare it with the docs' examples")


def _vocabulary(error: PolicyError) -> list[str]:
    """The words that could stand where the fault is."""
    if error.path.endswith((CONFIG, CONTRACT)):
        models = (Config, Rewrite, Contract, Entry)
        return [info.alias or name for model in models for name, info in model.model_fields.items()]
    for sign, pattern in _DECLARED.items():
        if sign in error.cause:
            declarations = re.findall(pattern, " ".join(tokens(shipped("schema.cedarschema"))))
            return re.findall(r"[\w-]+", " ".join(declarations))
    return list(_KEYWORDS)


def _nearest(word: str, known: Iterable[str]) -> str:
    close = difflib.get_close_matches(word, set(known), n=1)
    return f"did you mean `{close[0]}`?" if close and close[0] != word else ""


def _errors(layer: LayerFiles) -> Iterator[PolicyError]:
    schema = shipped("schema.cedarschema")
    for name, text in layer.texts:
        path = f"{layer.directory}/{name}"
        try:
            if name == CONFIG:
                read_toml(Config, text, path)
            elif name == CONTRACT:
                compile_contract(text, path, schema)
            else:
                parse_rules(text, path, schema)
        except PolicyError as error:
            yield from ([] if name in {CONFIG, CONTRACT} else _each_rules_error(text, path, schema)) or [error]


def _each_rules_error(text: str, path: str, schema: str) -> list[PolicyError]:
    errors = []
    try:
        for line, source in split_rules(text, path):
            try:
                parse_rules("\n" * (line - 1) + source, path, schema)
            except PolicyError as error:
                errors.append(error)
    except PolicyError as error:
        errors.append(error)
    return errors


def _warning(rule: Rule, message: str, suggestion: str = "mend it or remove it") -> Problem:
    return Problem("warning", rule.path, rule.line, message, suggestion)


def _duplicates(rules: dict[Rule, str]) -> Iterator[Problem]:
    first: dict[tuple[str, str], Rule] = {}
    for rule, layer in rules.items():
        if (earlier := first.setdefault((layer, rule.id), rule)) is not rule:
            message = f"the id `{rule.id}` is also that of the rule at {earlier.path}:{earlier.line}"
            yield _warning(rule, message, "rename one: the log, tests and approvals know a rule by its id")


def _unmatched(rules: Iterable[Rule], candidate: Candidate) -> Iterator[Problem]:
    """The presets guard files that most projects lack, and a glob that reaches outside may match there."""
    schema = shipped("schema.cedarschema")
    stock = {
        uid for name in preset_names() for rule in parse_rules(preset_text(name), name, schema) for uid in rule.names
    }
    named = [(rule, name) for rule in rules for kind, name in rule.names - stock if kind == "Glob"]
    waiting = {glob for _, glob in named if all(p.base is globs.Base.WORKSPACE for p in globs.parse(glob))}
    matcher, folders_seen = globs.GlobSet(p for glob in waiting for p in globs.parse(glob)), []
    for directory, folders, files in os.walk(candidate.project):
        if not waiting:
            break
        for name in (*folders, *files):
            path = f"{directory}/{name}"
            waiting -= matcher.match(path, [candidate.project], candidate.home, directory=name in folders)
        if directory.count("/") - candidate.project.count("/") <= 3:
            folders_seen.append(os.path.relpath(directory, candidate.project))
    for rule, glob in named:
        if glob in waiting:
            stem = glob.removesuffix("/**").strip("/")
            suggestion = _nearest(stem, folders_seen) or "check its spelling, unless it is for files yet to come"
            yield _warning(rule, f"`{glob}` matches nothing in the workspace", suggestion)


def _notices(policy: Policy) -> Iterator[Problem]:
    for notice in policy.settings.notices:
        place, _, message = notice.partition(": ")
        path, _, line = place.rpartition(":") if re.search(r":\d+$", place) else (place, "", "0")
        yield replace(problem(PolicyError(message, path, int(line))), level="warning")


def _contracts(candidate: Candidate) -> Iterator[dict[str, Any]]:
    for layer in candidate.layers:
        contract, _ = read_yaml(Contract, dict(layer.texts).get(CONTRACT, ""), CONTRACT)
        for kind, level, entry in effective_order(contract) if contract else ():
            glob, exceptions = (entry.glob, entry.exceptions) if entry else (None, [])
            yield {"layer": layer.name, "access": kind, "level": level, "glob": glob, "except": exceptions}
