"""The real Claude Code, against a scripted model."""

import os
import re
import signal

import pytest

from tests.rig import call, read, require, run_host, shell, subagent, write
from tests.scratch import SECRET, put

WORKFLOW = ".github/workflows/ci.yml"


@pytest.fixture(autouse=True)
def _installed():
    require("claude")


def claude(machine, steps, workspace=None, **options):
    return run_host("claude", workspace or machine.workspace, machine.home, steps, **options)


def test_block_ask_modify_and_allow(guarded):
    guarded.config('[[rewrites]]\nid = "rename"\nmatch = "touch old"\nreplace = "touch new"')
    guarded.stop()
    steps = [
        secret := read(".env"),
        detour := shell("cd src && cat ../.en*"),
        workflow := shell(f"echo x >> {WORKFLOW}"),
        shell("touch old"),
        write("src/made.py", "x = 2\n"),
        subagent(delegated := read("src/config/.env.local")),
        shell("exit 3"),
    ]
    run = claude(guarded, steps)
    assert SECRET not in str(run.requests)
    for step in (secret, detour, delegated):
        assert "Dotenv files hold secrets." in run.told(step)
    assert "CI workflows run with the project's secrets." in run.told(workflow)
    assert "Cedargate checks every tool call" in run.prompt
    assert guarded.sh("git status --porcelain").split() == ["??", ".cedargate/", "??", "new", "??", "src/made.py"]
    logged = [(r["verdict"], r.get("outcome"), "subagent" in r) for r in reversed(guarded.json("log"))]
    assert sorted(logged, key=str) == sorted(
        [
            *[("deny", None, False)] * 2,
            ("ask", None, False),
            ("modify", "ran", False),
            *[("allow", "ran", False)] * 2,
            ("deny", None, True),
            ("allow", "failed", False),
        ],
        key=str,
    )


def test_an_allow_leaves_the_hosts_own_prompt_in_place(guarded):
    claude(guarded, [shell("touch made")], bypass=False, args=["--permission-mode", "manual"])
    assert not (guarded.workspace / "made").exists()
    assert [record["verdict"] for record in guarded.json("log")] == ["allow"]


def test_a_saved_edit_applies_at_once_and_every_failure_blocks(guarded):
    steps = [
        shell("touch a1"),
        lambda: guarded.policy('@reason("No more.") forbid (principal, action, resource in Glob::"a*");'),
        forbidden := shell("touch a2"),
        lambda: guarded.policy("\nforbid ("),
        invalid := shell("touch a3"),
        lambda: guarded.policy(""),
        lambda: os.kill(guarded.pid, signal.SIGKILL),
        shell("touch a4"),
        lambda: os.kill(guarded.pid, signal.SIGSTOP),
        hung := shell("touch a5"),
        lambda: (guarded.stop(), put(guarded.state / "cedargate.db", "damaged" * 99)),
        down := shell("touch a6"),
    ]
    run = claude(guarded, steps)
    assert sorted(path.name for path in guarded.workspace.glob("a?")) == ["a1", "a4"]
    assert "No more." in run.told(forbidden)
    assert "extra.cedar:2" in run.told(invalid)
    assert "no answer in time" in run.told(hung)
    assert "failed to start" in run.told(down)


def test_concurrent_calls_each_get_their_own_answer(guarded):
    names = [f"d{n}/.env" if n % 2 else f"d{n}/plain" for n in range(10)]
    for name in names:
        put(guarded.workspace / name, SECRET if ".env" in name else f"text of {name}")
    run = claude(guarded, [[read(name) for name in names]])
    for name, result in zip(names, run.results, strict=True):
        assert (f"read `{name}`" if ".env" in name else f"text of {name}") in result
    assert SECRET not in str(run.requests)


def test_search_hits_in_secrets_are_withheld_and_counted(guarded):
    put(guarded.workspace / "certs/a-1:2.key", f"near\n{SECRET}\n")
    put(guarded.workspace / "docs/open.md", "near\ncanary-open\n")
    grep = {"pattern": "canary", "path": str(guarded.workspace)}
    steps = [
        call("Grep", grep | {"output_mode": "content", "-C": 1}),
        call("Grep", grep),
        call("Grep", grep | {"output_mode": "count"}),
        call("Glob", {"pattern": "{certs,docs}/*"}),
        selective := call("Grep", grep | {"glob": "*.key", "output_mode": "content"}),
    ]
    run = claude(guarded, steps, args=["--allowedTools", "Glob,Grep"])
    assert SECRET not in str(run.requests)
    for result in run.results[:4]:
        assert "docs/open.md" in result
        assert ".key" not in result
    assert "Cedargate withheld" in str(run.requests)
    assert "[private-keys]" in run.told(selective)


def test_a_fresh_worktree_is_governed_with_no_second_init(guarded):
    guarded.sh("git worktree add -q ../second")
    tree = guarded.workspace.with_name("second")
    put(tree / ".env", SECRET)
    run = claude(guarded, [read(".env"), shell(f"rm {WORKFLOW}"), write("src/made.py", "x")], tree)
    assert "Dotenv files hold secrets." in run.results[0]
    assert (tree / WORKFLOW).exists()
    assert (tree / "src/made.py").exists()


def test_plans_and_memory_are_writable_and_settings_are_not(guarded):
    memory = (
        guarded.home / ".claude/projects" / re.sub(r"[^A-Za-z0-9]", "-", str(guarded.workspace)) / "memory/MEMORY.md"
    )
    plan, settings = guarded.home / ".claude/plans/plan.md", guarded.workspace / ".claude/settings.json"
    claude(guarded, [write(str(path), "{}") for path in (memory, plan, settings)])
    assert [path.exists() for path in (memory, plan, settings)] == [True, True, False]


def test_a_profile_that_aborts_ends_the_run(guarded):
    guarded.config('[profiles.ci]\non_ask = "abort"')
    claude(guarded, [shell("touch a1"), shell(f"rm {WORKFLOW}"), shell("touch a2")], env={"CEDARGATE_PROFILE": "ci"})
    assert [(guarded.workspace / name).exists() for name in ("a1", WORKFLOW, "a2")] == [True, True, False]


def test_no_effect_after_uninstall(guarded):
    guarded.cli("uninstall")
    guarded.stop()
    run = claude(guarded, [read(".env")])
    assert SECRET in run.results[0]
    assert "Cedargate" not in run.prompt
    assert guarded.pid is None
