"""`policy test`."""

from xml.etree import ElementTree as ET

import pytest

from cedargate.owner.candidate import preset_names
from tests.scratch import put


def suite(gate, text):
    put(gate.layer() / "policies/rules_test.yaml", f"version: 1\n{text}")


@pytest.mark.parametrize("name", preset_names())
def test_each_shipped_preset_passes_its_cases_and_every_rule_decides_one(cli, name):
    assert " 0 failed" in cli("policy", "test", "--preset", name, "--require-coverage").stdout


def test_a_case_says_who_when_and_what_exists(gate, cli):
    gate.policy(
        '@id("reviewers") forbid (principal, action in Action::"change", resource) when { principal.kind == "reviewer" };'
        '@id("later") forbid (principal, action, resource in Program::"deploy") when { context.now >= 1893456000 };'
        '@id("lead") @approver("lead") forbid (principal, action, resource in Program::"ship") unless { context.approved };'
        '@id("trial") @observe forbid (principal, action, resource in Program::"nc");'
    )
    gate.config('[roles]\nlead = ["ann"]\n[profiles.ci]\n[[rewrites]]\nid = "uv"\nmatch = "pip"\nreplace = "uv pip"')
    suite(
        gate,
        """files: [vault/.env, empty/]
cases:
- {write: a.py, subagent: reviewer, expect: deny, rule: reviewers}
- {exec: deploy, time: 2029-12-31T23:59:59, expect: allow}
- {exec: deploy, time: 2030-01-01, expect: deny, rule: later}
- {exec: ship, approver: bob, expect: ask, rule: lead}
- {exec: ship, approver: ann, expect: allow}
- {exec: git push, profile: ci, expect: deny, rule: push}
- {exec: nc, expect: allow, observed: deny, rule: trial}
- {exec: pip list, expect: modify, rule: uv}
- {delete: vault, expect: deny, rule: dotenv-files}
- {delete: [empty, src], expect: allow}
- {read: ../.ssh/config, cwd: ., expect: deny}
""",
    )
    (found,) = cli.json("policy", "test")
    assert len(found["results"]) == 12
    covered = {rule["id"] for rule in found["rules"] if rule["covered"]}
    assert {"reviewers", "later", "lead", "trial", "push"} <= covered
    assert "`format-disk` decides no case" in cli("policy", "test", "--require-coverage", expect=1).stdout


def test_a_wrong_verdict_or_rule_fails_with_its_line_and_shows_in_junit(gate, cli):
    suite(
        gate,
        'cases:\n- {read: .env, expect: allow}\n- {read: .env, expect: deny, rule: push}\n- {read: "<\\e&", expect: allow}',
    )
    output = cli("policy", "test", expect=1).stdout
    assert "rules_test.yaml:3: fail: read .env\n  expected allow, got deny by dotenv-files" in output
    assert "expected deny by push, got deny by dotenv-files" in output
    root = ET.fromstring(cli("policy", "test", "--junit", expect=1).stdout)
    assert (root.get("tests"), root.get("failures"), len(root.findall(".//failure"))) == ("3", "2", 2)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("cases:", "no case ran"),
        ("cases:\n- {expect: deny}", "a case needs one of"),
        ("cases:\n- {raed: a, expect: deny}", "rules_test.yaml:3: error"),
        ("cases:\n- {read: a, profile: nope, expect: deny}", "no profile `nope`"),
        ("files: [../../escaped]\ncases:\n- {read: a, expect: allow}", "must lie in the workspace"),
        ("links: {up: ../.., up/escaped: a}\ncases:\n- {read: a, expect: allow}", "must lie in the workspace"),
    ],
)
def test_a_suite_that_shows_nothing_does_not_pass(gate, cli, text, cause):
    suite(gate, text)
    assert cause in cli("policy", "test", expect=1).stdout
