"""Where paths lead, and what counts as the workspace."""

import itertools
import os
import shutil

import pytest

from authz.errors import InputError
from authz.facts import paths
from authz.places import INSTALLED_AT
from authz.service import judge
from tests.scratch import put


@pytest.mark.parametrize(
    ("action", "path", "expected"),
    [
        ("read", "notes.txt", "deny"),
        ("delete", "notes.txt", "allow"),
        ("read", ".ENV", "deny"),
        ("read", "new\nline/.env", "deny"),
        ("read", ".env.example", "allow"),
        ("read", "~/.ssh/id_rsa", "deny"),
        ("read", "/etc/ssl/certs/ca.pem", "allow"),
        ("write", "out/keep.txt", "ask"),
        ("write", "out/../x", "ask"),
        ("delete", "out", "allow"),
        ("write", "/tmp/scratch/x", "allow"),
        ("write", "/dev/stdout", "allow"),
        ("write", "../project-2/x", "ask"),
        ("delete", "src", "deny"),
        ("delete", "src/auth", "allow"),
        ("delete", ".github", "ask"),
        ("delete", ".", "deny"),
        ("delete", "/", "deny"),
        ("write", "~/.claude/plans/p.md", "allow"),
        ("write", "~/.claude/settings.json", "deny"),
        ("write", "~/.config/cedargate/policies/a.cedar", "deny"),
        ("read", "~/.local/state/cedargate/keys/admin", "deny"),
        ("write", f"{INSTALLED_AT}/hooks/cedargate_shim.py", "deny"),
        ("write", ".git/hooks/pre-commit", "deny"),
        ("read", "a\0b", "deny"),
        ("read", "", "deny"),
    ],
)
def test_verdicts(shared_gate, action, path, expected):
    assert shared_gate.verdict(**{action: path}) == expected


def test_a_working_directory_does_not_move_the_workspace(gate):
    assert gate.verdict(write="x", call={"cwd": str(gate.home / "elsewhere")}) == "ask"
    assert gate.verdict(write="../.github/workflows/x.yml", call={"cwd": "src"}) == "ask"


def test_a_project_reached_through_a_link_is_quiet(gate):
    (gate.home / "door").symlink_to(gate.workspace)
    session = {"workspace": str(gate.home / "door")}
    assert gate.verdict(write=gate.home / "door/src/app.py", session=session) == "allow"
    assert gate.verdict(write=gate.home / "door/AGENTS.md", session=session) == "ask"


def test_a_protected_place_that_is_a_link_protects_its_target(gate):
    assert gate.verdict(read="~/dotfiles/aws/credentials") == "allow"
    (gate.home / "dotfiles").mkdir()
    shutil.move(gate.home / ".aws", gate.home / "dotfiles/aws")
    (gate.home / ".aws").symlink_to("dotfiles/aws")
    assert gate.verdict(read="~/dotfiles/aws/credentials") == "deny"
    (gate.layer() / "policies/linked.cedar").symlink_to(put(gate.workspace / "docs/rules.txt", "// none yet"))
    assert gate.verdict(write="docs/rules.txt") == "deny"


def test_so_does_a_file_that_is_linked_into_one_and_a_chain_that_is_turned(gate):
    gate.sh("mkdir ~/dotfiles envs; touch ~/dotfiles/work envs/a envs/b; ln -sf ../dotfiles/work ~/.aws/credentials")
    gate.sh("ln -s a envs/current; ln -s envs/current .env.local; ln -s loop loop; sleep 0.2")
    paths = "~/dotfiles/work", "~/dotfiles/other", "envs/a", "envs/b"
    assert [gate.verdict(read=path) for path in paths] == ["deny", "allow", "deny", "allow"]
    gate.sh("ln -sfn b envs/current; sleep 0.2")
    assert [gate.verdict(read=path) for path in paths] == ["deny", "allow", "allow", "deny"]
    gate.sh("ln -sfn current envs/current")
    assert gate.verdict(read="envs/b") == "allow", "a chain that has become a loop stops nothing else"


def test_a_link_loop_and_an_undecodable_name_get_an_answer(gate):
    (gate.workspace / "loop").symlink_to("loop")
    assert gate.verdict(read="loop/.env") == "deny"
    put(gate.workspace / "odd" / os.fsdecode(b"\xff.key"), "")
    assert "private-keys" in gate.check(delete="odd").message
    assert "private-keys" in gate.check(exec="cat odd/*").message


@pytest.mark.parametrize("place", ["../second", ".claude/worktrees/w"])
def test_a_worktree_is_a_workspace_under_the_same_policy(gate, place):
    gate.policy('forbid (principal, action, resource in Glob::"/docs/**");')
    assert gate.verdict(write="../second/src/app.py") == "ask"
    gate.sh(f"git worktree add -q {place}")
    tree = (gate.workspace / place).resolve()
    for start in (gate.workspace, tree, tree / "src"):
        verdicts = [
            gate.verdict(write=tree / name, session={"workspace": str(start)})
            for name in ("src/app.py", ".github/workflows/ci.yml", "docs/guide.md", ".claude/settings.json")
        ]
        assert verdicts == ["allow", "ask", "deny", "deny"]


def test_a_forged_worktree_entry_claims_nothing(gate):
    put(gate.workspace / ".git/worktrees/x/gitdir", f"{gate.home}/.git\n")
    assert gate.verdict(write="~/.bashrc") == "ask"


def test_the_hosts_temp_directory_counts_unless_it_holds_home(gate):
    assert gate.verdict(write="~/tmp/x", session={"temp_dir": str(gate.home / "tmp")}) == "allow"
    assert gate.verdict(write="~/.bashrc", session={"temp_dir": str(gate.home)}) == "ask"


def test_a_tree_costs_one_query_for_each_kind_of_entry(gate):
    for n in range(2000):
        put(gate.workspace / f"node_modules/p{n % 50}/f{n}.js", "")
    answer = gate.dry_run(exec="rm -rf node_modules")
    assert gate.verdict(exec="rm -rf node_modules") == "allow"
    assert len(answer.accesses) <= 4


def test_running_out_of_time_does_not_allow(gate, monkeypatch):
    monkeypatch.setattr(judge, "BUDGET_S", -1)
    decision = gate.check(delete="node_modules", session={"prompts": False})
    assert "more files than can be checked" in decision.message
    with pytest.raises(InputError, match="only be approved once"):
        gate.service.answer(decision.approval, 3600, approve=True)


def test_a_domain_rule_covers_subdomains_and_nothing_else(gate):
    gate.policy('forbid (principal, action, resource in Domain::"example.com");')
    urls = [
        "https://a.EXAMPLE.com./x",
        "https://x@example.com:8",
        "https://notexample.com",
        "https://example.com@x.org",
    ]
    assert [gate.verdict(network=url) for url in urls] == ["deny", "deny", "allow", "allow"]


def test_a_slow_walk_does_not_hide_a_plain_deny(gate, monkeypatch):
    monkeypatch.setattr(judge, "BUDGET_S", -1)
    assert gate.verdict(exec="cp -r docs /tmp/a; cat .env") == "deny"


@pytest.mark.parametrize("start", [".", "elsewhere", "/"])
def test_home_is_never_the_workspace(gate, start):
    gate.policy((gate.layer() / "policies/recommended.cedar").read_text(), layer="user")
    gate.sh("git init -q", cwd=gate.home)
    assert gate.verdict(write="~/.bashrc", session={"workspace": str(gate.home / start)}) == "ask"


def test_the_kernels_shortcut_gives_the_names_that_walking_a_path_gives(gate, monkeypatch):
    (gate.workspace / "dangling").symlink_to("nowhere/.env")
    (gate.workspace / "loop").symlink_to("loop")
    names = ["src", "README.md", "notes.txt", "out", "dangling", "loop", "missing", "..", ".", "", "é"]
    given = [f"{gate.workspace}/{'/'.join(parts)}" for parts in itertools.product(names, repeat=3)]
    given += ["/", "/proc/self/cwd/.env", "/dev/stdin", "/dev/fd/0", f"/proc/{os.getpid()}/root{gate.workspace}"]

    def found():
        return [paths.look(path, str(gate.workspace), follow=follow) for path in given for follow in (True, False)]

    quick = found()
    assert paths.plainly_directory(f"{gate.workspace}/src/missing.py") is False
    monkeypatch.setattr(paths, "plainly_directory", lambda _: None)
    assert quick == found()
