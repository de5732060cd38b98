"""The hub's policy layer, from an owner's directory to a machine's next call."""

import os

import pytest
from sqlalchemy import delete, insert

from authz.hub.bundles import Bundle
from authz.hub.membership import beside
from authz.store.chain import Key
from authz.store.hub_tables import bundles
from authz.switch import switch_path, switched
from tests.hub.team import NO_DOCS
from tests.scratch import PERMIT_ALL, put


def test_a_canary_gets_a_bundle_first_and_no_lower_layer_lifts_it(team):
    canary, other = team.machine("first", "--group", "canary"), team.machine("second")
    assert team.publish(NO_DOCS, "--group", "canary") == 1
    assert team.member("first")["flags"] == ["outdated"]
    for gate in (canary, other):
        gate.policy(PERMIT_ALL)
        gate.flush()
    assert [gate.verdict(write="docs/guide.md") for gate in (canary, other)] == ["deny", "allow"]
    assert [(member["bundle"], member["flags"]) for member in team.json("members")[:2]] == [(1, []), (0, [])]
    assert team.publish(NO_DOCS) == 2
    other.flush()
    team.stop()
    (rule,) = team.restarted(other).check(write="docs/guide.md").rules
    assert (rule.id, rule.layer) == ("no-docs", "hub")


def test_a_new_machine_is_under_the_policy_from_its_first_call(team):
    team.publish(NO_DOCS)
    assert team.machine("runner").verdict(write="docs/guide.md") == "deny"


@pytest.mark.parametrize(
    ("fault", "problem"), [("older", "not newer"), ("forged", "not signed"), ("invalid", "a.cedar")]
)
def test_a_machine_refuses_a_bad_bundle_keeps_the_last_good_one_and_says_so(team, fault, problem):
    gate = team.machine("laptop")
    team.publish("// nothing")
    team.publish(NO_DOCS)
    gate.flush()
    bundle = Bundle(version=3, group="", origin="", files={"policies/a.cedar": "forbid" * (fault == "invalid")})
    text, signature = bundle.signed(Key("hub", b"x" * 32) if fault == "forged" else team.hub.authority.bundle_key)
    with team.hub.database.write() as connection:
        if fault == "older":
            connection.execute(delete(bundles).where(bundles.c.version == 2))
        else:
            connection.execute(insert(bundles), {"version": 3, "group": "", "text": text, "signature": signature})
    gate.flush()
    assert gate.verdict(write="docs/guide.md") == "deny"
    member = team.member("laptop")
    assert (member["bundle"], member["flags"]) == (2, ["outdated"])
    assert problem in member["problem"]


@pytest.mark.parametrize("damage", ["removed", "edited"])
def test_without_its_sound_copy_of_the_bundle_a_machine_denies_until_it_has_another(team, damage):
    team.publish(NO_DOCS)
    gate = team.machine("laptop")
    path = gate.root / beside(gate.places, "machine", "standing.json")
    path.unlink() if damage == "removed" else put(path, path.read_text().replace("docs/", "dogs/"))
    assert gate.verdict(read="README.md") == "deny"
    gate.flush()
    assert (gate.verdict(read="README.md"), gate.verdict(write="docs/guide.md")) == ("allow", "deny")


def test_publishing_names_the_commit_and_refuses_what_is_invalid_or_empty(team, gate):
    gate.sh("git add -A && git commit -qm policy")
    commit = gate.sh("git rev-parse HEAD").strip()
    assert team.json("publish", gate.workspace, "--yes")[0]["origin"].endswith(commit)
    gate.policy(b"\xef\xbb\xbf" + NO_DOCS.encode() + b"\r\n")
    assert team.json("publish", gate.workspace, "--yes")[0]["origin"].endswith(f"{commit}, edited")
    assert "group `canry`" in team.cli("publish", gate.workspace, "--yes", "--group", "canry", expect=1).said
    gate.policy("forbid (")
    assert "extra.cedar:1" in team.cli("publish", gate.workspace, "--yes", expect=1).said
    os.mkdir(team.root / "empty")
    assert "has no policies" in team.cli("publish", team.root / "empty", "--yes", expect=1).said


def test_machines_that_observe_or_have_no_sandbox_are_flagged(team):
    gate = team.machine("laptop")
    gate.config('mode = "observe"')
    put(gate.root / switch_path(gate.places.state), switched(None, str(gate.workspace), on=False))
    gate.flush()
    member = team.member("laptop")
    assert (member["flags"], member["unsandboxed"]) == (["observing", "unsandboxed"], [str(gate.workspace)])
    team.publish("// nothing", config='mode = "enforce"')
    gate.flush()
    assert team.member("laptop")["flags"] == ["unsandboxed"]
    assert gate.verdict(read=".env") == "deny"
