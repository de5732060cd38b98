"""What the ledger sees, whom it names, and what it keeps."""

import hashlib
import json
import os
import shutil
import sqlite3
import time
from contextlib import closing

import pytest

from authz import inotify
from authz.errors import StoreError
from enforcement.ledger import mirror, pruning, writer
from tests.scratch import SECRET, put


def changes(record):
    return {name: entry["change"] for name, entry in record["paths"].items()}


def test_a_record_says_who_why_and_from_what(bench):
    bench.send("prompt", prompt="An older request", prompt_id="t0")
    bench.begin("Read", {"file_path": "docs/guide.md"}, prompt_id="t0")()
    bench.send("prompt", prompt="Raise the limit,\nmail ann@corp.example.net " + "and so on " * 99, prompt_id="t1")
    bench.shell("cat README.md", prompt_id="t1")
    bench.write("src/app.py", "x = 2\n", prompt_id="t1", task="T-7", agent_id="a1", agent_type="coder")
    (record,) = bench.records()
    assert record["actor"] == {"kind": "agent", "host": "claude", "subagent": "a1", "subagent_kind": "coder"}
    assert [record[key] for key in ("session", "turn", "task", "tool", "summary")] == [
        "s1",
        "t1",
        "T-7",
        "Write",
        "edited src/app.py",
    ]
    assert record["intent"].startswith("Raise the limit, mail [redacted")
    assert len(record["intent"]) == 200
    assert record["derived_from"] == ["README.md"]
    assert record["decision"] == bench.gate.records()[0]["id"]
    assert record["paths"]["src/app.py"]["after"]["hash"] == hashlib.sha256(b"x = 2\n").hexdigest()
    assert "-x = 1\n+x = 2\n" in record.pop("diff")
    assert "x = " not in json.dumps(record)
    matches = [
        {"task": "T-7"},
        {"agent": "coder"},
        {"agent": "claude"},
        {"path": os.fsencode(bench.root / "src")},
        {"since_us": 1},
    ]
    misses = [
        {"task": "T"},
        {"agent": "code"},
        {"path": os.fsencode(bench.root / "sr")},
        {"until_us": 1},
        {"violations": True},
    ]
    assert [len(bench.records(**wanted)) for wanted in matches + misses] == [1] * 5 + [0] * 5


@pytest.mark.parametrize("setting", ["git", "no git", "no inotify"])
def test_all_that_a_failing_script_left_is_seen_and_git_is_untouched(bench, monkeypatch, setting):
    if setting == "no inotify":
        monkeypatch.setattr(inotify, "_libc", None)
    if setting == "no git":
        shutil.rmtree(bench.root / ".git")
    put(bench.root / "untracked", "u\n")
    git = {path: path.read_bytes() for path in bench.root.glob(".git/**/*") if path.is_file()}
    before = bench.tree()
    bench.script(
        "mv docs/guide.md guide; rmdir docs; rm untracked; chmod +x scripts/build.sh; ln -s src link; echo 2 >> src/app.py\n"
        "mkdir -p a/b; printf '\\0\\377' > a/b/\"$(printf 'odd\\n\\377')\"; touch README.md; exit 1"
    )
    (record,) = bench.records()
    assert record["outcome"] == "failed"
    assert changes(record) == {
        **dict.fromkeys(["docs", "docs/guide.md", "untracked"], "deleted"),
        **dict.fromkeys(["a", "a/b", os.fsdecode(b"a/b/odd\n\xff"), "link"], "created"),
        "guide": "renamed",
        "scripts/build.sh": "mode",
        "src/app.py": "edited",
    }
    bench.rollback(id=record["id"])
    assert bench.tree() == before
    assert git == {path: path.read_bytes() for path in bench.root.glob(".git/**/*") if path.is_file()}


def test_a_call_that_only_reads_does_not_open_the_ledger(bench):
    bench.begin("Read", {"file_path": "README.md"})()
    bench.shell("git status --short && grep -c x src/app.py 2>/dev/null | head -1")
    assert not os.path.exists(bench.writer.store.path)


def test_a_persons_edits_between_calls_and_repeated_events_make_no_record(bench):
    bench.script("true")
    put(bench.root / "README.md", "mine\n")
    fields = {"tool_use_id": "c1"}
    end = bench.begin("Bash", {"command": "make"}, **fields)
    put(bench.root / "made", "1")
    bench.begin("Bash", {"command": "make"}, **fields)
    end()
    put(bench.root / "made", "2")
    end()
    assert [changes(record) for record in bench.records()] == [{"made": "created"}]


def test_more_changes_than_the_kernel_queues(bench):
    bench.script("true")
    end = bench.begin("Bash", {"command": "make"})
    for _ in range(9000):
        os.utime(bench.root / "README.md")
        os.utime(bench.root / "package.json")
    put(bench.root / "last", "")
    end()
    assert changes(bench.records()[0]) == {"last": "created"}


def test_two_agents_at_once(bench):
    building = bench.begin("Bash", {"command": "make"}, session_id="one")
    put(bench.root / "early", "")
    bench.write("edited", "2", session_id="two")
    bench.shell("touch named", session_id="two")
    bench.script("touch either", session_id="two")
    building()
    found = {
        (r["session"], name): entry.get("shared_with") for r in bench.records() for name, entry in r["paths"].items()
    }
    assert found == {
        ("one", "early"): None,
        ("two", "edited"): None,
        ("two", "named"): None,
        ("one", "either"): ["claude/two"],
        ("two", "either"): ["claude/one"],
    }
    (left,) = bench.rollback(session="one")["skipped"]
    assert "claude/two may have made this change" in left["why"]
    assert [(bench.root / name).exists() for name in ("early", "edited", "named", "either")] == [
        False,
        True,
        True,
        True,
    ]
    bench.rollback(session="one", uncertain=True)
    assert not (bench.root / "either").exists()


def test_a_call_that_never_ran_takes_nothing_from_others_and_undoes_nothing_of_a_persons(bench):
    bench.begin("Write", {"file_path": "src/app.py"})
    bench.begin("Bash", {"command": "touch src/app.py"})
    bench.script("echo 2 >> src/app.py")
    put(bench.root / "README.md", "mine\n")
    bench.send("prompt", prompt="next")
    bench.settle()
    assert [(r["outcome"], changes(r)) for r in bench.records()] == [
        ("unconfirmed", {"README.md": "edited"}),
        ("ran", {"src/app.py": "edited"}),
    ]
    bench.rollback(session="s1")
    assert [(bench.root / name).read_text() for name in ("README.md", "src/app.py")] == ["mine\n", "x = 1\n"]


def test_a_change_that_the_policy_would_have_refused_is_reported_to_agent_and_owner(bench):
    assert bench.shell("echo approved >> AGENTS.md") == ""
    told = json.loads(bench.script("echo x >> .github/workflows/ci.yml; rm .env; touch fine"))
    (record,) = bench.records(violations=True)
    assert {(found["action"], found["path"], *found["rules"]) for found in record["violations"]} == {
        ("write", ".github/workflows/ci.yml", "ci-workflows"),
        ("delete", ".env", "dotenv-files"),
    }
    assert record["undo"] in told["systemMessage"]
    assert "ci.yml" in told["hookSpecificOutput"]["additionalContext"]
    logged = [found for found in bench.gate.records(governance=True) if found["kind"] == "boundary-violation"]
    assert {found["decision"] for found in logged} == {record["decision"]}


@pytest.mark.parametrize("mode", ["enforce", "observe"])
def test_secrets_build_output_and_huge_files_are_not_copied_and_the_record_says_so(bench, mode):
    bench.gate.config(f'mode = "{mode}"')
    bench.gate.config("[ledger]\nfile_megabytes = 1", "user")
    put(bench.root / "huge", b"H" * (2 << 20))
    put(bench.root / "build/forced", "tracked though ignored\n")
    bench.gate.sh("git add -f build/forced")
    bench.script("echo x >> certs/server.key; rm -r huge node_modules; echo x > build/out.o; echo x > build/forced")
    (record,) = bench.records()
    assert {name: entry.get("why", "")[:14] for name, entry in record["paths"].items()} == {
        "certs/server.key": "the policy den",
        "huge": "it is over the",
        "node_modules": "it is ignored,",
        "build/out.o": "it is ignored,",
        "build/forced": "",
    }
    assert not any(text in bench.copies() for text in (SECRET.encode(), b"HHHH", b"module.exports", b"object\n"))
    assert len(bench.rollback(id=record["id"])["skipped"]) == 4
    assert (bench.root / "certs/server.key").read_text().endswith("x\n")


def test_copies_go_once_the_policy_denies_reading_their_file(bench):
    bench.write("plans", "first plan")
    bench.script("echo second plan > plans")
    assert b"first plan" in bench.copies()
    bench.gate.policy('forbid (principal, action == Action::"read", resource in Glob::"plans");')
    bench.script("true")
    assert not any(text in bench.copies() for text in (b"first plan", b"second plan"))
    assert [(record["paths"]["plans"]["restorable"], record["diff"]) for record in bench.records()] == [(False, "")] * 2


def test_changing_what_is_ignored_neither_hides_a_change_nor_invents_one(bench):
    before = bench.tree()
    bench.script("echo src > .gitignore; echo 2 >> src/app.py")
    assert changes(bench.records()[0]) == {".gitignore": "edited", "src/app.py": "edited"}
    bench.rollback(session="s1")
    assert bench.tree() == before


def test_a_named_file_outside_the_workspace_is_restored(bench):
    bench.shell("echo x >> ~/.bashrc")
    bench.write("out/new/file", "x")
    bench.rollback(session="s1")
    assert (bench.gate.home / ".bashrc").read_text() == "# aliases\n"
    assert not (bench.gate.home / "elsewhere/new").exists()


def test_a_call_that_outlives_the_daemon_gets_its_record(bench):
    ends = [bench.begin("Write", {"file_path": "README.md"}), bench.begin("Bash", {"command": "make"})]
    bench.stop()
    for name in ("README.md", "src/app.py"):
        put(bench.root / name, "changed")
    bench.start()
    for end in ends:
        end()
    assert [changes(record) for record in bench.records()] == [{"src/app.py": "edited"}, {"README.md": "edited"}]


def test_without_a_rollback_point_a_change_is_refused_and_a_read_is_not(bench):
    bench.script("true")
    bench.writer.store.rows("PRAGMA max_page_count=1")
    put(bench.root / "big", os.urandom(200_000))
    for tool, given in (("Write", {"file_path": "big"}), ("Bash", {"command": "make"})):
        reply = bench.send("before", tool_name=tool, tool_input=given)
        assert (reply.status, "disk is full" in reply.stderr) == (2, True)
    bench.begin("Read", {"file_path": "big"})
    bench.restart()
    bench.script("rm big")
    assert bench.records()[0]["paths"]["big"]["restorable"]


def test_a_workspace_that_is_slow_or_too_large_to_copy_is_not_silent(bench, monkeypatch):
    monkeypatch.setattr(mirror, "MAX_ENTRIES", 5)
    assert (
        "cannot undo what scripts change"
        in bench.send("before", tool_name="Bash", tool_input={"command": "make"}).stdout
    )
    bench.shell("rm README.md")
    assert changes(bench.records()[0]) == {"README.md": "deleted"}
    monkeypatch.setattr(writer, "WAIT_S", 0.05)
    bench.writer._roots.submit(str(bench.root), lambda root: time.sleep(1))  # noqa: SLF001
    assert "still copying" in bench.send("before", tool_name="Bash", tool_input={"command": "make all"}).stdout


@pytest.mark.parametrize(
    ("command", "kept"), [("make && git push", "permissionDecision"), ("make all", "updatedInput")]
)
def test_that_warning_joins_an_ask_or_a_rewrite(bench, monkeypatch, command, kept):
    bench.gate.config('[[rewrites]]\nid = "jobs"\nmatch = "make all"\nreplace = "make -j2 all"\nreason = "Two jobs."')
    monkeypatch.setattr(writer, "WAIT_S", 0.05)
    bench.writer._roots.submit(str(bench.root), lambda root: time.sleep(1))  # noqa: SLF001
    reply = json.loads(bench.send("before", tool_name="Bash", tool_input={"command": command}).stdout)
    answer = reply["hookSpecificOutput"]
    assert answer[kept] in ("ask", {"command": "make -j2 all"})
    assert "still copying" in answer["additionalContext"]
    assert "still copying" in reply["systemMessage"]
    assert ("Two jobs." in answer["additionalContext"]) == (kept == "updatedInput")


def test_a_record_that_the_disk_had_no_room_for_is_written_once_it_has(bench):
    end = bench.begin("Write", {"file_path": "big", "content": ""})
    put(bench.root / "big", os.urandom(200_000))
    bench.settle()
    bench.writer.store.rows("PRAGMA max_page_count=1")
    assert "could not record" in end()
    bench.writer.store.rows("PRAGMA max_page_count=100000")
    bench.writer.keep_house()
    bench.settle()
    assert [(record["outcome"], changes(record)) for record in bench.records()] == [("ran", {"big": "created"})]


def test_it_is_pruned_by_size_as_it_goes_and_by_age(bench, monkeypatch):
    bench.gate.config("[ledger]\nmegabytes = 2\ndays = 3", "user")
    for _ in range(20):
        bench.script("head -c 300000 /dev/urandom > noise")
    kept = bench.records()
    assert 2 <= len(kept) < 8
    assert bench.writer.store.size() <= 2.2 * 2**20
    assert bench.rollback(session="s1")["record"]
    bench.restart()
    monkeypatch.setattr(pruning, "trusted_us", lambda _: int((time.time() + 4 * 86400) * 1e6))
    bench.write("new", "x")
    bench.settle()
    bench.writer.keep_house()
    assert not {record["id"] for record in bench.records()} & {record["id"] for record in kept}


def test_a_freeze_holds_its_pruning(bench):
    bench.gate.config("[ledger]\nmegabytes = 1", "user")
    bench.gate.service.freezes.set("another", "", lift=False)
    for _ in range(6):
        bench.script("head -c 300000 /dev/urandom > noise")
    assert len(bench.records()) == 6


def test_only_the_user_or_the_system_can_switch_it_off(bench):
    bench.gate.config("[ledger]\nenabled = false")
    bench.write("one", "")
    bench.gate.config("[ledger]\nenabled = false", "user")
    bench.write("two", "")
    assert [changes(record) for record in bench.records()] == [{"one": "created"}]


@pytest.mark.parametrize(
    "damage",
    ["UPDATE copies SET data = x'00'", "DELETE FROM copies", "UPDATE records SET body = replace(body, 'app', 'ppa')"],
)
def test_damage_is_reported_and_nothing_is_rolled_back(bench, damage):
    bench.write("src/app.py", "x = 2\n")
    bench.settle()
    with closing(sqlite3.connect(bench.writer.store.path)) as connection, connection:
        connection.execute(damage)
    assert bench.records()[0]["damaged"]
    with pytest.raises(StoreError, match="damaged"):
        bench.rollback(session="s1")
    assert (bench.root / "src/app.py").read_text() == "x = 2\n"


def test_several_workspaces_do_not_crowd_out_the_records(bench):
    bench.gate.config("[ledger]\nmegabytes = 4", "user")
    for name in "abcd":
        bench.root = shutil.copytree(bench.gate.layer(), bench.gate.home / name / ".cedargate").parent
        put(bench.root / "data", os.urandom(1_600_000))
        bench.script("touch made")
    assert len(bench.records()) == 4
    assert bench.writer.store.size() <= 4 << 20


def test_a_secret_that_was_moved_is_neither_copied_nor_removed(bench):
    bench.script("mv .env env.old")
    assert SECRET.encode() not in bench.copies()
    bench.script("gzip certs/server.key")
    bench.rollback(session="s1")
    assert [(bench.root / name).exists() for name in ("env.old", "certs/server.key.gz")] == [True, True]


def test_another_branchs_instructions_are_no_violation(bench):
    bench.gate.sh("git switch -qc other && echo x >> AGENTS.md && git commit -qam other && git switch -q main")
    assert bench.shell("git switch other") == ""
    assert "undo it with git" in str(bench.records()[0]["notes"])


def test_the_users_own_ignore_file_counts(bench, monkeypatch):
    monkeypatch.setenv("HOME", str(bench.gate.home))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    put(bench.gate.home / ".config/git/ignore", "*.local\n")
    put(bench.root / "mine.local", "not for copying")
    bench.script("true")
    assert b"not for copying" not in bench.copies()


def test_a_call_left_open_by_a_session_that_ended_casts_no_doubt(bench):
    bench.begin("Bash", {"command": "make deploy"}, session_id="old")
    bench.send("rest", session_id="old")
    bench.script("touch made")
    assert bench.rollback(session="s1")["record"]


def test_a_file_that_may_be_written_and_not_read_is_not_copied(bench):
    bench.gate.policy('forbid (principal, action == Action::"read", resource in Glob::"drop/**");')
    put(bench.root / "drop/box", "first letter")
    bench.write("drop/box", "second letter")
    bench.shell("echo third letter >> drop/box")
    assert not any(text in bench.copies() for text in (b"first letter", b"second letter"))
