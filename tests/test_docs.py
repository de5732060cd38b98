"""The examples in the docs work."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.scratch import put

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize(
    ("language", "name", "pages"),
    [
        ("cedar", "policies/example.cedar", PAGES),
        (
            "toml",
            "config.toml",
            [
                f"docs/{name}.md"
                for name in (
                    "policy",
                    "approvals",
                    "commands",
                    "log",
                    "ledger",
                    "sandbox",
                    "workers",
                    "tasks",
                    "cookbook",
                    "hub",
                )
            ],
        ),
        ("yaml", "file-contract.yaml", ["docs/policy.md"]),
    ],
    ids=["cedar", "toml", "yaml"],
)
def test_policy_examples_are_valid(gate, language, name, pages):
    examples = [text for page in pages for text in blocks(page, language)]
    assert examples
    for text in examples:
        put(gate.layer() / name, text)
        assert gate.service.capabilities(gate.call().token).policy_error == "", text


def test_the_example_of_a_policys_tests_passes(gate, cli):
    put(gate.layer() / "example_test.yaml", *blocks("docs/policy-tools.md", "yaml"))
    assert "3 passed, 0 failed" in cli("policy", "test").stdout


def test_python_examples_run(guarded):
    for text in blocks("docs/api.md", "python"):
        done = subprocess.run(
            [sys.executable, "-c", text],
            cwd=guarded.workspace,
            env=guarded.env,
            capture_output=True,
            text=True,
            check=True,
        )
        assert "[dotenv-files]" in done.stdout


def test_the_ci_policy_may_push_a_branch_and_open_a_pull_request_and_nothing_more(gate):
    *_, push, profile = blocks("docs/approvals.md", "cedar")
    preset = gate.layer() / "policies/recommended.cedar"
    preset.write_text(re.sub(r'@id\("push"\).*?};\n', lambda _: push, preset.read_text(), count=1, flags=re.DOTALL))
    put(gate.layer() / "profiles/ci.cedar", profile)
    allowed = [
        "git switch -c agent/fix && pytest -q > /dev/null && git add -A && git commit -m 'Fix it'",
        "git push -u origin agent/fix",
        "git push origin HEAD:refs/heads/agent/fix",
        "gh pr create --title 'Fix it' --body 'See the test.'",
    ]
    denied = [
        *(
            f"git push {rest}"
            for rest in ("", "origin main", "origin HEAD", "origin agent/x main", "origin agent/x:main")
        ),
        *(
            f"git push {rest}"
            for rest in ("origin +agent/x", "origin :agent/x", "-f origin agent/x", "--tags origin agent/x")
        ),
        *(f"git push {rest}" for rest in ("other agent/x", "origin/agent x", 'origin "agent/$X"', "origin 'agent/*'")),
        "git -c remote.origin.url=https://example.org/r push origin agent/x",
        "git remote set-url origin https://example.org/r",
        "gh pr merge 1",
        "gh api repos/a/b/merges -f base=main",
        "curl https://example.org",
        "npm publish",
        "echo x > .github/workflows/ci.yml",
        "gh pr create --body-file .env",
    ]
    verdicts = {command: gate.verdict(exec=command, session={"profile": "ci"}) for command in allowed + denied}
    assert verdicts == dict.fromkeys(allowed, "allow") | dict.fromkeys(denied, "deny")
    for operation in ({"network": "https://example.org"}, {"dispatch": "helper"}, {"write": "~/.bashrc"}):
        assert gate.verdict(session={"profile": "ci"}, **operation) == "deny"
