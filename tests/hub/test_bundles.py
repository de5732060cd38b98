"""The hub's policy layer, from an owner's directory to a machine's next call."""

import json
import os

import pytest
from sqlalchemy import delete, insert

from authz.clock import now_us
from authz.hub.bundles import Bundle
from authz.hub.membership import beside
from authz.hub.uplink import Uplink
from authz.store.chain import Key
from authz.store.hub_tables import bundles, hub_settings
from authz.switch import switch_path, switched
from cedargate.setup import Setup
from hooks.installs import installed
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
    bundle = Bundle(
        version=3, group="", origin="", issued_us=now_us(), files={"policies/a.cedar": "forbid" * (fault == "invalid")}
    )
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


@pytest.mark.parametrize("damage", ["removed", "edited", "emptied"])
def test_without_its_sound_copy_of_the_bundle_a_machine_denies_until_it_has_another(team, damage):
    team.publish(NO_DOCS)
    gate = team.machine("laptop")
    path = gate.root / beside(gate.places, "machine", "standing.json")
    emptied = json.dumps(json.loads(path.read_text()) | {"text": "", "signature": ""})
    put(path, emptied if damage == "emptied" else path.read_text().replace("docs/", "dogs/"))
    if damage == "removed":
        path.unlink()
    assert gate.verdict(read="README.md") == "deny"
    gate.flush()
    assert (gate.verdict(read="README.md"), gate.verdict(write="docs/guide.md")) == ("allow", "deny")


def test_publishing_names_the_commit_and_refuses_what_is_invalid_or_empty(team, gate):
    gate.sh("git add -A && git commit -qm policy")
    commit = gate.sh("git rev-parse HEAD").strip()
    assert team.json("publish", gate.workspace, "--yes")[0]["origin"].endswith(commit)
    ignored = put(gate.workspace / "build/policies/team.cedar", NO_DOCS).parents[1]
    assert team.json("publish", ignored, "--yes")[0]["origin"].endswith(f"{commit}, edited")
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


def test_a_user_wide_install_is_surveyed_and_a_machine_without_hooks_is_flagged(team, monkeypatch):
    gate = team.machine("laptop")
    monkeypatch.setattr(os, "environ", gate.env)
    uplink, setup = Uplink(gate.service, lambda _: [], lambda: installed(gate.places.state)), Setup(gate.places, None)
    uplink.flush()
    assert team.member("laptop")["flags"] == ["ungoverned"]
    gate.service.projects.accept(str(gate.workspace), withdraw=True)
    setup.install(["claude"], observe=True, sandbox=False).apply()
    uplink.flush()
    member = team.member("laptop")
    assert (member["flags"], member["observing"]) == (["observing", "unsandboxed"], ["every project"])
    setup.uninstall([]).apply()
    uplink.flush()
    assert team.member("laptop")["flags"] == ["ungoverned"]


def test_after_a_restore_the_next_bundle_is_taken_though_its_number_is_lower(team):
    gate = team.machine("laptop")
    for _ in range(3):
        team.publish("// nothing")
    gate.flush()
    with team.hub.database.write() as connection:
        connection.execute(delete(bundles).where(bundles.c.version > 1))
        connection.execute(delete(hub_settings).where(hub_settings.c.name == "issued"))
    gate.flush()
    assert "publish again" in team.member("laptop")["problem"]
    assert team.publish(NO_DOCS) == 2
    gate.flush()
    assert (gate.verdict(write="docs/guide.md"), team.member("laptop")["flags"]) == ("deny", [])


@pytest.mark.parametrize("earlier", [0, 1])
def test_a_machine_that_leaves_the_canaries_goes_back_and_the_others_stay(team, earlier):
    pair = [team.machine(name, "--group", "canary") for name in ("first", "second")]

    def verdicts():
        for gate in pair:
            gate.flush()
        assert [member["flags"] for member in team.json("members")[:2]] == [[], []]
        return [gate.verdict(write="docs/guide.md") for gate in pair]

    if earlier:
        team.publish("// nothing")
    team.publish(NO_DOCS, "--group", "canary")
    assert verdicts() == ["deny", "deny"]
    team.cli("group", "first")
    assert (verdicts(), team.member("first")["bundle"]) == (["allow", "deny"], earlier)
    team.cli("group", "first", "canary")
    assert verdicts() == ["deny", "deny"]
    team.publish("// nothing")
    assert verdicts() == ["allow", "allow"]
