import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from authz.directing import command
from authz.errors import InputError, ServiceError
from authz.service import steps
from authz.service.confiner import Confiner
from authz.service.judge import Case, Sitting
from authz.v1 import authz_pb2 as pb
from authz.work import commands, scopes
from tests.work.office import unconfined


def grant(office, *write, **more):
    return office("lease.grant", **{"write": write, "seconds": 3600} | more)


def test_nothing_changes_without_a_lease_and_only_its_files_with_one(office):
    agent = office.agent()
    assert agent.stopped_by(write="src/auth/token.py") == {"needs-lease"}
    assert agent.verdict(read="src/app.py") == agent.verdict(write="/tmp/notes") == "allow"
    grant(office, "src/auth/**", "**/*.md")
    assert not agent.stopped_by(exec="echo x > src/auth/new.py && rm -r src/auth && touch docs/a.md")
    for operation in ({"write": "src/app.py"}, {"delete": "src"}, {"exec": "mv src/auth/token.py src/t.py"}):
        assert agent.stopped_by(**operation) >= {"needs-lease"}
    assert agent.stopped_by(write="src/auth/.env") == {"dotenv-files"}
    assert agent.verdict(write="~/elsewhere/a.md") == "ask"


def test_a_link_in_a_leased_directory_leads_nowhere_else(office):
    grant(office, "src/auth/**")
    (office.workspace / "src/auth/link.py").symlink_to("../app.py")
    assert office.agent().stopped_by(write="src/auth/link.py") == {"needs-lease"}


def test_expiry_and_revocation_bite_on_the_next_call_and_a_clock_set_back_revives_nothing(office):
    agent, first = office.agent(), grant(office, "src/**", seconds=60)
    assert agent.verdict(write="src/a.py") == "allow"
    office.wait(60)
    assert agent.verdict(write="src/a.py") == "deny"
    second = grant(office, "src/**", to="test")
    office("lease.revoke", lease=second["id"])
    office.wait(-60)
    assert agent.verdict(write="src/a.py") == "deny"
    assert [(one["id"], one["ended"]) for one in office("lease.list", everything=True)] == [
        (first["id"], "expired"),
        (second["id"], "revoked"),
    ]


def test_a_lease_is_one_holders_and_overlapping_ones_exclude_each_other(office):
    grant(office, "src/auth/**", to="claude")
    grant(office, "docs/**", to="session:s2")
    assert office.agent(host="claude").verdict(write="src/auth/a.py") == "allow"
    assert office.agent(host="codex").stopped_by(write="src/auth/a.py") == {"needs-lease", "locked"}
    assert [office.agent(id=name).verdict(write="docs/a.md") for name in ("s1", "s2")] == ["deny", "allow"]
    for glob in ("src/**", "*.py", "src/{auth,x}/a.py", "(?i)SRC/AUTH"):
        with pytest.raises(ServiceError, match="overlaps another's: claude holds"):
            grant(office, glob, to="codex")
    grant(office, "src/authors/**", to="codex")
    assert office.kinds().count("lease-grant-denied") == 4


def test_uses_are_spent_once_for_a_call_and_its_repeat_is_free(office):
    grant(office, "src/**", uses=2)
    agent = office.agent()
    calls = [("a", "src/a"), ("a", "src/a"), ("b", "src/b"), ("b", "src/b"), ("b", "src/c"), ("c", "src/b")]
    assert [agent.verdict({"id": name}, write=path) for name, path in calls] == ["allow"] * 4 + ["deny"] * 2
    office.wait(61)
    assert agent.verdict({"id": "b"}, write="src/b") == "deny"
    assert office("lease.list")[0]["used"] == 2


def test_a_batch_cannot_overspend_and_a_dry_run_or_a_denial_spends_nothing(office):
    grant(office, "src/**", uses=2)
    assert office.verdict(write="src/a") == "allow"
    assert office.agent(confines=True).verdict(exec="git status && git diff && cedargate lease list") == "allow"
    assert office.agent().verdict(exec="touch src/a docs/b") == "deny"
    decisions = office.service.check([office.call(write=f"src/{n}") for n in range(4)])
    assert [one.verdict for one in decisions] == [pb.VERDICT_ALLOW] * 2 + [pb.VERDICT_DENY] * 2


def test_a_call_that_was_heard_before_a_revocation_is_denied_after_it(office):
    lease = grant(office, "src/**")
    heard = office.service.hear(Case(office.call(write="src/a")), Sitting())
    office("lease.revoke", lease=lease["id"])
    assert office.service.decide([heard])[0].verdict == pb.VERDICT_DENY


def test_a_call_that_was_heard_during_a_pause_is_not_let_through_half_judged(office):
    grant(office, "src/**")
    office("budget.report", kind="tokens", amount=2000)
    heard = office.service.hear(Case(office.call(delete="src")), Sitting())
    office("budget.add", kind="tokens", amount=2000, to="*")
    assert office.service.decide([heard])[0].verdict == pb.VERDICT_DENY
    assert office.agent().stopped_by(delete="src") == {"dotenv-files"}


def test_deleting_and_committing_are_grants_of_their_own(office):
    agent = office.agent()
    grant(office, "**", delete=False)
    assert agent.verdict(write="src/app.py") == "allow"
    assert agent.stopped_by(delete="src/app.py") == {"needs-lease"}
    assert agent.stopped_by(exec="git commit -am x") == {"no-commits"}
    grant(office, commit=True)
    assert agent.verdict(exec="git commit -am x") == "allow"


def test_full_access_is_a_humans_expiring_grant_and_lifts_no_forbid(office):
    reviewer = office.launch("reviewer")
    with pytest.raises(ServiceError, match="builtin-human-actions"):
        reviewer("lease.grant", to=reviewer.id, full_access=True, seconds=60)
    with pytest.raises(ServiceError, match="lease-length"):
        grant(office, to=reviewer.id, full_access=True, seconds=86400)
    grant(office, to=reviewer.id, full_access=True, seconds=60)
    assert not reviewer.stopped_by(exec="touch src/a && git commit -am x")
    assert reviewer.stopped_by(read=".env") == {"dotenv-files"}
    office.wait(60)
    assert reviewer.verdict(write="src/a") == "deny"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"write": ["~/x"]}, "not relative to the workspace"),
        ({"write": ["../x"]}, "glob `../x` is invalid"),
        ({"write": ["a/**,b/**"]}, "each glob by itself"),
        ({"write": []}, "say what it grants"),
        ({"write": ["a"], "to": "w-00000000"}, "there is no worker"),
        ({"write": ["a"], "to": "a b"}, "is not a worker"),
        ({"write": ["a"], "seconds": 0}, "`seconds`"),
        ({"write": ["a"], "colour": 1}, "colour"),
        ({"full_access": True}, "one holder"),
    ],
)
def test_a_bad_grant_names_its_cause(office, arguments, cause):
    with pytest.raises(InputError, match=cause):
        grant(office, **arguments)
    assert office("lease.list", everything=True) == []


def test_a_repeated_command_changes_nothing_even_after_a_restart(office):
    sent = command("lease.grant", write=["src/**"], seconds=60)
    first = office.send(sent)
    office.restart()
    assert office.send(sent) == first
    assert len(office("lease.list")) == 1


def test_without_the_preset_nothing_is_in_the_way_and_a_lease_is_refused(gate):
    assert gate.check(write="src/a", session={"task": "any label"}).verdict == pb.VERDICT_ALLOW
    assert "work" not in gate.records()[0]
    with pytest.raises(ServiceError, match="init --preset supervised"):
        commands.of_human(gate.service, str(gate.workspace), command("lease.grant", write=["a"], seconds=1), unconfined)


def test_an_agent_runs_its_commands_only_in_the_sandbox_and_a_humans_nowhere(office):
    confined = {"confines": True}
    assert office.verdict(exec="cedargate task report t-1 --pass a=b", session=confined) == "allow"
    assert office.verdict(exec="cedargate task report t-1 --pass a=b") == "deny"
    for words in ("lease grant --for 1h", "lock break k-1", "budget add calls 1", "task approve t-1", "worker list"):
        assert office.verdict(exec=f"cedargate {words}", session=confined) == "deny"


def test_replay_knows_the_leases_as_they_were(office, monkeypatch):
    from tests.direct import command_line

    worker = office.launch("developer", write=["src/**"])
    assert [worker.verdict(write=path) for path in ("src/a", "docs/a")] == ["allow", "deny"]
    office("worker.end", worker=worker.id, status=0)
    office.policy('forbid (principal in Role::"developer", action, resource) when { context.work.state == "running" };')
    flips = command_line(office, monkeypatch).json("policy", "replay", office.layer())
    assert [(flip["before"], flip["after"]) for flip in flips] == [("allow", "deny")]


_NAMES = st.sampled_from(["a", "b", "ab", "a.py", "*", "?", "a*", "*.py", "[ab]", "**"])
_GLOBS = st.builds(
    "{}{}".format, st.sampled_from(["", "/", "(?i)"]), st.lists(_NAMES, min_size=1, max_size=3).map("/".join)
)
_PATHS = st.lists(st.sampled_from(["a", "b", "A", "ab", "a.py", "b.py"]), min_size=1, max_size=4).map("/".join)


@settings(max_examples=600)
@given(_GLOBS, _GLOBS, st.lists(_PATHS, min_size=20, max_size=20))
def test_scopes_that_share_a_file_overlap(one, other, paths):
    if any(scopes.covers([one], path) and scopes.covers([other], path) for path in paths):
        assert scopes.overlap([one], [other])


@pytest.mark.parametrize(
    ("one", "other"), [("src/a/**", "src/b/**"), ("src/*.py", "src/*.md"), ("/a", "/ab"), ("a/x*", "a/y*")]
)
def test_scopes_that_cannot_share_a_file_do_not_overlap(one, other):
    assert not scopes.overlap([one], [other])


def test_a_step_of_a_command_spends_no_further_use(office):
    grant(office, "src/**", uses=1)
    ticket = office.agent(confines=True).check(exec="python3 fetch.py").ticket
    program = pb.CheckStepRequest.Program(name="gh", arguments=["issue", "list"])
    step = pb.CheckStepRequest(ticket=ticket, cwd=str(office.workspace), program=program)
    confined = Confiner(office.service).confine(pb.ConfineRequest(ticket=ticket))
    step.ticket = confined.ticket
    assert steps.check(office.service, step).decision.verdict == pb.VERDICT_ALLOW
    assert office("lease.list")[0]["used"] == 1
