"""What taking the shipped preset would change in an owner's copy, rule by rule."""

import difflib
from collections.abc import Iterator

from authz.errors import InputError
from authz.loading import shipped
from authz.policy.layout import CONFIG, CONTRACT, PROFILES
from authz.policy.rules import Rule, parse_rules, tokens
from cedargate.owner.candidate import Candidate, preset_text


def differences(candidate: Candidate, name: str) -> Iterator[dict[str, str]]:
    """Rules are paired by id, wherever the owner moved them. Layout and comments do not count."""
    schema, layer = shipped("schema.cedarschema"), candidate.own
    if layer is candidate.layers[0] or not layer.texts:
        raise InputError("there is no policy here to compare: go to a project where `cedargate init` has run")
    files = [
        (file, text) for file, text in layer.texts if file not in {CONFIG, CONTRACT} and not file.startswith(PROFILES)
    ]
    mine = {rule.id: rule for file, text in files for rule in parse_rules(text, f"{layer.directory}/{file}", schema)}
    for new in parse_rules(preset_text(name), name, schema):
        old = mine.pop(new.id, None)
        if old is None or tokens(old.text) != tokens(new.text):
            yield _difference("changed" if old else "added", new.id, old, new)
    for old in mine.values():
        if old.path == candidate.path(name):
            yield _difference("removed", old.id, old, None)


def _difference(change: str, rule_id: str, old: Rule | None, new: Rule | None) -> dict[str, str]:
    before, after = (rule.text.splitlines() if rule else [] for rule in (old, new))
    lines = list(difflib.unified_diff(before, after, lineterm="", n=len(before)))[3:]
    return {
        "id": rule_id,
        "change": change,
        "source": f"{old.path}:{old.line}" if old else "",
        "diff": "\n".join(lines),
    }
