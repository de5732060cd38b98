"""Undoing changes without losing anyone's work."""

import itertools
import os
import shutil
import subprocess
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from authz.errors import InputError, ServiceError, StoreError
from authz.v1.ledger_pb2 import ANSWER_ACCEPT, ANSWER_DEFER
from enforcement.ledger import diffs, merging
from enforcement.ledger.states import State
from enforcement.ledger.store import Store
from tests.scratch import put

LINES = "".join(f"line {n}\n" for n in range(8))
name = st.sampled_from(["a", "b", "d", "d/a", "d/e", "d/e/f", "é x"])
command = st.one_of(
    st.builds("echo more >> '{}'".format, name),
    st.builds("printf '\\0\\377{1}' > '{0}'".format, name, st.integers(0, 3)),
    st.builds("sed -i '{1}s/.*/edited/' '{0}'".format, name, st.integers(1, 8)),
    st.builds("rm -rf '{}'".format, name),
    st.builds("mkdir -p '{}'".format, name),
    st.builds("chmod {1} '{0}'".format, name, st.sampled_from(["700", "755", "744"])),
    *(st.builds(f"{program} '{{}}' '{{}}'".format, name, name) for program in ("mv", "cp -a", "ln -sfn", "mv -T")),
)
agent_step = st.one_of(
    st.tuples(st.just("write"), name),
    st.tuples(st.sampled_from(["shell", "script"]), st.lists(command, min_size=1, max_size=3).map("; ".join)),
)


def fresh(bench, number):
    shutil.rmtree(bench.root / "w", ignore_errors=True)
    for path in ("a", "d/a", "é x"):
        put(bench.root / "w" / path, LINES)
    return {"session_id": f"s{number}"}


def act(bench, step, session):
    kind, text = step
    if kind != "write":
        getattr(bench, kind)(f"cd w && {{ {text}; }}", **session)
    elif (
        not (path := bench.root / "w" / text).is_dir() and path.parent.is_dir() and os.path.realpath(path) == str(path)
    ):
        bench.write(f"w/{text}", "written\n", **session)


def test_any_edits_rolled_back_in_reverse_restore_the_tree(bench):
    numbers = itertools.count()

    @settings(max_examples=60)
    @given(st.lists(agent_step, min_size=1, max_size=6), st.booleans())
    def holds(steps, at_once):
        session = fresh(bench, next(numbers))
        trees = [bench.tree("w")]
        for step in steps:
            act(bench, step, session)
            trees += [tree] if (tree := bench.tree("w")) != trees[-1] else []
        records = bench.records(session=session["session_id"])
        assert len(records) == len(trees) - 1
        if at_once and records:
            undo = bench.rollback(session=session["session_id"])["record"]
            assert bench.tree("w") == trees[0]
            if undo:
                bench.rollback(id=undo)
                assert bench.tree("w") == trees[-1]
            return
        for record, expected in zip(records, trees[-2::-1], strict=True):
            bench.rollback(id=record["id"])
            assert bench.tree("w") == expected

    holds()


def test_none_of_a_persons_edits_is_lost(bench):
    numbers = itertools.count()

    def marks():
        texts = [content for _, content in bench.tree("w").values() if isinstance(content, bytes)]
        return {line for text in texts for line in text.split(b"\n") if line.startswith(b"person")}

    @settings(max_examples=60)
    @given(st.lists(agent_step | st.tuples(name, st.integers(0, 9)), min_size=2, max_size=7))
    def holds(steps):
        session, written = fresh(bench, next(numbers)), set()
        for position, step in enumerate(steps):
            if isinstance(step[1], str):
                act(bench, step, session)
            elif (path := bench.root / "w" / step[0]).parent.is_dir() and not path.is_dir() and not path.is_symlink():
                lines = path.read_bytes().splitlines(keepends=True) if path.exists() else []
                lines.insert(step[1], b"\nperson %d\n" % position)
                path.write_bytes(b"".join(lines))
                written.add(b"person %d" % position)
        if not bench.records(session=session["session_id"]):
            return
        before, plan = bench.tree("w"), bench.plan(session=session["session_id"])
        with suppress(InputError):
            bench.plan(session=session["session_id"], answer=ANSWER_ACCEPT, digest=plan["digest"])
        assert bench.tree("w") == before if plan["conflicts"] else marks() >= written
        outcomes.add((bool(written), bench.tree("w") != before))

    outcomes = set()
    holds()
    assert outcomes >= {(True, True), (True, False)}, "some must go through beside a person's edits, and some stop"


@pytest.mark.parametrize(
    ("before", "after", "current"),
    [
        ("f:\n no\n", "f:\n yes\n", "f:\n log\n yes\nmine:\n yes\n"),
        ("f:\n a\n", "f:\n a\ng:\n b\n", "f:\n a\ng:\n b\n c\n"),
    ],
)
def test_an_edit_that_cannot_be_placed_for_certain_is_a_conflict(before, after, current):
    assert merging.undone(before.encode(), after.encode(), current.encode()) is None


repetitive = st.lists(st.sampled_from([b"a\n", b"b\n", b"c\n", b"d\n", b"e\n"]), max_size=20).map(b"".join)


@given(repetitive, repetitive)
def test_a_diff_applies_with_git(tmp_path_factory, old, new):
    folder = tmp_path_factory.mktemp("diff")
    store = Store(str(folder))
    diff = diffs.between(store, "f", *(State("file", 0o644, store.keep(text)) for text in (old, new)))
    put(folder / "f", old)
    subprocess.run(["git", "apply", "--allow-empty"], cwd=folder, input=diff, text=True, check=True)
    assert (folder / "f").read_bytes() == new


@given(st.lists(st.sampled_from(["keep", "ours", "theirs"]), min_size=1, max_size=10), st.data())
def test_edits_to_other_lines_are_kept_even_next_door(owners, data):
    texts = dict.fromkeys(["before", "after", "current", "expected"], b"")
    for number, owner in enumerate(owners):
        old = b"line %d\n" % number
        new = b"".join(b"%s %d %d\n" % (owner.encode(), number, n) for n in range(data.draw(st.integers(1, 2))))
        changed = {"ours": ("after", "current"), "theirs": ("current", "expected"), "keep": ()}[owner]
        texts = {key: text + (new if key in changed else old) for key, text in texts.items()}
    assert merging.undone(texts["before"], texts["after"], texts["current"]) == texts["expected"]


def test_an_overlapping_edit_stops_all_of_it_and_is_shown(bench):
    bench.script("sed -i s/1/2/ src/app.py; touch other")
    put(bench.root / "src/app.py", "x = 3\n")
    before, plan = bench.tree(), bench.plan(session="s1")
    assert "-x = 2\n+x = 3\n" in plan["conflicts"][0]["diff"]
    with pytest.raises(InputError, match="later edit"):
        bench.plan(session="s1", answer=ANSWER_ACCEPT, digest=plan["digest"])
    assert bench.tree() == before


def test_a_renamed_file_goes_back_with_its_later_edits_and_a_directory_in_use_stays(bench):
    bench.shell("mkdir new && mv README.md new/readme")
    put(bench.root / "new/readme", "mine\n")
    put(bench.root / "new/notes", "mine too\n")
    bench.rollback(session="s1")
    assert (bench.root / "README.md").read_text() == "mine\n"
    assert os.listdir(bench.root / "new") == ["notes"]


def test_nothing_is_written_through_a_link_that_took_a_directorys_place(bench):
    bench.shell("rm docs/guide.md")
    (bench.root / "docs").rmdir()
    (bench.root / "docs").symlink_to(bench.gate.home / "elsewhere")
    assert bench.rollback(session="s1")["conflicts"]
    assert os.listdir(bench.gate.home / "elsewhere") == ["keep.txt"]


def test_only_the_plan_that_was_shown_is_applied(bench):
    put(bench.root / "a", LINES)
    bench.shell("sed -i 1d a")
    shown = bench.plan(session="s1")
    put(bench.root / "a", LINES[7:] + "mine\n")
    with pytest.raises(InputError, match="changed since"):
        bench.plan(session="s1", answer=ANSWER_ACCEPT, digest=shown["digest"])


def test_a_turn_and_a_task_and_the_rollback_is_the_users_change(bench):
    for path, turn, task in (("a", "t1", "T1"), ("b", "t1", "T2"), ("c", "t2", "T2"), ("d", "t3", "T3")):
        bench.write(path, "x", prompt_id=turn, task=task)
    undo = bench.rollback(turn="t1")["record"]
    bench.rollback(task="T2")
    assert [path for path in "abcd" if (bench.root / path).exists()] == ["d"]
    (record,) = bench.records(id=undo)
    assert (record["kind"], record["actor"]) == ("rollback", {"kind": "human", "user": bench.gate.service.user})
    with pytest.raises(InputError, match=f"already, by {undo}"):
        bench.plan(turn="t1")
    bench.rollback(id=undo)
    assert [change["undone_by"] for change in bench.records(turn="t1")] == [None, None]


def test_rolling_back_is_put_to_the_policy_and_logged(bench):
    bench.write("a", "x", task="T1")
    bench.plan(session="s1", answer=ANSWER_DEFER)
    rule = bench.gate.policy(
        '@reason("Under audit.") forbid (principal, action in Action::"govern", resource == Task::"T1");'
    )
    with pytest.raises(ServiceError, match="Under audit"):
        bench.rollback(session="s1")
    assert (bench.root / "a").exists()
    rule.unlink()
    bench.rollback(session="s1")
    kinds = [record["kind"] for record in bench.gate.records(governance=True) if "rollback" in record["kind"]]
    assert kinds == ["rollback", "rollback-denied", "rollback-deferred"]


@pytest.mark.parametrize("failing", ["fsync", "replace", "unlink", "mkdir"])
def test_a_step_that_fails_leaves_all_as_it_was(bench, monkeypatch, failing):
    bench.script("echo 2 >> src/app.py; rm -r docs scripts; touch a b")
    before, real, calls = bench.tree(), getattr(os, failing), itertools.count()

    def second_fails(*arguments, **options):
        if next(calls) == 1:
            raise OSError(28, "No space left on device")
        return real(*arguments, **options)

    plan = bench.plan(session="s1")
    monkeypatch.setattr("enforcement.ledger.applying.os", type("Faulty", (), {**vars(os), failing: second_fails}))
    with pytest.raises(StoreError, match=r"nothing was rolled back.*No space"):
        bench.plan(session="s1", answer=ANSWER_ACCEPT, digest=plan["digest"])
    assert bench.tree() == before
    assert [record["undone_by"] for record in bench.records()] == [None]
