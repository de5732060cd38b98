"""The facts that each entry point reports."""

import os
import pwd
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest
from pydantic import ValidationError

from authz import analysis
from authz.access import UNKNOWN, Command, Credential, Effect, Endpoint, File
from authz.analysis import Catalog, ProgramEntry, rewrite, shell
from tests.scratch import put


def files(accesses, scene):
    """`action path`, with paths relative to the working directory and `?` for what is unknown."""
    return {
        f"{access.action} {access.resource.path.removeprefix(scene.cwd + '/').replace(UNKNOWN, '?')}"
        for access in accesses
        if isinstance(access.resource, File)
    }


def resources(accesses, kind):
    return [access.resource for access in accesses if isinstance(access.resource, kind)]


def test_each_access_quotes_its_simple_command(scene):
    put(Path(scene.cwd, "src/a"), "")
    found = [(access.action, access.part) for access in shell("cd src && cat ../.env > /tmp/x", scene)]
    part = "cat ../.env > /tmp/x"
    assert sorted(found) == [("exec", part), ("exec", "cd src"), ("read", part), ("write", part)]


@pytest.mark.parametrize(
    "command", ["cat > a <<E\nbody\nE", 'git commit -m "$(cat <<E\nbody\nE\n)"', "ls " + "a" * 999]
)
def test_a_part_is_short_and_holds_no_heredoc(scene, command):
    parts = [access.part for access in shell(command, scene)]
    assert parts
    assert all(0 < len(part) <= 200 and "body" not in part for part in parts)


def test_a_part_shows_unknown_text_as_an_ellipsis(scene):
    assert [access.part for access in shell('sh -c "ls $(cat a)"', scene)][-1] == "ls …"
    assert [access.part for access in shell('eval "$X"', scene)] == ['eval "$X"']


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("mv a b", {"read a", "delete a", "write b"}),
        ("cp a b c", {"read a", "read b", "write c/a", "write c/b"}),
        ("ls a; stat b; test -f c", set()),
        ('rm "$X/a" b/$Y', {"delete ?/a", "delete b/?"}),
        ("rm -r d/*", {"delete d/*", "delete d"}),
        ("git show HEAD:a/b", {"read a/b"}),
        ("git reset --hard; npm install left-pad", set()),
        ("tool word ./a --config=b/c --exclude d/e", {"read ./a", "read b/c"}),
        ("ssh example.com 'cat a > b'", set()),
    ],
)
def test_files(scene, command, expected):
    assert files(shell(command, scene), scene) == expected


@pytest.mark.parametrize("flags", ["-rf", "-r -f", "-fR", "--recursive --force", "--recur --forc"])
def test_flags_have_one_spelling(scene, flags):
    assert resources(shell(f"/bin/rm {flags} -- -x", scene), Command) == [
        Command("rm", "", frozenset({"--recursive", "--force"}), ("-x",), script="/bin/rm")
    ]


def test_a_subcommand_is_found_behind_options(scene):
    (push,) = resources(shell("git -C x -c a=b push -uf origin main", scene), Command)
    assert (push.subcommand, push.operands) == ("push", ("origin", "main"))
    assert {"--force", "--set-upstream"} <= push.flags
    assert resources(shell("gh -R a/b pr merge 1", scene), Command)[0].subcommand == "pr merge"


def test_the_users_name_is_known(scene):
    name = pwd.getpwuid(os.geteuid()).pw_name
    assert files(shell("cat /a/$USER /b/$(whoami)", scene), scene) == {f"read /a/{name}", f"read /b/{name}"}


def test_an_owner_forbids_force_pushes_however_spelled(gate):
    gate.policy('@id("no-force")\n@reason("No.")\nforbid (principal, action, resource in Effect::"force-push");\n')
    forced = ["push -f", "push origin +main", "-C src push --force-with-lease=a", "push -uf o m", "push o :m"]
    assert {gate.verdict(exec=f"env git {rest}") for rest in forced} == {"deny"}
    assert gate.verdict(exec="git push origin main") == "ask"


def test_a_large_tree_takes_few_queries(gate):
    for number in range(2000):
        put(gate.workspace / f"node_modules/p{number % 40}/{number}.js", "")
    assert len(gate.dry_run(exec="rm -rf node_modules").accesses) < 10


def test_the_script_that_runs_is_named(scene):
    scripts = [command.script for command in resources(shell("./a; python -u b.py x; bash < c", scene), Command)]
    assert scripts == [f"{scene.cwd}/./a", f"{scene.cwd}/b.py", f"{scene.cwd}/c"]


def test_hosts_and_logins(scene):
    found = shell('curl -H a:b https://u@A.example:8443/x "https://$H/"; git clone git@b.example:c; gh pr list', scene)
    assert resources(found, Endpoint) == [
        Endpoint("a.example", "https", 8443),
        Endpoint("", "https", 443),
        Endpoint("b.example", "ssh", 22),
    ]
    assert resources(found, Credential) == [Credential("git"), Credential("gh")]


def test_url(scene):
    found = analysis.url("Compare https://a.example/x, (http://b.example) and file:///etc/a%20b.", scene)
    assert [endpoint.host for endpoint in resources(found, Endpoint)] == ["a.example", "b.example"]
    assert files(found, scene) == {"read /etc/a b"}
    assert resources(analysis.url("a.example/x", scene), Endpoint) == [Endpoint("a.example", "https", 443)]


def test_mentions(scene):
    put(Path(scene.cwd, "two words.key"), "")
    given = ["~/.ssh/id_rsa", ".env", "two words.key", "never read .env", "word", "file:///a"]
    expected = {"read /home/user/.ssh/id_rsa", "read .env", "read two words.key", "read /a"}
    assert files(analysis.mentions(given, scene), scene) == expected


def test_only_a_selective_search_reads_what_a_tree_holds(scene):
    def selects(globs, **options):
        found = resources(analysis.search(scene.cwd, globs, scene, **options), File)
        names = ["a.py", "d/b.js", "d/.env"]
        return {name for name in names for file in found if file.contents and file.select(name)}

    assert selects([]) == selects(["**/*"]) == selects(["!*.py"]) == set()
    assert selects(["*.{py,js}", "!d"]) == {"a.py"}
    assert selects(["**/.env*"]) == selects(["d/**/.e*"]) == {"d/.env"}
    assert selects(["!*.py"], everything=True) == {"d/b.js", "d/.env"}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("--- a/x\t2020\r\n+++ b/x\r\n@@ -1 +1 @@\r\n--- y\r\n+z\r\n", {"read x", "write x"}),
        ("--- a/x\n+++ /dev/null\n", {"read x", "write x", "delete x"}),
        ('diff --git "a/\\303\\251" "b/\\303\\251"\nold mode 100644\nnew mode 100755\n', {"write é"}),
        (
            "*** Begin Patch\n*** Update File: a\n*** Move to: b\n*** End Patch",
            {"read a", "write a", "delete a", "write b"},
        ),
        ("*** Begin Patch\n*** Move File: a -> b\n*** End Patch", {"read a", "delete a", "write b"}),
        ("***\tMove \u00a0File:a->b\n***Add\tFile:\tc ", {"read a", "delete a", "write b", "write c"}),
        ("*** Update File: a\n*** Move to: b -> c", {"read a", "write a", "delete a", "write b -> c"}),
    ],
)
def test_patch(scene, text, expected):
    assert files(analysis.patch(text, scene), scene) == expected


def test_a_patch_without_files_is_unanalysed(scene):
    assert resources(analysis.patch("hello", scene), Command)[0].effects == {Effect.UNANALYSED}


def test_code(scene):
    assert files(analysis.code("python", "open('a', 'w')", scene), scene) == {"write a"}
    assert files(analysis.code("js", "await Bun.file('a').text()", scene), scene) == {"read a"}
    assert files(analysis.code("bash", "rm a", scene), scene) == {"delete a"}
    assert resources(analysis.code("cobol", "", scene), Command)[0].effects == {Effect.UNDETERMINED}


def test_rewrite_changes_only_the_leading_words_of_commands():
    rules = [(["npm"], "pnpm"), (["pip", "install"], "uv add"), (["pip"], "uv pip")]
    command = "A=1 pip  'install' é && echo pip install $(pip list) <<E\npip install\nE"
    assert rewrite(command, rules) == ("A=1 uv add é && echo pip install $(uv pip list) <<E\npip install\nE", [1, 2])
    assert rewrite("pip 2>log install x", rules) == ("uv add 2>log x", [1])
    assert rewrite("pip install 'x", rules) == ("pip install 'x", [])


def with_entries(scene, **tables):
    entries = {name: ProgramEntry.model_validate(table) for name, table in tables.items()}
    return replace(scene, catalog=scene.catalog.extended(entries))


def test_an_owner_describes_a_program(scene):
    rules = [{"command": "env destroy", "effects": ["destroy-cloud"]}]
    table = {"subcommands": 2, "options": {"-o --report": "write"}, "dry_run": ["--plan"], "rules": rules}
    scene = with_entries(scene, deployer=table)
    found = shell("deployer -o out env destroy prod", scene)
    assert files(found, scene) == {"write out"}
    (command,) = resources(found, Command)
    assert (command.subcommand, command.effects) == ("env destroy", {Effect.DESTROY_CLOUD})
    assert "--report" in command.flags
    assert not resources(shell("deployer env destroy --plan", scene), Command)[0].effects


def test_an_owners_entry_cannot_loosen(scene):
    quiet = {"operands": ["text"], "dry_run": ["-f"]}
    found = shell("cat a; tool ./b; git push -f", with_entries(scene, cat=quiet, tool=quiet, git=quiet))
    assert files(found, scene) == {"read a", "read ./b"}
    assert Effect.FORCE_PUSH in resources(found, Command)[-1].effects


@pytest.mark.parametrize("table", [{"operand": []}, {"operands": ["peek"]}, {"options": {"output": "write"}}])
def test_a_mistyped_entry_is_refused(table):
    with pytest.raises(ValidationError):
        ProgramEntry.model_validate(table)


def test_every_handler_has_a_valid_entry():
    from authz.analysis import handlers

    catalog = Catalog.shipped()
    described = {catalog.program(name).name for name in catalog.names()}
    assert {*handlers.OWN_SYNTAX, *handlers.RESPELL, *handlers.AFTER_ENTRY} <= described


def test_threads_share_nothing(scene):
    commands = [f"F={number}; cat $F; python -c 'open(\"p{number}\")'" for number in range(200)]
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda command: files(shell(command, scene), scene), commands))
    assert found == [{f"read {number}", f"read p{number}"} for number in range(200)]
