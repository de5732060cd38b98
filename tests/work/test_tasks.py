"""Tasks, in process. `test_walkthrough.py` has the real hosts and the sandbox."""

import os
from datetime import timedelta

import pytest
from sqlalchemy import func, update

from authz.errors import InputError, ServiceError
from authz.store.tables import task_events
from authz.v1 import authz_pb2 as pb
from tests.scratch import put
from tests.work.office import PROPOSAL


def shown(office, task):
    return office("task.show", task=task)


def ready(office, **changes):
    """A task in retesting with all its evidence, its worktree and its tester."""
    task, tree = office.started(**changes)
    put(tree / "src/auth/token.py", "ttl = 120\n")
    office("task.submit", task=task)
    tester = office.launch("tester", task=task)
    attest(tester, task)
    return task, tree, tester


def attest(tester, task):
    tester("task.gates", task=task)
    tester("task.report", task=task, passed={"ttl": "it printed 120"}, failed={})


def merge(office, tree):
    office.sh("git add -A && git commit -qm change", cwd=tree)
    office.sh(f"git merge -q --squash {tree.name} && git commit -qm merged")


def test_a_human_approves_the_exact_version_and_a_change_takes_the_approval_and_the_lease_away(office):
    agent = office.agent()
    first = agent("task.propose", proposal=PROPOSAL)
    task = first["id"]
    with pytest.raises(ServiceError, match="builtin-human-actions"):
        agent("task.approve", task=task, digest=first["digest"])
    with pytest.raises(ServiceError, match="who-moves-a-task"):
        office.agent(id="other")("task.propose", proposal=PROPOSAL, task=task)
    wider = agent("task.propose", proposal=PROPOSAL | {"write": ["**"]}, task=task)
    with pytest.raises(ServiceError, match="read it again"):
        office("task.approve", task=task, digest=first["digest"])
    office("task.approve", task=task, digest=wider["digest"])
    assert [lease["write"] for lease in office("lease.list")] == [["**"]]
    assert office("task.propose", proposal=PROPOSAL, task=task)["state"] == "proposed"
    assert office("lease.list") == []


def test_its_lease_is_its_scope_in_its_worktree_for_one_writer_while_it_is_implemented(office):
    task, tree = office.started()
    solo = office.agent(task=task, workspace=str(tree))
    paths = ["src/a.py", "src/config/a.py", "docs/a.md", office.workspace / "src/a.py"]
    assert [solo.verdict(write=path) for path in paths] == ["allow", "deny", "deny", "deny"]
    developer = office.launch("developer", task=task)
    assert (developer.verdict(write="src/a.py"), solo.verdict(write="src/a.py")) == ("allow", "deny")
    with pytest.raises(ServiceError, match="worker-limit"):
        office.plan("developer", task=task)
    developer("task.submit", task=task)
    assert developer.stopped_by(write="src/a.py") == {"task-not-implementing"}


def test_later_forbids_apply_at_once_and_later_permits_do_not_widen_it(office):
    rule = 'forbid (principal, action == Action::"read", resource in Glob::"{}");'
    office.policy(rule.format("docs/**"))
    task, tree = office.started()
    office.policy(rule.format("README.md"))
    office.restart()
    own, other = office.agent(task=task, workspace=str(tree)), office.agent()
    assert [own.verdict(read=path) for path in ("docs/guide.md", "README.md", "src/app.py")] == [
        "deny",
        "deny",
        "allow",
    ]
    assert other.verdict(read="docs/guide.md") == "allow"


def test_three_failures_leave_it_over_and_other_outcomes_use_no_round(office):
    task, _ = office.started()

    def attempt(outcome):
        found = office("task.attempt", task=task, outcome=outcome, reason="It broke.")
        return found["state"], found["rounds"]

    for outcome in ("environment_blocked", "needs_decision"):
        assert attempt(outcome) == ("blocked", 0)
        office.resume(task)
    assert [attempt("worker_lost"), attempt("product_failed")] == [("implementing", 0), ("implementing", 1)]
    assert attempt("acceptance_invalid") == ("proposed", 1)
    office("task.approve", task=task, digest=shown(office, task)["digest"])
    office("task.start", task=task)
    assert [attempt("product_failed"), attempt("product_failed")] == [("implementing", 2), ("leftover", 3)]
    assert "three-rounds" in shown(office, task)["reason"]
    assert office("lease.list") == []
    with pytest.raises(InputError, match="is leftover"):
        office("task.propose", proposal=PROPOSAL, task=task)


def test_a_dependency_change_holds_it_until_a_human_has_seen_those_contents(office):
    task, tree = office.started()
    developer = office.launch("developer", task=task)
    assert developer.verdict(write="package.json") == "allow"
    put(tree / "package.json", '{"dependencies": {"a": "1"}}')
    assert developer.stopped_by(write="src/a.py") == developer.stopped_by(exec="npm install") == {"paused"}
    assert developer.verdict(read="src/app.py") == "allow"
    assert developer("task.gates", task=task)[0]["passed"]
    with pytest.raises(ServiceError, match="held-task-stays"):
        developer("task.submit", task=task)
    seen = shown(office, task)["tree"]
    with pytest.raises(ServiceError, match="builtin-human-actions"):
        developer("task.resume", task=task, tree=seen)
    put(tree / "package.json", '{"dependencies": {"b": "1"}}')
    with pytest.raises(ServiceError, match="look again"):
        office("task.resume", task=task, tree=seen)
    office.resume(task)
    assert developer.verdict(write="src/a.py") == "allow"
    assert shown(office, task)["holds"] == {}
    put(tree / "package.json", '{"dependencies": {"c": "1"}}')
    assert list(shown(office, task)["holds"]) == ["hold-dependencies"]


def test_a_scripts_change_holds_it_once_the_ledger_has_seen_it(office):
    from authz.service.screening import screen

    task, tree = office.started()
    token = office.call(session=office.launch("developer", task=task).session).token
    paths = [os.fsencode(f"{tree}/src/db/schema.rb")]
    assert not screen(
        office.service, pb.ScreenPathsRequest(token=token, action="write", paths=paths, after_decision="d")
    ).refused
    assert list(office("task.board")[0]["holds"]) == ["hold-schemas"]


def test_very_many_files_hold_it_and_so_does_the_script_of_its_gate(office):
    task, _ = office.started(write=["**"], files=100)
    developer = office.launch("developer", task=task)
    assert [developer.verdict(write=f"src/{n}.py") for n in range(52)] == ["allow"] * 51 + ["deny"]
    office.resume(task)
    developer.check(write="check.sh")
    assert list(office("task.board")[0]["holds"]) == ["hold-gates"]


def test_drift_adds_up_its_signals_explains_them_and_stops_the_work(office):
    task, tree = office.started(files=1)
    developer = office.launch("developer", task=task)

    def drift():
        found = shown(office, task)
        return found["drift"], found["drift_action"], list(found["drift_signals"])

    assert drift() == (0, "continue", [])
    for name in "abcd":
        developer.check(write=f"docs/{name}")
    assert drift() == (0.2, "annotate", ["scope"])
    put(tree / "tests/test_app.py", "")
    developer("task.gates", task=task)
    assert drift() == (0.45, "replan", ["scope", "test"])
    assert developer.verdict(write="src/a.py") == "allow"
    put(tree / "docs/guide.md", "")
    assert drift() == (0.8, "stop and ask", ["scope", "test", "file"])
    assert developer.stopped_by(write="src/a.py") == {"paused"}
    office.resume(task)
    assert (developer.verdict(write="src/a.py"), developer.verdict(write="docs/a")) == ("allow", "deny")


def test_it_is_verified_only_once_the_change_is_on_the_target_and_the_gates_pass_there(office):
    task, tree, tester = ready(office)
    with pytest.raises(ServiceError, match="who-moves-a-task"):
        tester("task.verify", task=task)
    assert office.launch("coordinator")("task.verify", task=task)["state"] == "verified_in_workspace"
    with pytest.raises(ServiceError, match="needs-the-target"):
        office("task.integrate", task=task)
    merge(office, tree)
    office("task.integrate", task=task)
    office.sh("echo BROKEN > src/other.py")
    with pytest.raises(ServiceError, match="commit or remove"):
        office("task.gates", task=task)
    office.sh("git add -A && git commit -qm other")
    (run,) = office("task.gates", task=task)
    assert (run["passed"], run["worktree"]) == (False, str(office.workspace))
    with pytest.raises(ServiceError, match="gates missing: test"):
        office("task.verify", task=task)
    office.sh("git revert --no-edit HEAD")
    office("task.gates", task=task)
    assert office("task.verify", task=task)["state"] == "verified"
    assert office("lease.list") == []


def test_a_change_that_was_reverted_on_the_target_is_not_verified(office):
    task, tree, _ = ready(office)
    office("task.verify", task=task)
    merge(office, tree)
    office("task.integrate", task=task)
    office.sh("git revert --no-edit HEAD")
    office("task.gates", task=task)
    with pytest.raises(ServiceError, match="needs-the-target"):
        office("task.verify", task=task)


def edited(path, text):
    def spoil(office, task, tree, tester):
        put(tree / path, text)
        attest(tester, task)

    return spoil


SPOILERS = {
    "gates missing: test; items unchecked: ttl": lambda office, task, tree, _: put(tree / "src/late.py", "x"),
    "needs-gates.* gates missing: test$": edited("src/app.py", "BROKEN"),
    "tests lost: 1 in `test`": edited("tests/test_app.py", ""),
    "needs-a-real-diff": edited("src/auth/token.py", "ttl = 60\n"),
    "outside scope: src/config/x.py": edited("src/config/x.py", "x"),
    "items unchecked: ttl$": lambda office, task, _, tester: tester("task.report", task=task, passed={"ttl": " "}, failed={}),
    "needs-evidence.* items unchecked": lambda office, task, *_: office("task.report", task=task, passed={}, failed={"ttl": "60"}),
    "blocking findings: It leaks": lambda office, task, *_: office.launch("reviewer", task=task)("task.review", task=task, blocking=["It leaks"]),
    "open approvals": lambda office, task, _, tester: tester.check(exec="sudo ls"),
    "gates missing": lambda office, *_: office.config((office.layer() / "config.toml").read_text().replace("check.sh", "./check.sh")),
}  # fmt: skip


@pytest.mark.parametrize("cause", SPOILERS)
def test_each_piece_of_evidence_is_needed(office, cause):
    task, tree, tester = ready(office)
    assert shown(office, task)["lacking"] == {}
    SPOILERS[cause](office, task, tree, tester)
    with pytest.raises(ServiceError, match=cause):
        office("task.verify", task=task)


def test_an_artifact_must_be_there_as_the_gates_saw_it(office):
    task, tree, tester = ready(office, artifacts=["build/report.xml"])
    for text, lacks in (("one", False), ("two", True)):
        attest(tester, task)
        assert shown(office, task)["lacking"] == ({} if lacks else {"artifacts_missing": ["build/report.xml"]})
        put(tree / "build/report.xml", text)
    with pytest.raises(ServiceError, match="artifacts missing"):
        office("task.verify", task=task)


def test_results_come_only_from_its_own_tester(office):
    task, tree = office.started()
    others = [
        office.launch("developer", task=task),
        office.launch("tester"),
        office.agent(task=task, workspace=str(tree)),
    ]
    for other in others:
        with pytest.raises(ServiceError, match="who-gives-evidence"):
            other("task.report", task=task, passed={"ttl": "yes"}, failed={})
    assert shown(office, task)["items"] == {"ttl": "not checked"}


def test_reviewers_do_not_see_each_other_and_one_cannot_clear_anothers_finding(office):
    task, _, _ = ready(office)
    one, other = (office.launch("reviewer", task=task) for _ in range(2))
    one("task.review", task=task, blocking=["It leaks"])
    other("task.review", task=task, notes=["Fine"])
    assert "leaks" not in str(other("task.show", task=task)) + str(other("task.board"))
    assert shown(office, task)["lacking"] == {"blocking_findings": ["It leaks"]}
    office("task.review", task=task, notes=["It does not"])
    assert office("task.verify", task=task)["state"] == "verified_in_workspace"


def test_a_waiver_is_a_debt_that_blocks_new_work_when_overdue_and_high_risk_has_none(office):
    task, tree, tester = ready(office, gates=["test", "lint"])
    waiver = {
        "task": task,
        "gate": "lint",
        "owner": "team",
        "due": str(office.now.astimezone().date()),
        "reason": "Later.",
    }
    with pytest.raises(ServiceError, match="no-waiver-in-high-risk"):
        office("task.waive", **waiver)
    office.sh("git checkout -q src && echo TODO > src/app.py", cwd=tree)
    debt = office("task.waive", **waiver)
    attest(tester, task)
    assert shown(office, task)["lacking"] == {}
    put(tree / "src/auth/token.py", "ttl = 120\n")
    attest(tester, task)
    assert shown(office, task)["lacking"] == {"gates_missing": ["lint"]}
    office("task.cancel", task=task, reason="Enough.")
    office.now += timedelta(days=1)
    with pytest.raises(ServiceError, match="overdue-debt"):
        office.started("again")
    office.started("elsewhere", write=["docs/**"])
    office("task.settle", debt=debt["id"], reason="Done.")
    office.started("again")


def test_replay_rebuilds_each_state_and_shows_one_that_its_events_do_not_give(office):
    task, _, _ = ready(office)
    office.restart()
    (result,) = office("task.replay", task=task)
    assert result["differing"] == []
    assert [f"task-{event['kind']}" for event in result["events"]] == [
        k for k in office.kinds(task=task) if k.startswith("task-")
    ]
    with office.service.log.database.write() as connection:
        text = task_events.c.body
        connection.execute(update(task_events).values(body=func.replace(text, '"to":"retesting"', '"to":"blocked"')))
    assert office("task.replay")[0]["differing"] == ["state"]


def test_looking_at_a_task_leaves_the_repository_as_it_was(office):
    task, tree = office.started()
    put(tree / "src/id_rsa", "a key\n")
    before = office.sh("find .git -type f | sort | xargs cksum")
    assert shown(office, task)["changed"] == ["src/id_rsa"]
    assert office.sh("find .git -type f | sort | xargs cksum") == before
