"""Files as people save them, and edits while calls are made."""

import codecs
import os
import threading
import time

import pytest

from authz.v1 import authz_pb2 as pb
from tests.scratch import PERMIT_ALL, put

RULE = '// Für später\n@id("größe")\n@reason("Geändert wird hier nichts — 触らないで")\nforbid (principal, action, resource in Glob::"größe/**");\n'
CONTRACT = (
    "version: 1\nrules:\n  - glob: größe/**\n    read: deny\n    reason: Geändert wird hier nichts — 触らないで\n"
)
CONFIG = '# Für später\n[[rewrites]]\nid = "größe"\nmatch = "a"\nreplace = "b"\n'
SAVED = {
    "plain": str.encode,
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "bom": lambda text: codecs.BOM_UTF8 + text.encode(),
    "no final newline": lambda text: text.rstrip().encode(),
}


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize(("name", "text"), [("policies/règles.cedar", RULE), ("file-contract.yaml", CONTRACT)])
def test_rules_work_however_they_are_saved(gate, name, text, saved):
    put(gate.layer() / name, SAVED[saved](text))
    put(gate.layer() / "config.toml", SAVED[saved](CONFIG))
    assert "Geändert wird hier nichts — 触らないで" in gate.check(read="größe/a").message
    assert (gate.verdict(read="README.md"), gate.verdict(exec="a")) == ("allow", "modify")


@pytest.mark.parametrize("comments", [False, True])
def test_empty_files_change_nothing(gate, comments):
    for name, comment in (("policies/a.cedar", "// x"), ("config.toml", "# x"), ("file-contract.yaml", "# x")):
        put(gate.layer() / name, comment * comments)
    assert (gate.verdict(read="README.md"), gate.verdict(read=".env")) == ("allow", "deny")


def test_what_editors_leave_behind_is_ignored(gate):
    for name in (".a.cedar.swp", "a.cedar~", "#a.cedar#", "._a.cedar", "README.md"):
        gate.policy("not Cedar", name)
    (gate.layer() / "policies/.#a.cedar").symlink_to("user@host.1")
    assert gate.verdict(read="README.md") == "allow"


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("policies/a.cedar", "\n\nforbid (principal, action, resource)", "a.cedar:3: "),
        ("policies/a.cedar", PERMIT_ALL + 'forbid (\nprincipal,\naction == "x",\nresource);', "a.cedar:2: "),
        ("policies/a.cedar", PERMIT_ALL + "forbid (\nprincipal,\naction,,\nresource);", "a.cedar:4: "),
        ("policies/a.cedar", '\nforbid (principal, action == Action::"reed", resource);', "a.cedar:2: "),
        ("policies/a.cedar", "forbid (principal, action, resource) when { context.aproved };", "aproved"),
        ("policies/a.cedar", 'forbid (principal, action, resource in Glob::"{a,b");', "braces"),
        ("policies/a.cedar", 'forbid (principal, action, resource == File::"a");', "never matches"),
        ("policies/a.cedar", "forbid (principal == ?principal, action, resource);", "template"),
        ("policies/a.cedar", "forbid (principal, action, resource in Glob::\u201ca\u201d);", "straight quotes"),
        ("policies/a.cedar", RULE.encode("utf-16"), "a.cedar:1: is not UTF-8"),
        ("policies/a.cedar", b"\n// f\xfcr\n", "a.cedar:2: is not UTF-8"),
        ("policies/a.cedar", b" " * ((8 << 20) + 1), "at most 8 MiB"),
        ("policies/a.cedar.txt", RULE, "end its name in `.cedar`"),
        ("policies/a.ceder", RULE, "end its name in `.cedar`"),
        ("contract.yaml", CONTRACT, "name it `file-contract.yaml`"),
        ("policies/a.cedar", '@aprover("x") forbid (principal, action, resource);', "did you mean `@approver`"),
        ("policies/a.cedar", 'forbid (principal, action, resource == Tool::"mcp__a__b");', "server/tool"),
        ("a.cedar", RULE, "move it into `policies/`"),
        ("file-contract.yml", CONTRACT, "name it `file-contract.yaml`"),
        ("file-contract.yaml", "version: 1\nrules:\n  - glob: a\n    wrte: deny\n", "yaml:4: unknown key `rules.wrte`"),
        ("file-contract.yaml", "version: 1\nrules:\n  - glob: *.py\n    write: deny\n", "put a glob in quotes"),
        ("config.toml", 'version = 1\nmodee = "observe"\n', "config.toml:2: unknown key `modee`"),
        ("config.toml", "\n\nmode = observe\n", "config.toml:3: not valid TOML"),
        ("config.toml", "version = 2\n", "`version`"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_an_invalid_file_denies_and_names_the_cause(gate, name, content, expected):
    path = put(gate.layer() / name, content)
    decision = gate.check(read="README.md")
    assert decision.verdict == pb.VERDICT_DENY
    assert str(path) in decision.message
    assert expected in decision.message
    path.unlink()
    assert gate.verdict(read="README.md") == "allow"


def test_every_saved_edit_applies_to_the_next_call(gate):
    for name in "abababab":
        gate.policy(f'forbid (principal, action, resource in Glob::"{name}");')
        assert {other: gate.verdict(read=other) for other in "ab"} == {"a": "allow", "b": "allow", name: "deny"}


def in_place(path, text):
    with path.open("w") as file:
        file.write(text[: text.index("forbid")])
        file.flush()
        time.sleep(0.002)
        file.write(text[text.index("forbid") :])


def by_rename(path, text):
    os.replace(put(path.with_name(".new"), text), path)


def by_backup(path, text):
    os.replace(path, path.with_name(path.name + "~"))
    time.sleep(0.002)
    path.write_text(text)


@pytest.mark.parametrize("save", [in_place, by_rename, by_backup])
def test_no_call_sees_half_a_save(gate, save):
    texts = [f'{PERMIT_ALL}@id("{name}") forbid (principal, action, resource in Glob::"x");' for name in "ab"]
    path = gate.policy(texts[0])
    seen, done = {gate.check(read="x").rules[0].id}, threading.Event()

    def edit():
        for turn in range(1, 60):
            save(path, texts[turn % 2])
            time.sleep(0.02)
        done.set()

    editor = threading.Thread(target=edit)
    editor.start()
    while not done.is_set():
        decision = gate.dry_run(read="x").decision
        seen.add(",".join(rule.id for rule in decision.rules) or decision.message)
    editor.join()
    assert seen == {"a", "b"}
