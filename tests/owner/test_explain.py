"""`policy explain`."""

from pathlib import Path

import pytest

from authz.policy.rules import split_rules
from tests.scratch import put


def apply(gate, remedy):
    path, _, line = remedy["source"].rpartition(":")
    if remedy["kind"] == "unless":
        text = Path(path).read_text()
        (rule,) = [source for _, source in split_rules(text, path) if f'@id("{remedy["rule"]}")' in source]
        Path(path).write_text(text.replace(rule, f"{rule[:-1]} {remedy['text']};"))
    elif remedy["kind"] == "permit":
        gate.policy(remedy["text"], name="permit.cedar", layer="user")
    else:
        lines = Path(path).read_text().split("\n")
        if remedy["kind"] == "except":
            lines.insert(int(line), f"  except: [{remedy['text']}]")
        Path(path).write_text("\n".join(lines + [remedy["text"]] * (remedy["kind"] == "entry")))


def test_a_logged_decision_is_explained_under_the_policy_of_its_time(gate, cli):
    gate.policy('\n@id("frozen")\nforbid (principal, action, resource in Glob::"src/**");')
    decision = gate.check(exec="cat src/app.py")
    gate.policy("")
    output = cli("policy", "explain", decision.id[:8]).stdout
    for part in ("deny: read src/app.py [frozen]", 'in Zone::"workspace"', "extra.cedar:2", '| @id("frozen")'):
        assert part in output
    assert 'unless { action == Action::"read" && resource in Glob::"/src/app.py" }' in output
    cli("policy", "explain", decision.id[:2], expect=2)


@pytest.mark.parametrize(
    ("action", "target", "neighbour"),
    [
        ("read", ".env", "src/.env"),
        ("write", ".github/workflows/a.key", ".github/workflows/b.yml"),
        ("read", 'we{i,r}d*[1]" .key', "weid1.key"),
        ("read", "~/.aws/config", "~/.aws/credentials"),
        ("exec", "git push origin topic", "git push origin main"),
    ],
)
def test_the_suggested_change_allows_the_call_and_not_its_neighbour(gate, cli, action, target, neighbour):
    (found,) = cli.json("policy", "explain", action, target)
    for remedy in (remedy for remedy in found["remedies"] if remedy["kind"] != "approve"):
        apply(gate, remedy)
    assert gate.verdict(**{action: target}) == "allow"
    assert gate.verdict(**{action: neighbour}) != "allow"
    assert gate.records() == []


def test_contracts_and_missing_permits_get_changes_of_their_own_kind(gate, cli):
    contract = "version: 1\ndefaults: {write: ask}\nrules:\n- glob: src/**\n  write: deny\n- {glob: a, read: ask}"
    put(gate.layer() / "file-contract.yaml", contract)
    gate.policy('permit (principal, action == Action::"read", resource);', layer="user")
    (found,) = cli.json("policy", "explain", "write", "src/app.py")
    assert "- glob: src/**\n  write: deny" in [rule["text"] for rule in found["rules"]]
    assert [remedy["kind"] for remedy in found["remedies"]] == ["permit", "except", "entry"]
    for remedy in found["remedies"]:
        apply(gate, remedy)
    assert (gate.verdict(write="src/app.py"), gate.verdict(write="src/b.py")) == ("allow", "deny")


def test_nothing_is_suggested_against_a_built_in_rule(cli):
    (found,) = cli.json("policy", "explain", "exec", "cat .env > .git/config")
    assert {remedy["kind"] for remedy in found["remedies"]} == {"none"}
