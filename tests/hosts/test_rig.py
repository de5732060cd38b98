"""The rig drives each real host, and keeps it offline."""

import json
import os
import signal
import time

import pytest

from tests.rig import HOSTS, installs, read, require, run_host, search, shell, subagent, write
from tests.rig.settings import add_settings


@pytest.fixture
def folders(tmp_path):
    """A workspace and a HOME."""
    made = tmp_path / "rig-project", tmp_path / "rig-home"
    for folder in made:
        folder.mkdir()
    return made


@pytest.mark.parametrize("name", HOSTS)
def test_a_host_takes_every_kind_of_step(name, folders):
    workspace, home = folders
    reading, searching = read("late.txt"), search("quin")
    first, second, delegated = shell("expr 7000 + 1"), shell("expr 7000 + 2"), shell("expr 7000 + 3")
    steps = [
        write("new.txt", "written\n"),
        lambda: (workspace / "late.txt").write_text("quince\n"),
        reading,
        searching,
        [first, second],
        subagent(delegated),
    ]

    run = run_host(name, workspace, home, steps, args=["--allowedTools", "Grep"] if name == "claude" else [])

    assert run.exit_code == 0, run.output
    assert (workspace / "new.txt").read_text() == "written\n"
    assert "quince" in run.told(reading)
    assert "quince" in run.told(searching)
    assert "7001" in run.told(first)
    assert "7002" in run.told(second)
    assert "7003" in run.told(delegated)
    assert run.results[-1] == run.told(delegated)
    assert "Do the work." in run.prompt


def test_a_host_has_only_loopback_and_none_of_our_environment(folders, monkeypatch):
    monkeypatch.setenv("OURS", "leaked")
    steps = [
        shell("grep -B1 'host LOCAL' /proc/net/fib_trie | grep -o '[0-9.]*[.][1-9][0-9]*$' | sort -u"),
        shell('echo "$OURS/$GIVEN"'),
        shell("unshare --user --map-root-user echo nested"),
    ]

    run = run_host("claude", *folders, steps, env={"GIVEN": "given"})

    assert [result.strip() for result in run.results] == ["127.0.0.1", "/given", "nested"]


def test_a_daemon_started_by_a_hook_outlives_the_run(folders):
    workspace, home = folders
    hook = {"type": "command", "command": "setsid sleep 60 >/dev/null 2>&1 & echo $! >pid"}
    add_settings(home / ".claude/settings.json", {"hooks": {"PreToolUse": [{"hooks": [hook]}]}})

    run_host("claude", workspace, home, [shell("true")])

    pid = int((workspace / "pid").read_text())
    with open(f"/proc/{pid}/cmdline") as command:
        assert command.read() == "sleep\x0060\x00"
    os.kill(pid, signal.SIGKILL)


def test_an_error_in_a_callback_reaches_the_test(folders):
    with pytest.raises(ZeroDivisionError):
        run_host("claude", *folders, [lambda: 1 / 0])


def test_a_host_that_hangs_is_stopped(folders):
    with pytest.raises(TimeoutError, match="claude still ran"):
        run_host("claude", *folders, [lambda: time.sleep(5)], timeout=1)


def test_settings_that_are_there_are_kept(tmp_path):
    path = tmp_path / "settings.json"
    path.write_text('{"hooks": [1], "model": {"name": "theirs"}}')

    add_settings(path, {"model": {"name": "ours", "url": "ours"}})

    assert json.loads(path.read_text()) == {"hooks": [1], "model": {"name": "theirs", "url": "ours"}}


@pytest.mark.parametrize(("ci", "outcome"), [("", pytest.skip.Exception), ("true", pytest.fail.Exception)])
def test_a_missing_host_is_skipped_except_in_ci(ci, outcome, tmp_path, monkeypatch):
    monkeypatch.setattr(installs, "ROOT", tmp_path)
    monkeypatch.setenv("CI", ci)

    with pytest.raises((pytest.skip.Exception, pytest.fail.Exception), match="install-hosts codex") as raised:
        require("codex")

    assert raised.type is outcome
