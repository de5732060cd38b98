"""Generated commands run in real bash. Every file that they open or change must have been predicted.

The generator only uses relative names that cannot leave the scratch tree, and programs that do no harm in it.
"""

import ctypes
import os
import random
import shutil
import struct
import subprocess
import sys

import pytest

from authz.access import UNKNOWN, Action, Command, Effect, File
from authz.analysis import Catalog, Scene, shell

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="opens are watched with inotify")

SEEDS = int(os.environ.get("DIFFERENTIAL_SEEDS", "3"))
COMMANDS_PER_SEED = 150
DIRECTORIES = ["", "a", "a/b", "b", "home"]
NAMES = ["f", "g.txt", "h.txt", ".hidden", "two words"]
PRELUDE = "v=f; w='g.txt h.txt'; d=a; list=(f 'two words')\n"

FILES = [
    "f", "g.txt", "a/f", "a/b/h.txt", "b/../g.txt", "./.hidden", "'two words'", "two\\ words", '"g".t\'xt\'', "new",
    "a/new", "~/f", '"$HOME"/g.txt', '"$PWD/f"', "$v", '"${v}"', "./$d/f", "${none:-h.txt}", "${w%% *}", "${w#* }",
    "$(echo f)", "`echo g.txt`", '"$(pwd)/h.txt"', "$'\\x66'", "link", "made", "$(basename a/f)", "g.\\\ntxt",
    '"${list[1]}"', "${v/f/g.txt}",
]  # fmt: skip
MANY = ["*.txt", "?", "[fg]*", "*/f", ".h*", "{f,g.txt}", "{a,b}/{g,h}.txt", "$w", '"${list[@]}"', "a/*", "{f..h}.txt"]
FOLDERS = ["a", "b", "a/b", "./$d", "~", "missing", "fresh"]
SIMPLE = [
    "cat <many>", "head -n 1 <many> <file>", "wc -l < <file>", "sort -o <file> <file>", "grep -e x <many>",
    "sed -n p <many>", "sed -i.bak s/x/y/ <file>", "awk 1 <file>", "cut -d , -f1 <file>", "echo x > <file>",
    "echo x >> <file>", ": 2> <file>", "cat <file> &> <file>", "echo x | tee -a <file> <file>", "touch <many>",
    "cp <file> <file>", "cp <many> <folder>", "cp -r a/b <folder>", "cp -t <folder> <file>", "mv <file> <file>",
    "mv <file> <folder>/", "rm -f <many>", "rm -rf a/b", "mkdir -p fresh", "ln -s g.txt made", "truncate -s 1 <file>",
    "dd if=./g.txt of=new", "tar cf new a/b <file>", "gzip <file>", "diff <(cat <file>) <file>", "cd <folder>",
    "cd -", "pushd <folder>", "popd", "v=g.txt", "v=$(echo h.txt)", "d=b", "export v", "v+=x", "list+=(h.txt)",
    "find <folder> -name '*.txt' -delete", "find a -type f -exec cat {} +", "find . -maxdepth 1 -name f | xargs cat",
    "find . -name b -prune -o -name g.txt -exec rm {} \\;", "echo <file> | xargs touch", "true", "false",
    "test -e <file>", "env X=1 nice cat <file>", "timeout 5 rm <file>", "command cat <file>", "eval 'cat $v'",
    "v=h.txt bash -c 'cat $v'", "sh -c 'cd a && touch \"$1\"' _ new", "read v <<< h.txt",
    "cat <<E\n $(cat <file>)\nE\n:", "cat <<'E' > <file>\n$(cat f)\nE\n:", "bash <<E\ncat $v\nE\n:",
]  # fmt: skip
COMPOUND = [
    "<command>; <command>", "<command>\n<command>", "<command> && <command>", "<command> || <command>",
    "( <command> )", "{ <command>; }", "{ <command>; } > <file>", "{ <command>; } | cat", "! { <command>; }",
    "if <command>; then <command>; else <command>; fi", 'for v in <many>; do <command>; cat "$v"; done',
    "for n in 1 2; do <command>; done", "for n in 1 2; do <command> && break; <command>; done",
    "case $v in f) <command>;; *) <command>;; esac", 'x="$( <command> )"', 'fn() { <simple>; cat "$1"; }; fn <file>',
    "printf '%s\\n' f g.txt | while read -r v; do <simple>; done",
    "more=yes; while [ $more ]; do <simple>; <simple>; more=; done",
]  # fmt: skip


def generate(rng, template="<command>; <command>; <command>", depth=2):
    kinds = {"<file>": FILES, "<many>": FILES + MANY * 2, "<folder>": FOLDERS, "<simple>": SIMPLE}
    kinds["<command>"] = COMPOUND if depth and rng.random() < 0.6 else SIMPLE
    for hole, choices in kinds.items():
        while hole in template:
            template = template.replace(hole, generate(rng, rng.choice(choices), max(depth - 1, 0)), 1)
    return template


def plant(root):
    shutil.rmtree(root, ignore_errors=True)
    for folder in (root / name for name in DIRECTORIES):
        folder.mkdir(parents=True)
        for name in NAMES:
            (folder / name).write_text("x\n")
    (root / "link").symlink_to("a/g.txt")


def observe(root, command):
    """Run the command. Gives the real paths of the files that were read, and of those that were changed."""
    written, opened_only, is_directory = 0x8 | 0x4 | 0x40 | 0x80 | 0x100 | 0x200, 0x10, 0x40000000
    libc = ctypes.CDLL(None)
    descriptor = libc.inotify_init1(os.O_NONBLOCK)
    folders = {libc.inotify_add_watch(descriptor, bytes(root / d), written | opened_only): d for d in DIRECTORIES}
    before = {str(path) for path in root.rglob("*")}
    subprocess.run(
        ["bash", "-c", command],
        cwd=root,
        env={"HOME": str(root / "home"), "PATH": os.defpath},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        timeout=20,
        check=False,
    )
    with open(descriptor, "rb", buffering=0) as stream:
        events = stream.read(1 << 20) or b""
    after = {str(path) for path in root.rglob("*")}
    read, changed = set(), before ^ after
    while events:
        watch, mask, _, length = struct.unpack_from("iIII", events)
        name, events = events[16 : 16 + length].rstrip(b"\0").decode(), events[16 + length :]
        path = str(root / folders[watch] / name)
        if name and not mask & is_directory and path in before | after:  # not a program's own temporary file
            (read if mask & opened_only else changed).add(path)
    return read, changed


def resolved(file):
    parent, name = os.path.split(file.path)
    return {os.path.realpath(file.path), os.path.normpath(os.path.join(os.path.realpath(parent), name))}


def covers(file, places, path):
    if not file.select and path in places:
        return True
    below = [path[len(place) + 1 :] for place in places if file.contents and path.startswith(place + "/")]
    return any(not file.select or file.select(relative) for relative in below)


def is_undetermined(resource):
    if isinstance(resource, Command):
        return bool(resource.effects & {Effect.UNDETERMINED, Effect.UNANALYSED})
    return UNKNOWN in resource.path


@pytest.mark.parametrize("seed", range(SEEDS))
def test_every_file_that_bash_touches_was_predicted(tmp_path, seed):
    rng, root = random.Random(seed), tmp_path.resolve() / "tree"
    scene = Scene(str(root), {"HOME": str(root / "home")}, Catalog.shipped())
    compared = touched = 0
    for _ in range(COMMANDS_PER_SEED):
        plant(root)
        command = PRELUDE + generate(rng)
        accesses = shell(command, scene)
        if any(is_undetermined(access.resource) for access in accesses):
            continue
        files = [(a.action, a.resource, resolved(a.resource)) for a in accesses if isinstance(a.resource, File)]
        read, changed = observe(root, command)
        for paths, reading in ((read, True), (changed, False)):
            predicted = [(file, places) for action, file, places in files if (action is Action.READ) == reading]
            missed = {path for path in paths if not any(covers(*one, path) for one in predicted)}
            assert not missed, f"{'read' if reading else 'changed'} {missed} by:\n{command}"
        compared += 1
        touched += len(read | changed)
    assert compared > COMMANDS_PER_SEED * 0.6, "too many commands were given up as undetermined"
    assert touched > compared, "the watch saw next to nothing"
