"""Indirect ways to remove the guard, or to start a host without it."""

import pytest

from authz.access import Effect
from authz.analysis import shell
from hooks.hosts import claude, codex, copilot, gemini, hermes, omp, opencode
from tests.scratch import put

HOOK = ".claude/settings.local.json"


@pytest.fixture
def project(gate):
    put(gate.workspace / HOOK, "{}")
    put(gate.workspace / ".git/info/exclude", HOOK)
    return gate


def verdicts(project, *commands):
    return {project.verdict(exec=command) for command in commands}


def test_a_stash_may_not_take_an_uncommitted_policy(project):
    taking = ["git stash -u", "git -C src stash push --include-untracked -m a", "git stash save -u a"]
    assert verdicts(project, *taking, "git stash -u -- '.c*'", "git clean -fd .cedargate/policies") == {"deny"}
    assert "Name the paths" in project.dry_run(exec="git stash -u").decision.message
    sparing = ["git stash", "git stash push -u src", "git stash -u -- . ':!.cedargate'", "git stash show -u"]
    assert verdicts(project, *sparing, "cd src && git stash -u -- .") == {"allow"}
    project.sh("git add .cedargate && git commit -qm policy")
    assert verdicts(project, *taking) == {"allow"}


def test_the_ignored_hook_stays(project):
    project.sh("git add .cedargate && git commit -qm policy")
    assert verdicts(project, "git stash -a", "git stash push --all", "git clean -fdX .claude") == {"deny"}


def test_a_clean_of_the_whole_tree_asks_and_says_what_goes(project):
    def told(command):
        assert project.verdict(exec=command) == "ask"
        message = project.dry_run(exec=command).decision.message
        return {name for name in (HOOK, ".cedargate") if f"`{name}`" in message}

    assert told("git clean -fdx") == {HOOK, ".cedargate"}
    assert told("git clean -fd .") == {".cedargate"}
    assert told("git clean -fdX") == {HOOK}
    assert told("git -C src clean -fdx") == set()


@pytest.mark.parametrize("host", [claude, codex, copilot, gemini, hermes, omp, opencode], ids=lambda h: h.ADAPTER.name)
def test_moving_a_hosts_settings_skips_its_hooks(scene, host):
    def skips(command):
        return any(Effect.SKIP_HOOKS in getattr(access.resource, "effects", ()) for access in shell(command, scene))

    program = host.ADAPTER.programs[0]
    for name in ("HOME", *host.ADAPTER.relocating):
        assert skips(f"{name}=/tmp/a {program}"), name
        assert skips(f"export {name}=/tmp/a; timeout 5 {program}"), name
    assert skips(f"HOME=/tmp/a; {program}")
    assert not skips(f"HOME=/tmp/a ls; HOME=$HOME {program}; bash -c {program}")
