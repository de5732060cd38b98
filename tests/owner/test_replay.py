"""`policy replay`."""

import shutil

import pytest

from tests.scratch import put

FORBID = '@id("new") forbid (principal, action, resource in {});'
COMMANDS = [
    "cat README.md src/app.py",
    "cat notes.txt",
    "git push origin main",
    "rm -rf build",
    "rm -rf src",
    "sh scripts/build.sh",
    "cat docs/ghp_" + "a1B2" * 9,
    "tool --password hunter2x go",
    "curl https://api.example.org",
    "touch ~/.bashrc",
]


@pytest.fixture
def replay(gate, cli):
    def run(rules="", *options, edit=("", ""), expect=0):
        candidate = gate.root / "candidate"
        shutil.copytree(gate.layer(), candidate, dirs_exist_ok=True)
        preset = candidate / "policies/recommended.cedar"
        preset.write_text(preset.read_text().replace(*edit))
        if rules:
            put(candidate / "policies/new.cedar", rules)
        flips = cli.json("policy", "replay", candidate, *options, expect=expect)
        return {flip["operations"][0]["target"]: (flip["change"], *flip["possible"], *flip["rules"]) for flip in flips}

    return run


@pytest.fixture
def worked(gate):
    gate.policy('forbid (principal, action, resource is Command) when { resource.operands.contains("hunter2x") };')
    gate.config('[profiles.ci]\n[[rewrites]]\nid = "uv"\nmatch = "pip"\nreplace = "uv pip"')
    for command in [*COMMANDS, "pip list"]:
        gate.check(exec=command)
    gate.check(write="AGENTS.md", session={"profile": "ci"})
    gate.service.answer(gate.check(write=".envrc", session={"prompts": False}).approval, 0, approve=True)
    gate.check(write=".envrc")
    gate.check(read="")


@pytest.mark.parametrize("rules", ["", "// another version, with the same rules"])
def test_the_unchanged_policy_flips_nothing(worked, replay, rules):
    assert replay(rules, "--fail-on-looser") == {}


def test_a_new_glob_is_matched_against_paths_as_they_were(gate, worked, replay):
    shutil.rmtree(gate.workspace / "src")
    assert replay(FORBID.format('Glob::"{src/app.py,scripts/*.sh,~/.bashrc}"'), "--fail-on-looser") == {
        "cat README.md src/app.py": ("stricter", "deny", "new"),
        "sh scripts/build.sh": ("stricter", "deny", "new"),
        "touch ~/.bashrc": ("stricter", "deny", "new"),
    }


def test_what_gets_looser_is_put_down_to_its_rule_and_fails_the_flag(gate, cli, worked, replay):
    edit = 'Effect::"push")', 'Effect::"force-push")'
    assert replay(edit=edit) == {"git push origin main": ("looser", "allow", "push")}
    assert replay("", "--fail-on-looser", edit=edit, expect=1)
    assert "1 looser, ask -> allow: push" in cli("policy", "replay", gate.root / "candidate").stdout


@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        (FORBID.format('Glob::"docs/ghp*"'), {"cat docs/[redacted:token]": ("undecidable", "allow", "deny")}),
        (FORBID.format('Glob::"build/*.map"'), {"rm -rf build": ("undecidable", "allow", "deny")}),
        (FORBID.format('Glob::"elsewhere/*.o"'), {}),
    ],
)
def test_a_verdict_that_turns_on_what_the_record_lacks_is_undecidable(worked, replay, rules, expected):
    assert replay(rules) == expected


def test_a_changed_rule_on_a_redacted_word_is_undecidable_and_may_be_looser(gate, worked, replay):
    gate.policy('forbid (principal, action, resource is Command) when { resource.operands.contains("other") };')
    assert replay("", "--fail-on-looser", expect=1)["tool --password [redacted:password] go"][0] == "undecidable"


def test_time_and_worktrees_are_as_they_were(gate, replay):
    gate.sh("git worktree add -q ../tree")
    gate.check(read="src/app.py", session={"workspace": str(gate.workspace.parent / "tree")})
    gate.sh("git worktree remove ../tree")
    rule = FORBID.format('Glob::"src/**"')[:-1]
    assert replay(rule + " when { context.now < 1000 };") == {}
    assert replay(rule + " when { context.now > 1000 };") == {"src/app.py": ("stricter", "deny", "new")}


def test_an_export_stands_in_for_the_log_and_an_empty_log_does_not_pass(gate, cli, replay):
    assert replay("", "--fail-on-looser", expect=1) == {}
    gate.check(network="https://api.example.org")
    cli("log", "export", "all.jsonl")
    assert len(replay(FORBID.format('Domain::"example.org"'), "--from", "all.jsonl")) == 1
    assert "line 1" in cli("policy", "replay", ".", "--from", "README.md", expect=1).said
    export = gate.workspace / "all.jsonl"
    export.write_text("".join(export.read_text().splitlines(keepends=True)[:-1]))
    assert "cut short" in cli("policy", "replay", ".cedargate", "--from", "all.jsonl", expect=1).said


UNMET = '@id("unmet") @approver("lead") forbid (principal, action in Action::"change", resource) %s;'
LIST = 'when { resource in [Glob::"a/**", Glob::"b/**"] } unless { context.approved }'


@pytest.mark.parametrize(
    ("edit", "looser"),
    [
        ((UNMET % LIST, ""), True),
        (("@id", "@observe @id"), True),
        ((', Glob::"b/**"', ""), True),
        ((' in Action::"change"', ' == Action::"delete"'), True),
        (("approved", "approved || context.unattended"), True),
        (('@approver("lead")', ""), True),
        (('"unmet")', '"renamed") @reason("Why.")'), False),
        (('"b/**"', '"b/**", Glob::"c/**"'), False),
        ((" unless { context.approved }", ""), False),
        ((' in Action::"change"', ""), False),
    ],
)
def test_a_rule_that_no_recorded_call_met_fails_the_flag_if_it_gets_looser(gate, cli, edit, looser):
    gate.policy(UNMET % LIST)
    gate.check(read="README.md")
    gate.policy((UNMET % LIST).replace(*edit))
    said = cli("policy", "replay", gate.layer(), "--fail-on-looser", expect=int(looser)).said
    assert ("the forbid `unmet`" in said) == looser


def test_so_does_a_wider_role_and_a_rule_that_is_newer_than_the_last_call(gate, cli):
    gate.check(read="README.md")
    gate.policy(UNMET % LIST)
    candidate = shutil.copytree(gate.layer(), gate.root / "candidate")
    cli("policy", "replay", candidate, "--fail-on-looser")
    put(candidate / "config.toml", 'roles.lead = ["someone"]')
    assert "`lead` gains someone" in cli("policy", "replay", candidate, "--fail-on-looser", expect=1).said
    (candidate / "policies/extra.cedar").unlink()
    assert "the forbid `unmet`" in cli("policy", "replay", candidate, "--fail-on-looser", expect=1).said
    gate.policy("forbid (", "broken.cedar")
    assert "cannot be compared" in cli("policy", "replay", candidate, "--fail-on-looser", expect=1).said


@pytest.mark.parametrize(
    ("permits", "named"),
    [
        ('permit (principal, action == Action::"read", resource in Zone::"workspace");', ""),
        ('@id("wide") permit (principal, action, resource);', "the permit `wide`"),
        ("", "the ci profile policy no longer holds"),
    ],
)
def test_so_does_a_wider_permit_even_in_a_profile(gate, cli, permits, named):
    profile = put(gate.layer() / "profiles/ci.cedar", 'permit (principal, action == Action::"read", resource);')
    gate.check(read="README.md")
    profile.write_text(permits)
    assert named in cli("policy", "replay", gate.layer(), "--fail-on-looser", expect=int(bool(named))).said
