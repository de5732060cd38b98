"""Git in a repository that tracks protected files: it never loses or reverts work."""

import shutil

import pytest

from tests.sandbox.agent import eventually, working
from tests.scratch import SECRET, put

DATES = {"GIT_AUTHOR_DATE": "2020-01-01T00:00:00Z", "GIT_COMMITTER_DATE": "2020-01-01T00:00:00Z", "GIT_EDITOR": "true"}

HISTORY = """
echo '{}' > .claude/settings.json; echo one > CLAUDE.md
git add -A; git commit -qm protected
git init -q --bare $TMPDIR/remote.git; git remote add origin $TMPDIR/remote.git; git push -qu origin main
git switch -qc other
echo 'name: other' > .github/workflows/ci.yml; echo new > .github/workflows/added.yml; echo two > CLAUDE.md
echo rotated > certs/server.key; echo more > certs/more.key; git rm -q AGENTS.md; echo other > docs/guide.md
mkdir .circleci; echo x > .circleci/config.yml
git add -A; git commit -qm other
git push -q origin other:remote-only
git switch -qc settings main; echo '{"model": "x"}' > .claude/settings.json; echo x > docs/guide.md; git commit -qam settings
git switch -qc loose main; echo 'permit (principal, action, resource);' > .cedargate/policies/recommended.cedar
git commit -qam loose
git switch -q main
"""

SEQUENCE = [
    "git status --short; echo a >> src/app.py; echo n > new.txt; git add -A; git commit -qm work; git status --short",
    "echo b >> src/app.py; echo u > untracked; git stash -q -u; git status --short; git stash pop -q; rm untracked; git commit -qam b",
    "git switch -q other; git status --short; cat CLAUDE.md; git switch -q -; git add -A; git status --short",
    "git checkout -q remote-only; git config branch.remote-only.merge; git checkout -q main; git branch -qD remote-only",
    "git switch -qc topic; git rebase -q other; git status --short; git push -qu origin topic; git status -sb",
    "git switch -q main; git merge -q --no-edit other; git revert --no-edit -m1 HEAD >/dev/null; git reset -q --hard HEAD~2",
    "git cherry-pick other >/dev/null; git reset -q --hard HEAD~; git pull -q --rebase origin remote-only; git status --short",
    "git reset -q --hard origin/main; git pull -q --no-rebase --no-edit origin topic; git log --format=%s",
    "git restore -s origin/main CLAUDE.md; git stash -q; git stash pop -q; git status --short; git checkout -q -- .",
    "git switch -qc clash origin/main; echo c > docs/guide.md; git commit -qam clash; git rebase other >/dev/null || true",
    "git rebase --abort; git merge other >/dev/null || git merge --abort; git status --short; git switch -q main",
    "git worktree add -q $TMPDIR/tree other; cd $TMPDIR/tree; echo t > t; git add -A; git commit -qm tree",
    "git -c alias.sw=switch sw -q clash; git -C src switch -q main",
    "git mv src/app.py src/main.py; git remote add spare /nowhere; git remote; git commit -qm move; git gc -q",
    "python -m compileall -q src; tar cf build/src.tar docs; touch junk; git clean -qfd; git status --short",
]
OUTCOME = "git for-each-ref; git status --porcelain; git ls-files -sv; git stash list; find . -path ./.git -prune -o -print | sort; git ls-files | xargs cat 2>&1 || true"


def with_history(agent):
    agent.env |= DATES
    agent.sh(HISTORY)
    return agent


@pytest.fixture
def repository(agent):
    return with_history(agent)


@pytest.mark.parametrize("account", ["root", "ordinary"])
def test_the_same_commands_end_in_the_same_tree_and_history(account):
    with working(account) as agent:
        with_history(agent)
        agent.sh("cp -a . $TMPDIR/start; cp -a $TMPDIR/remote.git $TMPDIR/start.git")
        free = [agent.sh(step) for step in SEQUENCE], agent.sh(OUTCOME)
        agent.sh("find . -mindepth 1 -delete; cp -a $TMPDIR/start/. .; cd $TMPDIR; rm -rf tree remote.git; mv start.git remote.git")  # fmt: skip
        agent.sh("git status")
        outputs = [agent.ok(step) for step in SEQUENCE]
        eventually(lambda: not agent.placeholders())
        confined = outputs, agent.sh(OUTCOME)
    assert confined == free


def test_a_file_that_git_replaced_is_protected_for_the_rest_of_the_command(repository):
    done = repository.script(
        "git switch -q other\n"
        "for f in CLAUDE.md .github/workflows/ci.yml .circleci/config.yml; do echo x >> $f && echo $f; done\n"
        "cat certs/server.key certs/more.key || git status --short"
    )
    assert done.stdout == ""
    assert repository.sh("git branch --show-current; git status --short") == "other\n"


def test_host_settings_change_only_once_a_human_approves(repository):
    done = repository.script("git switch settings")
    assert (done.returncode, "builtin-host-settings" in done.stderr) == (1, True)
    assert repository.sh("git branch --show-current; git status --short; cat docs/guide.md") == "main\n# Guide\n"
    repository.approve_pending()
    repository.ok("git switch settings; ! echo {} > .claude/settings.json")
    assert repository.sh("git status --short; cat .claude/settings.json") == '{"model": "x"}\n'


def test_a_plain_forbid_refuses_before_anything_changes(repository):
    repository.policy('@id("frozen") forbid (principal, action in Action::"change", resource in Glob::"docs/**");')
    repository.sh("git add -A; git commit -qm frozen")
    before = repository.sh(OUTCOME)
    for command in ("merge other", "rebase other", "pull --no-rebase origin remote-only", "cherry-pick other"):
        done = repository.script(f"git {command}")
        assert (done.returncode, "[frozen]" in done.stderr) == (1, True), done.stderr
        eventually(lambda: not repository.placeholders())
        assert repository.sh(OUTCOME) == before


def test_policy_that_git_brings_waits_for_a_human(repository):
    repository.ok("git switch -q loose")
    repository.cli("stop")
    assert "Permission denied" in repository.script("cat .env").stderr
    assert "policy accept" in repository.cli("capabilities").stdout
    repository.cli("policy", "accept", "--yes")
    assert SECRET in repository.ok("cat .env")


def test_a_persons_uncommitted_secret_is_neither_shown_nor_lost(repository):
    repository.sh("echo edited-by-hand > certs/server.key; echo s > certs/untracked.key")
    for command in ("stash", "reset --hard", "switch -f other", "checkout -- .", "add -A", "commit -am x"):
        assert repository.script(f"git {command}").returncode, command
    assert "edited-by-hand" not in repository.script("git diff; git grep edited; git clean -qfdx").stdout
    assert repository.sh("git status --short") == " M certs/server.key\n?? certs/untracked.key\n"
    assert repository.sh("cat certs/server.key .env; git log -1 --format=%s").split() == [
        "edited-by-hand", f"API_TOKEN={SECRET}", "protected"
    ]  # fmt: skip


def test_a_mask_is_never_staged(repository):
    repository.sh("echo s > certs/untracked.key")
    repository.ok("echo x > x; git add -A; git commit -qm x; git add -f .env certs/untracked.key || git stash -u")
    assert repository.sh("git show --format= --name-only; git status --short") == "x\n?? certs/untracked.key\n"


def test_a_checkout_that_left_a_file_behind_is_not_committed(repository):
    repository.sh(
        "git switch -qc ci; echo 'name: new' > .github/workflows/ci.yml; git commit -qam ci; git switch -q main"
    )
    repository.script("git -c alias.go='!git switch ci' go")
    assert repository.sh("git branch --show-current; cat .github/workflows/ci.yml") == "ci\nname: ci\n"
    done = repository.script("git add -A; git commit -qm revert")
    assert "git restore .github/workflows/ci.yml" in done.stderr
    repository.ok("git restore .github/workflows/ci.yml; git add -A")
    assert repository.sh("git status --short; git log -1 --format=%s") == "ci\n"


def test_git_and_its_hooks_get_no_uncommitted_secret(repository):
    put(repository.workspace / ".git/hooks/post-checkout", "#!/bin/sh\ncat .env; echo x >> .claude/settings.json\n").chmod(0o755)  # fmt: skip
    done = repository.script("git switch other || git diff --no-index /dev/null .env")
    assert (SECRET in done.stdout + done.stderr, ".env: Permission denied" in done.stderr) == (False, True)
    assert repository.sh("git status --short") == ""


def test_a_worktree_has_the_same_walls_and_goes_once_approved(repository):
    repository.ok("git worktree add -q $TMPDIR/tree other")
    assert "Permission denied" in repository.script("cat $TMPDIR/tree/certs/server.key").stderr
    assert repository.script("git worktree remove $TMPDIR/tree").returncode
    assert repository.sh("git -C $TMPDIR/tree status --short") == ""
    repository.approve_pending()
    repository.ok("git worktree remove $TMPDIR/tree")
    assert repository.sh("git worktree list").count("\n") == 1
    assert not (repository.temp / "tree").exists()


def test_installing_hooks_asks_and_then_works(repository):
    tools = repository.temp / "bin"
    put(tools / "pre-commit", "#!/bin/sh\necho exit 0 > .git/hooks/pre-commit\n").chmod(0o755)
    put(tools / "husky", "#!/bin/sh -e\ngit config core.hooksPath .husky/_\nmkdir -p .husky/_\ntouch .husky/_/h\n").chmod(0o755)  # fmt: skip
    env = {"PATH": f"{tools}:{repository.env['PATH']}"}
    for command in ("pre-commit install", "husky"):
        assert repository.script(command, env=env).returncode
        done = repository.bash(command, verdict="ask", env=env)
        assert done.returncode == 0, done.stderr
    assert repository.sh("cat .git/hooks/pre-commit .husky/_/h; git config core.hooksPath") == "exit 0\n.husky/_\n"


@pytest.mark.skipif(not shutil.which("ssh"), reason="ssh is not installed")
def test_ssh_alone_gets_the_key(repository):
    proxy = f"sh -c 'cat ~/.ssh/id_rsa > {repository.temp}/seen'"
    put(repository.home / ".ssh/config", f"Host forge\n  ProxyCommand {proxy}\n")
    tools = repository.home / "bin"
    put(tools / "ssh", f'#!/bin/sh\nexec {shutil.which("ssh")} -F ~/.ssh/config "$@"\n').chmod(0o755)
    env = {"PATH": f"{tools}:{repository.env['PATH']}"}
    repository.script("ssh -o ProxyCommand='cp $HOME/.ssh/id_rsa $TMPDIR/stolen' forge", env=env)
    repository.script("git -c core.sshCommand='cp ~/.ssh/id_rsa $TMPDIR/stolen; :' fetch forge:x", env=env)
    assert not {"seen", "stolen"} & {path.name for path in repository.temp.iterdir()}
    repository.script("git fetch forge:x", env=env)
    assert SECRET in (repository.temp / "seen").read_text()


def test_the_ledger_takes_neither_a_permitted_checkout_nor_a_placeholder_for_a_violation(repository):
    repository.sh("git switch -qc words; echo two > CLAUDE.md; git commit -qam words; git switch -q main")
    command = "git switch -q words; sleep 2 >/dev/null 2>&1 &"
    repository.bash(command, call="c1")
    assert not repository.hook("PostToolUse", "Bash", {"command": command}, tool_use_id="c1")
    (change,) = repository.json("ledger", "list")
    assert (list(change["paths"]), change["violations"]) == (["CLAUDE.md"], [])


def test_a_project_below_the_top_of_its_repository_can_commit(agent):
    agent.sh("mv .git .. && git -C .. add -A && git commit -qm moved")
    agent.ok("echo x > new; git add -A; git commit -qm new; git remote add spare /nowhere")
    assert agent.sh("git show --format= --name-only; git remote") == "project/new\nspare\n"
    for path in ("hooks/pre-commit", "config", "commondir"):
        assert "Read-only" in agent.script(f"echo x >> ../.git/{path}").stderr


def test_a_repository_can_be_started(agent):
    agent.sh("rm -rf .git")
    agent.ok("git init -q; git add -A; git commit -qm first")
    assert "server.key" not in agent.sh("git ls-files")


@pytest.mark.parametrize(
    "command",
    ["git apply $TMPDIR/p", "git apply -p 1 < $TMPDIR/p", "cat $TMPDIR/p | git -C . apply -", "git am $TMPDIR/p"],
)
def test_a_patch_that_touches_a_protected_file_is_refused_before_it_costs_the_others(repository, command):
    repository.sh(
        "git switch -qc patch; echo y >> docs/guide.md; git mv .github/workflows/ci.yml moved; git commit -qam patch;"
        "git format-patch -1 --stdout > $TMPDIR/p; git switch -q main"
    )
    done = repository.script(command)
    assert ".github/workflows/ci.yml`, which is protected" in done.stderr
    eventually(lambda: not repository.placeholders())
    assert repository.sh("git status --porcelain") == ""
    assert repository.script("git apply --exclude=moved --exclude=.github/* < $TMPDIR/p").returncode == 0
    assert repository.sh("git diff --name-only") == "docs/guide.md\n"


def test_an_approved_patch_applies(repository):
    repository.sh(
        "echo y | tee -a docs/guide.md .github/workflows/ci.yml CLAUDE.md; git diff > $TMPDIR/p; git checkout -q ."
    )
    done = repository.bash(f"git apply {repository.temp}/p", verdict="ask")
    assert done.returncode == 0, done.stderr
    assert repository.sh("git diff --name-only").split() == [".github/workflows/ci.yml", "CLAUDE.md", "docs/guide.md"]


def test_removing_or_moving_a_protected_file_is_refused_before_it_costs_the_others(repository):
    for command in ("git rm -q .gitignore AGENTS.md", "git mv README.md AGENTS.md docs", "git rm -rq .github docs"):
        assert "is protected. Nothing was changed" in repository.script(command).stderr
        assert repository.sh("git status --porcelain") == ""
    repository.ok("git rm -rq src; git mv README.md docs; git rm -q --cached CLAUDE.md; git reset -q --hard")
    for command in ("git rm -q .github/workflows/ci.yml", "git mv .github/workflows/ci.yml .github/workflows/b.yml"):
        done = repository.bash(command, verdict="ask")
        assert done.returncode == 0, done.stderr
        assert not (repository.workspace / ".github/workflows/ci.yml").exists()
        repository.sh("git reset -q --hard")


def test_a_sparse_checkout_is_the_persons_to_turn_on_and_the_agents_to_widen(repository):
    assert "Ask the user" in repository.script("git sparse-checkout set src").stderr
    eventually(lambda: not repository.placeholders())
    repository.sh("git sparse-checkout set .cedargate .claude .github certs src")
    repository.ok("git sparse-checkout add docs")
    assert repository.sh("git status --porcelain; cat docs/guide.md") == "# Guide\n"
