"""The examples in the docs work."""

import re
import shlex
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


@pytest.mark.parametrize(
    ("page", "expected"),
    [
        ("using", ["refused, and logged as", "dotenv-files", "+ttl = 60"]),
        ("owning", ["2 passed, 0 failed", "auth-needs-a-human", "dotenv-files"]),
        ("auditing", ["+ttl = 120", "The export is intact", "Frozen: SESSION"]),
    ],
)
def test_each_command_of_a_manual_works(guarded, page, expected):
    """After a session that has changed a file, been denied another, and has a call waiting."""
    session, path = "5f0c2a9e-1b7d", guarded.workspace / "src/auth/token.py"
    edit = "Write", {"file_path": str(path), "content": "ttl = 120\n"}
    guarded.hook(*edit, session_id=session, tool_use_id="edit")
    put(path, edit[1]["content"])
    guarded.send(guarded.payload(*edit, "PostToolUse", session_id=session, tool_use_id="edit"), "PostToolUse")
    guarded.hook("Read", {"file_path": ".env"}, session_id=session)
    asking = "import cedargate; print(cedargate.Client().check('exec', 'git push').approval)"
    words = {
        "SESSION": session[:8],
        "DECISION": guarded.json("log", "--verdict", "deny")[0]["id"][:8],
        "APPROVAL": guarded.sh(shlex.join([sys.executable, "-c", asking])).strip(),
        "KEY": guarded.cli("log", "key").stdout.strip(),
    }
    said = ""
    steps = r"(?ms)^(?:`(\S+)`:\n\n```\w+|```sh)\n(.*?)^```"
    for name, text in re.findall(steps, (ROOT / f"docs/{page}.md").read_text()):
        if name:
            put(guarded.workspace / name, text)
            continue
        for line in re.sub("|".join(words), lambda word: words[word[0]], text).splitlines():
            said += guarded.sh(f"echo y | {line}").replace(session, "SESSION")
    assert [text for text in expected if text not in said] == [], said
