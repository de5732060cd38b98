"""A task among the commits of others."""

import pytest

from authz.errors import InputError, ServiceError
from tests.scratch import put
from tests.work.office import CONFIG, PROPOSAL
from tests.work.test_tasks import attest, merge, ready, shown

LINES = "".join(f"line {n}\n" for n in range(20)) + "a\nb\na\nb\n"


def verified(office, change):
    office.sh(f"printf '{LINES}' > src/app.py && git commit -qam lines")
    task, tree = office.started()
    office.sh(change, cwd=tree)
    office("task.submit", task=task)
    attest(office, task)
    office("task.verify", task=task)
    return task, tree


@pytest.mark.parametrize(
    "change",
    ["sed -i 1d src/app.py", "sed -i '$d' src/app.py", "echo a >> src/app.py", "chmod +x src/app.py", "rm src/auth/token.py", "printf '\\0' > src/new"],
)  # fmt: skip
def test_it_is_integrated_once_the_target_has_its_change_among_others_and_no_sooner(office, change):
    task, tree = verified(office, change)
    office.sh("sed -i 's/line 9/nine/' src/app.py && git commit -qam other")
    with pytest.raises(ServiceError, match="needs-the-target"):
        office("task.integrate", task=task)
    merge(office, tree)
    assert office("task.integrate", task=task)["state"] == "integrated"


def test_an_edit_after_verification_must_be_verified_too(office):
    task, tree = verified(office, "echo x > src/new.py")
    put(tree / "src/late.py", "x\n")
    office.sh("git add -A && git commit -qm change", cwd=tree)
    office.sh("git merge -q job")
    with pytest.raises(ServiceError, match=r"evidence-is-stale.*src/late.py"):
        office("task.integrate", task=task)
    office("task.submit", task=task)
    assert shown(office, task)["changed"] == ["src/late.py", "src/new.py"]
    attest(office, task)
    office("task.verify", task=task)
    office("task.integrate", task=task)


def test_others_may_build_on_an_integrated_change_and_its_worktree_may_go(office):
    task, tree = verified(office, "echo x > src/new.py")
    merge(office, tree)
    office.sh(f"git worktree remove {tree}")
    assert shown(office, task)["state"] == "verified_in_workspace"
    office("task.integrate", task=task)
    office.sh("echo y >> src/new.py && git commit -qam more")
    office("task.gates", task=task)
    assert office("task.verify", task=task)["state"] == "verified"


@pytest.mark.parametrize("update", ["git merge -q main", "git add -A && git commit -qm mine && git rebase -q main"])
def test_what_it_takes_in_from_the_target_is_not_its_own_change(office, update):
    task, tree = office.started()
    put(tree / "src/new.py", "x\n")
    office.sh("echo more | tee -a docs/guide.md package.json && git commit -qam other")
    office.sh(update, cwd=tree)
    found = shown(office, task)
    assert (found["changed"], found["holds"]) == (["src/new.py"], {})


def test_it_starts_only_from_a_clean_worktree_whose_tests_can_be_counted(office):
    def start(**more):
        return office("task.start", task=task["id"], environment={"PATH": "/usr/bin:/bin"}, **more)

    task = office("task.propose", proposal=PROPOSAL)
    office("task.approve", task=task["id"], digest=task["digest"])
    put(office.workspace / "src/app.py", "BROKEN\n")
    with pytest.raises(ServiceError, match=r"`src/app.py` is not committed"):
        start()
    office.sh("git commit -qam broken")
    with pytest.raises(ServiceError, match="gives no count"):
        start()
    assert start(no_tests=True)["baseline"] == {"test": 0}


def test_a_human_can_accept_fewer_tests(office):
    task, tree, tester = ready(office)
    put(tree / "tests/test_app.py", "")
    attest(tester, task)
    office.resume(task)
    assert office("task.verify", task=task)["state"] == "verified_in_workspace"


def test_rules_that_are_dropped_later_still_hold_it_whoever_asks(office):
    task, tree = office.started()
    rules = office.layer() / "policies/supervised.cedar"
    rules.write_text(rules.read_text().partition("// ---- Tasks: completion")[0])
    put(tree / "src/new.py", "x\n")
    office("task.submit", task=task)
    for asker in (office, office.launch("coordinator")):
        with pytest.raises(ServiceError, match="needs-gates"):
            asker("task.verify", task=task)


def test_a_developer_cannot_take_a_round_for_free_or_work_under_a_mistyped_task(office):
    task, _ = office.started()
    developer = office.launch("developer", task=task)
    developer("task.submit", task=task)
    with pytest.raises(ServiceError, match="no-free-round"):
        developer("task.attempt", task=task, outcome="worker_lost", reason="I was.")
    assert "there is no task" in office.check(read="src/app.py", session={"task": "t-typo"}).message


def test_a_finding_stands_again_when_the_files_change_back(office):
    task, tree, _ = ready(office)
    office.launch("reviewer", task=task)("task.review", task=task, blocking=["It leaks"])
    put(tree / "src/more.py", "x\n")
    office.launch("reviewer", task=task)("task.review", task=task, notes=["Fine"])
    assert "blocking_findings" not in shown(office, task)["lacking"]
    (tree / "src/more.py").unlink()
    assert shown(office, task)["lacking"] == {"blocking_findings": ["It leaks"]}


def test_a_gate_may_write_only_what_git_ignores(office):
    office.config(CONFIG + '[gates.format]\nargv = ["true"]\nwrites = ["docs/**"]\n')
    task, _ = office.started()
    with pytest.raises(InputError, match="git does not ignore"):
        office("task.gates", task=task, only=["format"])
