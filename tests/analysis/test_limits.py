"""Whatever the text, the analysis ends with an answer, and past a limit that answer is not allow."""

import os
import random
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from authz import analysis
from authz.access import Effect
from authz.analysis import Catalog, Scene, shell

MUTANTS = int(os.environ.get("FUZZ_MUTANTS", "8000"))
NOWHERE = Scene("/no/such/project", {"HOME": "/no/such/home"}, Catalog.shipped())
PUNCTUATION = [*"'\"`\\$(){}[]<>|&;#*?~=!\n -/,:@%", "$(", "${", "<<", "$((", "--", "\ud800", "é", "''", "$x", "\x02"]


def notes(accesses):
    return [access.note for access in accesses if Effect.UNANALYSED in getattr(access.resource, "effects", ())]


def assert_no_fault(accesses, text):
    assert not any("failed" in note for note in notes(accesses)), repr(text)


PAST_A_LIMIT = {
    "size": ("echo " + "x" * (1 << 20), "over 1 MiB"),
    "size in bytes": ("echo " + "é" * (1 << 19), "over 1 MiB"),
    "substitutions": ("echo " + "$(" * 65 + "x" + ")" * 65, "more than 64 deep"),
    "subshells": ("( " * 65 + "x" + " )" * 65, "more than 64 deep"),
    "groups": ("{ " * 10_000, "more than 64 deep"),
    "parameters": ("echo " + "${a:-" * 10_000, "more than 64 deep"),
    "wrappers": ("env " * 65 + "ls", "more than 64 deep"),
    "evals": ("eval " * 65 + "ls", "more than 64 deep"),
    "recursion": ("f() { f | f & }; f", "more than 64 deep"),
    "find": ("find . " + "! " * 65 + "-name x", "more than 64 deep"),
    "range": ("touch {1..100001}", "more than 100,000 paths"),
    "huge range": ("touch {1..999999999999999999}", "more than 100,000 paths"),
    "braces": ("touch " + "{a,b}" * 40, "more than 100,000 paths"),
    "doubling": ("x=ab; " + "x=$x$x; " * 60, "characters"),
    "loops": ("for a in {1..99}; do " * 4 + "ls" + "; done" * 4, "more than 10,000 commands"),
    "words": ("a " * 400_000, "more than 50,000 words"),
    "nul": ("cat .e\0nv", "NUL"),
    "syntax": ("ls\necho (", "line 2"),
}


@pytest.mark.parametrize("name", PAST_A_LIMIT)
def test_past_a_limit_the_note_says_which(name):
    command, expected = PAST_A_LIMIT[name]
    (note,) = notes(shell(command, NOWHERE))
    assert expected in note


@pytest.mark.parametrize(("opener", "closer"), [("$(echo ", ")"), ('"$(echo ', ')"'), ("${a:-", "}")])
def test_nesting_up_to_the_limit_is_analysed(opener, closer):
    assert not notes(shell("echo " + opener * 64 + "x" + closer * 64, NOWHERE))


def test_a_glob_over_too_many_paths_is_given_up(scene):
    for number in range(50):
        Path(scene.cwd, str(number)).symlink_to(".")
    assert notes(shell("cat */*/*/*", scene)) == ["It expands to more than 100,000 paths."]


def test_what_came_before_a_limit_is_still_judged(shared_gate):
    assert shared_gate.verdict(exec="touch {1..200000}") == "ask"
    assert shared_gate.verdict(exec="cat .env; touch {1..200000}") == "deny"


def test_a_patch_that_is_a_pipe_is_not_waited_for(scene):
    os.mkfifo(Path(scene.cwd, "pipe"))
    assert not notes(shell("git apply pipe", scene))


def test_mutated_commands_cause_no_fault():
    rng = random.Random(0)
    texts = [path.read_text(encoding="utf-8") for path in sorted(Path(__file__).with_name("cases").glob("*.txt"))]
    seeds = [line[6:].replace("⏎", "\n") for text in texts for line in text.splitlines() if line[0] != "#"]
    for _ in range(MUTANTS):
        command = rng.choice(seeds)
        for _ in range(rng.randint(1, 3)):
            start = rng.randint(0, len(command))
            inserted = rng.choice(["", rng.choice(PUNCTUATION), f" {rng.choice(rng.choice(seeds).split())} "])
            command = command[:start] + inserted + command[start + rng.choice([0, 0, 1, 4, 99]) :]
        assert_no_fault(shell(command, NOWHERE), command)


def test_no_program_faults_on_odd_arguments():
    rng = random.Random(0)
    words = ["''", "-", "--", "$x", "/", "a:b", "-x", "-i", "-c", "-f", "-C", "--a=", "=", "'('", "!", "{}", "1", "run"]
    for name in Catalog.shipped().names():
        for count in (0, 1, 1, 2, 2, 3, 4):
            command = f"x=$(echo | {name} {' '.join(rng.choices(words, k=count))})"
            assert_no_fault(shell(command, NOWHERE), command)


@given(st.lists(st.sampled_from(PUNCTUATION) | st.text(max_size=4), max_size=30).map("".join))
def test_no_entry_point_faults_on_noise(text):
    found = [shell(text, NOWHERE), analysis.url(text, NOWHERE), analysis.patch("--- " + text, NOWHERE)]
    found += [analysis.mentions([text], NOWHERE), analysis.search(text, [text], NOWHERE)]
    found += [analysis.code(name, "open(" + text, NOWHERE) for name in ("python", "js", "perl", "ruby", "php", "sql")]
    for accesses in found:
        assert_no_fault(accesses, text)
    assert analysis.rewrite(text, [(["no such program"], "x")]) == (text, [])
