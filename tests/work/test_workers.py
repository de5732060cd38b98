"""Planning, identities and a worker's states, in process."""

import json

import pytest

from authz.errors import CedargateError, InputError, PolicyError, ServiceError
from authz.store.chain import signed_by
from authz.work.fields import digest
from tests.scratch import put
from tests.work.office import CONFIG, GONE, START

PROFILE = {
    "role": "developer",
    "host": "claude",
    "tier": "medium",
    "model": "sonnet",
    "effort": "low",
    "mode": "read-only",
}


def launch(office, plan, start=START):
    return office("worker.launch", fingerprint=plan["fingerprint"], start=start)


def with_profile(office, **fields):
    office.config(
        "[workers.odd]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in (PROFILE | fields).items())
    )


@pytest.mark.parametrize("field", PROFILE)
def test_shell_characters_in_a_profile_are_refused(office, field):
    for text in ("{};id", "{} --yolo", "$({})", "`{}`", "{}\n", "-{}", "{}|x", "{}'", "{}>x"):
        with_profile(office, **{field: text.format(PROFILE[field])})
        with pytest.raises(PolicyError, match=f"workers.odd.{field}"):
            office.plan("odd")


@pytest.mark.parametrize(
    "extra", [{"command": "sh"}, {"args": ["-x"]}, {"env": "A=1"}, {"cwd": "/"}, {"mode": "full-access"}]
)
def test_a_profile_declares_nothing_else(office, extra):
    with_profile(office, **extra)
    with pytest.raises(PolicyError, match=next(iter(extra))):
        office.plan("odd")


def test_cedar_decides_the_model_and_the_number_of_workers(office):
    plans = [office.plan("tester") for _ in range(5)]
    for plan in plans[:4]:
        launch(office, plan)
    with pytest.raises(ServiceError, match="worker-limit"):
        launch(office, plans[4])
    with_profile(office, model="other")
    with pytest.raises(ServiceError, match="allowed-models"):
        office.plan("odd")


def test_a_fingerprint_starts_one_worker_whose_receipt_is_signed(office):
    plan = office.plan("developer", write=["src/**"])
    receipt = launch(office, plan)["receipt"]
    assert signed_by(
        receipt["public_key"], receipt["signature"], f"cedargate receipt 1\n{digest(receipt['binds'])}".encode()
    )
    assert receipt["binds"]["argv"] == [str(office.home / ".local/bin/claude"), "-p"]
    office.restart()
    with pytest.raises(ServiceError, match="was spent"):
        launch(office, plan)
    office("worker.claim", worker=plan["id"], supervisor=GONE, host=GONE)
    with pytest.raises(ServiceError, match="is running"):
        office("worker.claim", worker=plan["id"], supervisor=GONE, host=GONE)
    office("worker.end", worker=plan["id"], status=0)
    with pytest.raises(ServiceError, match="was spent"):
        launch(office, plan)


@pytest.mark.parametrize(
    ("drift", "named"),
    [
        (lambda office: put(office.home / ".local/bin/claude", "#!/bin/sh\nother\n"), "executable_digest"),
        (lambda office: office.sh("git commit -q --allow-empty -m more"), "commit"),
        (lambda office: office.policy("// more"), "policy_version"),
        (lambda office: office.wait(900), "has ended"),
    ],
)
def test_drift_since_the_plan_is_refused(office, drift, named):
    plan = office.plan("developer")
    with pytest.raises(ServiceError, match="environment_digest"):
        launch(office, plan, START | {"environment_digest": "1"})
    drift(office)
    with pytest.raises(ServiceError, match=named):
        launch(office, plan)


def test_an_executable_that_an_agent_could_have_written_is_refused(office):
    link = office.home / ".local/bin/claude"
    link.chmod(0o757)
    with pytest.raises(ServiceError, match="anyone may write"):
        office.plan("developer")
    link.unlink()
    link.symlink_to(put(office.workspace / "claude", "#!/bin/sh\n"))
    link.chmod(0o755)
    with pytest.raises(ServiceError, match="where an agent may write"):
        office.plan("developer")


def test_a_worktree_is_real_listed_and_one_tasks(office):
    tree = office.worktree("one")
    (link := tree.with_name("link")).symlink_to(tree)
    office.sh("git clone -q . ../clone")
    for path, cause in ((link, "symbolic link"), (tree.with_name("clone"), "not one of"), (tree / "src", "not one of")):
        with pytest.raises(InputError, match=cause):
            office.plan("developer", worktree=path)
    plan = office.plan("developer", worktree=tree)
    tree.rename(moved := tree.with_name("moved"))
    tree.symlink_to(moved)
    with pytest.raises(InputError, match="symbolic link"):
        launch(office, plan)
    task, taken = office.started()
    with pytest.raises(ServiceError, match=f"in use by {task}"):
        office.plan("tester", worktree=taken)


def test_a_worker_has_its_own_lease_in_its_own_worktree_and_no_other(office):
    tree = office.worktree("one")
    office("lease.grant", write=["docs/**"], seconds=600)
    one, other = office.launch("developer", write=["src/auth/**"], worktree=tree), office.launch("developer")
    assert one.verdict(write="src/auth/a") == "allow"
    assert one.verdict(write=office.workspace / "src/auth/a") == one.verdict(write="docs/a") == "deny"
    assert other.verdict(write=tree / "src/auth/a") == "deny"
    forged = other.session | {"worker": f"{one.id}.{other.session['worker'].partition('.')[2]}"}
    with pytest.raises(InputError, match="credential was not issued"):
        office.call(session=forged)
    with pytest.raises(InputError, match="only the service"):
        office.call(session={"gate": "test"})


def test_a_subagent_never_has_more_than_its_worker(office):
    office.policy(
        'forbid (principal is Agent, action == Action::"read", resource in Glob::"docs/**") when { principal.kind == "" };'
    )
    worker = office.launch("developer", write=["src/**"])
    subagent = office.agent(**worker.session, subagent_kind="helper")
    assert [subagent.verdict(write="src/a"), subagent.verdict(write="docs/a"), subagent.verdict(read="docs/a")] == [
        "allow",
        "deny",
        "deny",
    ]


def test_no_one_reads_another_workers_directory_or_output(office):
    one, other = office.launch("reviewer"), office.launch("reviewer")
    report = f"{office.places.worker_temps}/{one.id}/report.md"
    assert one.verdict(write=report) == one.verdict(read=report) == "allow"
    assert other.stopped_by(read=report) == office.agent().stopped_by(read=report) == {"builtin-others-temp"}
    assert other.verdict(read=office("worker.list", worker=one.id)[0]["output"]) == "deny"


def test_a_missed_heartbeat_stops_its_calls_and_keeps_its_locks_until_it_is_reconciled(office):
    worker = office.launch("developer", write=["src/**"])
    worker("lock.acquire", kind="data", name="users")
    put(office.workspace / "src/half.py", "half\n")
    office.elapsed += 16
    assert worker.stopped_by(read="src/app.py") == {"worker-not-running"}
    office.service.keep_house()
    office.restart()
    assert office("worker.list")[0]["state"] == "recovery"
    with pytest.raises(ServiceError, match="it is taken"):
        office.agent()("lock.acquire", kind="data", name="users")
    end = office("worker.reconcile", worker=worker.id)["end"]
    assert (end["reason"], end["paths"]) == ("lost", ["src/half.py"])
    assert office("lock.list") == office("lease.list") == []
    assert worker.verdict(read="src/app.py") == "deny"


def test_a_heartbeat_that_comes_back_ends_the_recovery(office):
    worker = office.launch("tester")
    office.elapsed += 16
    office.service.keep_house()
    assert office("worker.beat", worker=worker.id) == {"stop": False}
    assert worker.verdict(read="src/app.py") == "allow"
    with pytest.raises(ServiceError, match="builtin-human-actions"):
        worker("worker.beat", worker=worker.id)


def test_a_launch_that_nobody_claims_is_indeterminate_and_never_starts_late(office):
    name = launch(office, office.plan("developer"))["id"]
    office.elapsed += 16
    assert office("worker.list")[0]["state"] == "indeterminate"
    with pytest.raises(ServiceError, match="does not start"):
        office("worker.claim", worker=name, supervisor=GONE, host=GONE)
    assert office("worker.reconcile", worker=name)["ended"] == "never started"


@pytest.mark.parametrize(
    "loosen",
    [
        lambda office: office.config('mode = "observe"\n' + CONFIG),
        lambda office: (office.layer() / "policies/supervised.cedar").unlink(),
        lambda office: put(office.state / "sandbox.json", '{"sandbox": {"%s": false}}' % office.workspace),  # noqa: UP031
    ],
    ids=["observe", "no preset", "no sandbox"],
)
def test_no_worker_starts_or_goes_on_where_nothing_would_hold_it(office, loosen):
    worker = office.launch("reviewer")
    loosen(office)
    assert worker.verdict(read="src/app.py") == "deny"
    with pytest.raises(CedargateError, match="supervised|sandbox"):  # noqa: RUF043
        office.plan("reviewer")


def test_a_broken_policy_loses_no_workers_end(office):
    one, other = office.launch("tester"), office.launch("tester")
    office.config("oops")
    office.restart()
    assert office("worker.end", worker=one.id, status=7)["end"]["exit_code"] == 7
    assert office("worker.stop", worker=other.id)["stopping"]
    with pytest.raises(PolicyError):
        office.plan("tester")


def test_a_lease_ends_with_the_plan_that_it_was_for(office):
    office("lease.grant", write=["src/**"], to=office.plan("developer")["id"], seconds=3600)
    office.wait(900)
    office.service.keep_house()
    assert office("lease.list") == []


def test_no_worker_is_planned_or_launched_for_a_task_that_has_ended(office):
    task, _ = office.started()
    plan = office.plan("developer", task=task)
    office("task.cancel", task=task, reason="It is not needed.")
    order = {"profile": "reviewer", "task": task}
    for step in (
        lambda: office("worker.draft", order=order),
        lambda: office.plan(**order),
        lambda: launch(office, plan),
    ):
        with pytest.raises(InputError, match=f"task `{task}` is cancelled"):
            step()
