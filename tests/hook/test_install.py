"""`init` and `uninstall`."""

import json
import os

import pytest

from authz.errors import InputError
from hooks.plan import Plan
from tests.scratch import put

THEIRS = {
    "permissions": {"allow": ["Bash(ls:*)", "Read(größe)"]},
    "hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": [{"type": "command", "command": "their-hook"}]}]},
}


def tree(machine):
    files = (path for path in machine.workspace.rglob("*") if path.is_file())
    return {path: path.read_bytes() for path in files if ".cedargate" not in path.parts}


@pytest.mark.parametrize("text", [None, json.dumps(THEIRS, indent=4, ensure_ascii=False) + "\n"], ids=["new", "theirs"])
def test_init_is_repeatable_and_uninstall_leaves_all_as_it_was(machine, text):
    settings = machine.workspace / ".claude/settings.local.json"
    if text:
        put(settings, text)
    before = tree(machine)
    machine.cli("init", "--host", "claude")
    assert not text or "their-hook" in settings.read_text()
    preset = machine.policy("permit (principal, action, resource); // edited", "recommended.cedar")
    assert machine.json("init", "--host", "claude")[0]["changes"] == {}
    machine.cli("uninstall", cwd=machine.workspace / "src")
    assert tree(machine) == before
    assert settings.parent.exists() == bool(text)
    assert "edited" in preset.read_text()


def test_what_is_left_to_commit_names_nothing_of_this_machine(guarded):
    assert guarded.sh("git status --porcelain") == "?? .cedargate/\n"
    assert not any(str(guarded.root) in path.read_text() for path in guarded.layer().rglob("*.*"))


@pytest.mark.parametrize("content", [b"", b"\xef\xbb\xbf{}", b'{\r\n\t"model": "x"\r\n}\r\n'])
def test_settings_as_people_save_them(machine, content):
    put(machine.workspace / ".claude/settings.local.json", content)
    machine.cli("init", "--host", "claude")
    assert machine.hook("Read", {"file_path": ".env"})[0] == "deny"


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (b'{\n"a": 1,\n}', "settings.local.json:3: not valid JSON"),
        (b"[]", "JSON object"),
        (b'{"hooks": []}', "`hooks`"),
        ("{}".encode("utf-16"), "not UTF-8"),
    ],
)
def test_settings_that_cannot_be_edited_stop_init_before_any_change(machine, content, expected):
    put(machine.workspace / ".claude/settings.local.json", content)
    before = tree(machine)
    assert expected in machine.cli("init", "--host", "claude", expect=1).stderr
    assert (tree(machine), machine.layer().exists()) == (before, False)


def test_tracked_settings_are_not_given_a_hook(machine):
    put(machine.workspace / ".claude/settings.local.json", "{}")
    machine.sh("git add -f .claude")
    assert "git rm --cached" in machine.cli("init", "--host", "claude", expect=1).stderr


def test_a_write_that_fails_undoes_the_others(tmp_path, monkeypatch):
    plan, replace = Plan(), os.replace
    for path in (put(tmp_path / "old", "before"), tmp_path / ".new/a/b", tmp_path / "full"):
        plan.write(str(path), "after")

    def failing(source, target):
        if target.endswith("full"):
            raise OSError(28, "No space left on device")
        replace(source, target)

    monkeypatch.setattr(os, "replace", failing)
    with pytest.raises(InputError, match="No space left"):
        plan.apply()
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"old": "before"}


def test_linked_settings_stay_linked_and_keep_their_mode(machine):
    real = put(machine.home / "dotfiles/settings.json", '{"model": "x"}')
    real.chmod(0o600)
    (machine.home / ".claude").mkdir()
    (machine.home / ".claude/settings.json").symlink_to(real)
    machine.cli("init", "--user", "--host", "claude")
    assert "PreToolUse" in real.read_text()
    assert real.stat().st_mode & 0o777 == 0o600
    machine.cli("check", "read", ".env", expect=1)
    machine.cli("check", "write", "../README.md", cwd=machine.workspace / "src")
    machine.cli("uninstall", "--user")
    assert json.loads(real.read_text()) == {"model": "x"}


def test_observe(machine):
    machine.cli("init", "--host", "claude", "--observe")
    assert machine.hook("Read", {"file_path": ".env"}) == ("allow", "")
    assert machine.hook("Bash", {"command": "cedargate uninstall"})[0] == "deny"
    assert "allow (would deny)" in machine.cli("log", "--observed").stdout


def test_init_says_when_the_hook_would_not_fire(machine):
    put(machine.workspace / ".claude/settings.json", '{"disableAllHooks": true}')
    assert "disableAllHooks" in machine.cli("init", "--host", "claude", expect=1).stderr


def test_home_is_no_project_and_an_unknown_host_is_a_usage_error(machine):
    assert "--user" in machine.cli("init", "--host", "claude", cwd=machine.home, expect=1).stderr
    machine.cli("init", "--host", "clod", expect=2)


def test_init_in_a_subdirectory_keeps_to_the_project(guarded):
    assert guarded.json("init", "--host", "claude", cwd=guarded.workspace / "src")[0]["workspace"] == str(
        guarded.workspace
    )


def test_a_project_whose_policy_was_removed_is_still_withdrawn(guarded):
    guarded.sh("rm -r .cedargate")
    guarded.cli("uninstall")
    assert guarded.json("status")[0]["projects"] == []


def test_a_directory_name_that_is_not_text_is_refused_before_any_change(machine):
    (odd := machine.home / os.fsdecode(b"\xff")).mkdir()
    assert "not valid UTF-8" in machine.cli("init", "--host", "claude", cwd=odd, expect=1).stderr
    assert list(odd.iterdir()) == []
