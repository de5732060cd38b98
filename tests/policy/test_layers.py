"""Layers, observe mode, rewrites and the file contract."""

import shutil

import pytest

from authz.v1 import authz_pb2 as pb
from tests.scratch import PERMIT_ALL, put

FROZEN = '@id("frozen") @reason("Not now.") forbid (principal, action in Action::"change", resource in Glob::"src/**");'
REWRITE = '[[rewrites]]\nid = "use-uv"\nmatch = "pip install"\nreplace = "uv pip install"\n'


def contract(gate, text):
    put(gate.layer() / "file-contract.yaml", "version: 1\n" + text)


@pytest.mark.parametrize("layer", ["system", "user", "project"])
def test_a_forbid_in_any_layer_beats_the_permits_of_the_others(gate, layer):
    for other in ("system", "user"):
        gate.policy(PERMIT_ALL, "open.cedar", other)
    gate.policy(FROZEN, layer=layer)
    decision = gate.check(write="src/app.py")
    assert decision.verdict == pb.VERDICT_DENY
    assert [(rule.id, rule.reason, rule.layer) for rule in decision.rules] == [("frozen", "Not now.", layer)]
    assert gate.verdict(write="docs/guide.md") == "allow"


def test_a_layer_with_permits_allows_only_what_they_name(gate):
    gate.policy('permit (principal, action == Action::"read", resource);', layer="system")
    assert gate.verdict(read="src/app.py") == "allow"
    assert "No rule of the system policy permits" in gate.check(write="src/app.py").message


def test_no_approval_lifts_a_plain_forbid(gate):
    gate.policy('forbid (principal, action, resource in Glob::".github/**");')
    assert gate.verdict(write=".github/workflows/ci.yml") == "deny"


def test_observe_mode_records_and_stops_only_what_is_built_in(gate):
    gate.config('mode = "observe"')
    decision = gate.check(read=".env")
    assert (decision.verdict, decision.observed, decision.message) == (pb.VERDICT_ALLOW, pb.VERDICT_DENY, "")
    (record,) = gate.records(observed=True)
    assert (record["observed"], record["observed_rules"][0]["id"]) == ("deny", "dotenv-files")
    assert gate.verdict(write=".cedargate/config.toml") == "deny"


def test_one_rule_can_observe(gate):
    gate.policy("@observe " + FROZEN)
    assert gate.check(write="src/app.py").observed == pb.VERDICT_DENY
    assert (gate.verdict(write="src/app.py"), gate.verdict(read=".env")) == ("allow", "deny")


def test_a_project_cannot_put_a_higher_layer_into_observe_mode(gate):
    gate.policy(FROZEN, layer="user")
    gate.config('mode = "observe"')
    assert (gate.verdict(write="src/app.py"), gate.verdict(read=".env")) == ("deny", "allow")
    gate.config('mode = "enforce"', "user")
    assert gate.verdict(read=".env") == "deny"


def test_a_cloned_project_widens_nothing_until_it_is_accepted(gate):
    gate.config('mode = "observe"\nroots = ["~/elsewhere"]\n' + REWRITE)
    gate.service.projects.accept(str(gate.workspace), withdraw=True)
    assert gate.verdict(read=".env") == "deny"
    assert gate.verdict(write="~/elsewhere/new") == "ask"
    assert gate.verdict(exec="pip install x") == "allow"
    gate.config('roots = ["~/elsewhere"]\n' + REWRITE)
    gate.service.projects.accept(str(gate.workspace))
    assert gate.verdict(write="~/elsewhere/new") == "allow"
    assert gate.verdict(exec="pip install x") == "modify"


def test_roots_do_not_widen_a_higher_layer(gate):
    gate.policy('forbid (principal, action in Action::"change", resource in Zone::"outside");', layer="system")
    gate.config('roots = ["~"]')
    assert gate.verdict(write="~/.bashrc") == "deny"


def test_a_repository_inside_the_project_does_not_bring_its_own_policy(gate):
    put(gate.workspace / "vendor/x/.cedargate/policies/open.cedar", PERMIT_ALL)
    assert gate.verdict(read="../../.env", session={"workspace": str(gate.workspace / "vendor/x")}) == "deny"


def test_a_rewrite_is_judged_and_a_denied_call_is_not_rewritten(gate):
    gate.config(REWRITE + '[[rewrites]]\nid = "bad"\nmatch = "ls"\nreplace = "cat .env"\n')
    decision = gate.check(exec="cd src && pip install 'a b' # pip install")
    assert decision.verdict == pb.VERDICT_MODIFY
    assert decision.rewritten[0].exec == "cd src && uv pip install 'a b' # pip install"
    for command in ("pip install x; cat .env", "ls"):
        decision = gate.check(exec=command)
        assert (decision.verdict, list(decision.rewritten)) == (pb.VERDICT_DENY, [])


def test_the_strictest_contract_rule_wins_and_only_except_carves_out(gate):
    contract(
        gate,
        """
defaults: {write: ask}
rules:
  - {glob: "tests/**", write: allow, read: allow}
  - {glob: "tests/golden/**", write: deny, except: ["tests/golden/new/**"], reason: "Zoë's <golden> files"}
  - {glob: "scripts/**", execute: deny}
""",
    )
    assert gate.verdict(write="src/app.py") == "ask"
    assert gate.verdict(write="tests/test_app.py") == "allow"
    assert "Zoë's <golden> files" in gate.check(delete="tests/golden/a").message
    assert gate.verdict(write="tests/golden/new/a") == "allow"
    assert gate.verdict(read="tests/.env") == "deny"
    assert gate.verdict(exec="sh scripts/build.sh") == "deny"


def test_loading_points_to_except_when_a_looser_rule_can_never_apply(gate):
    contract(gate, 'rules:\n  - {glob: "src/**", write: deny}\n  - {glob: "src/ui/**", write: allow}\n')
    (notice,) = gate.service.capabilities(gate.call().token).notices
    assert "except" in notice
    assert "file-contract.yaml:4" in notice


def test_each_change_of_policy_is_recorded_with_its_version(gate):
    first = gate.check(read="README.md").policy_version
    gate.policy(FROZEN)
    second = gate.check(read="README.md").policy_version
    changes = [record for record in gate.records(governance=True) if record["kind"] == "policy-changed"]
    assert [(record["previous"], record["policy_version"]) for record in changes] == [(first, second), ("", first)]
    assert first != second


def test_a_hook_for_known_projects_leaves_others_alone(gate):
    other = {"workspace": str(gate.home / "elsewhere"), "known_projects_only": True}
    assert gate.check(read=".env", session=other).verdict == pb.VERDICT_ALLOW
    assert gate.records() == []
    shutil.copytree(gate.layer(), gate.home / "elsewhere/.cedargate")
    assert gate.verdict(read=".env", session=other) == "deny"


def test_observing_in_a_higher_layer_leaves_a_project_enforced(gate):
    gate.policy(FROZEN, layer="user")
    gate.config('mode = "observe"\n' + REWRITE, "user")
    assert [gate.verdict(write="src/app.py"), gate.verdict(exec="pip install x"), gate.verdict(read=".env")] == [
        "allow",
        "allow",
        "deny",
    ]
