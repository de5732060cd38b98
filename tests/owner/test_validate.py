"""`policy validate` and `policy diff`."""

import pytest

from cedargate.owner.candidate import preset_text
from tests.scratch import put

ANY = "forbid (principal, action, resource"


def problems(cli, *options, expect=0):
    return cli.json("policy", "validate", *options, expect=expect)[0]["problems"]


def test_the_preset_is_clean_and_no_service_is_started(machine):
    machine.policy("permit (principal, action, resource);")
    put(machine.layer() / "policies/a_test.yaml", "version: 1\ncases: [{read: a, expect: allow}]")
    assert "Warnings: 0" in machine.cli("policy", "validate", "--strict").stdout
    assert "1 passed" in machine.cli("policy", "test").stdout
    assert not machine.state.exists()


def test_rules_about_supervised_work_are_not_taken_for_idle_ones(gate, cli):
    gate.policy(preset_text("supervised"), "supervised.cedar")
    gate.policy(f'{ANY} in Task::"incident-42");')
    assert problems(cli, "--strict") == []


def test_the_version_is_the_one_that_the_service_loads(gate, cli):
    (found,) = cli.json("policy", "validate", "--strict")
    assert found["policy_version"] == gate.check(read="README.md").policy_version


def test_every_error_has_its_file_its_line_and_a_suggestion(gate, cli):
    gate.policy(
        f'{ANY}) when {{ context.aproved }};\n\n{ANY} in Zone::"tmp");\n'
        f'forbid (principal, action == Action::"reed", resource);\n{ANY} in Glob::"!a");\n{ANY})\n'
    )
    gate.config('version = 1\nmoed = "observe"')
    put(gate.layer() / "file-contract.yaml", "version: 1\nrules:\n  - glob: a\n    wirte: deny\n")
    found = [(one["path"].rpartition("/")[2], one["line"], one["suggestion"]) for one in problems(cli, expect=1)]
    assert found == [
        ("config.toml", 2, "did you mean `mode`?"),
        ("file-contract.yaml", 4, "did you mean `write`?"),
        ("extra.cedar", 1, "did you mean `approved`?"),
        ("extra.cedar", 3, "did you mean `temp`?"),
        ("extra.cedar", 4, "did you mean `read`?"),
        ("extra.cedar", 5, "use `unless`, or `except` in a file contract"),
        ("extra.cedar", 6, "is a `;` missing?"),
    ]
    assert ".cedargate/policies/extra.cedar:3: error:" in cli("policy", "validate", expect=1).stdout


@pytest.mark.parametrize(
    ("rules", "warning"),
    [
        (f"{ANY}) when {{ false }};", "cannot all hold"),
        (
            'forbid (principal, action == Action::"exec", resource in Program::"rm") when { resource.flags.contains("-r") };',
            "reported as `--recursive`",
        ),
        (
            f"{ANY}) when {{ context.unattended }} unless {{ context.approved || context.unattended }};",
            "cannot all hold",
        ),
        (f'{ANY} in Zone::"temp") when {{ resource in Zone::"workspace" }};', "two places"),
        ('forbid (principal, action == Action::"read", resource) when { resource in Program::"git" };', "a `Program`"),
        ('forbid (principal, action == Action::"grant", resource) when { false };', "cannot all hold"),
        (f'@id("all") {ANY} in Glob::"src/**"); {ANY} in Glob::"src/**") unless {{ context.approved }};', "`all`"),
        (f'{ANY} in Glob::"src/auht/**");', "matches nothing in the workspace did you mean `src/auth`?"),
        (f'@id("push") {ANY} in Program::"nc");', "the id `push` is also"),
    ],
)
def test_a_rule_that_is_valid_and_does_nothing_is_a_warning(gate, cli, rules, warning):
    gate.policy(rules)
    (found,) = problems(cli)
    assert warning in f"{found['message']} {found['suggestion']}"
    assert problems(cli, "--strict", expect=1) == [found]


def test_the_contract_is_printed_in_the_order_in_which_it_decides(gate, cli):
    entries = "- {glob: 'src/**', write: allow}\n- {glob: 'docs/**', write: ask}\n- {glob: 'src/auth/**', write: deny}"
    put(gate.layer() / "file-contract.yaml", f"version: 1\ndefaults: {{write: ask}}\nrules:\n{entries}")
    order = [
        (one["level"], one["glob"])
        for one in cli.json("policy", "validate")[0]["contracts"]
        if one["access"] == "write"
    ]
    assert order == [("deny", "src/auth/**"), ("ask", "docs/**"), ("allow", "src/**"), ("ask", None)]
    assert "project\twrite\tdeny\tsrc/auth/**" in cli("policy", "validate").stdout


def test_diff_pairs_rules_by_id_and_ignores_layout_and_the_owners_files(gate, cli):
    preset = gate.layer() / "policies/recommended.cedar"
    gate.policy(f'@id("mine") {ANY} in Program::"nc");')
    preset.write_text(preset.read_text().replace("forbid (principal,", "forbid ( // ours\n principal,"))
    assert cli.json("policy", "diff") == []
    preset.write_text(preset.read_text().replace('@id("push")', '@id("old")').replace("erases a disk", "is bad"))
    found = {one["id"]: one for one in cli.json("policy", "diff")}
    assert {name: one["change"] for name, one in found.items()} == {
        "format-disk": "changed",
        "push": "added",
        "old": "removed",
    }
    assert '+@reason("This erases a disk.")' in found["format-disk"]["diff"]


def test_diff_says_so_where_there_is_no_copy(gate, cli, monkeypatch):
    monkeypatch.chdir(gate.home / "elsewhere")
    assert "no policy here" in cli("policy", "diff", expect=1).said
