"""`policy suggest` and `policy import`."""

import hashlib
import json

import yaml
from markdown_it import MarkdownIt

from tests.scratch import put

TOKEN = "ghp_" + "a1B2" * 9
WORK = [
    ("Read", {"read": "src/app.py"}),
    ("Edit", {"write": 'src/we"ird*.py'}),
    ("Bash", {"exec": "git status && rm -rf build"}),
    ("WebFetch", {"network": f"https://docs.example.org/?token={TOKEN}"}),
]


def work(gate):
    for tool, operation in [*WORK, ("Read", {"read": ".env"}), ("Bash", {"exec": "git push"})]:
        gate.check(call={"tool": tool}, **operation)
    gate.check(read="README.md", session={"id": "another"})


def test_a_suggested_policy_allows_the_session_and_little_else_once_accepted(gate, cli):
    work(gate)
    (draft,) = cli.json("policy", "suggest", "s1")
    assert not any(text in draft["text"] for text in (".env", TOKEN, "push", "README"))
    cli("policy", "suggest", "s1", "--accept", stdin="n\n", expect=1)
    assert not (gate.layer() / "profiles").exists()
    cli("policy", "suggest", "s1", "--accept", stdin="y\n")
    assert gate.records(governance=True)[0]["sha256"] == hashlib.sha256(draft["text"].encode()).hexdigest()
    under = {"profile": "suggested"}
    assert {gate.verdict(session=under, **operation) for _, operation in WORK} == {"allow"}
    others = [
        {"read": "README.md"},
        {"write": 'src/we"ird2.py'},
        {"exec": "git log"},
        {"network": "https://example.org"},
    ]
    assert {gate.verdict(session=under, **operation) for operation in others} == {"deny"}
    assert gate.verdict(read="README.md") == "allow"
    assert "exists" in cli("policy", "suggest", "s1", "--accept", "--yes", expect=1).said
    assert "no call" in cli("policy", "suggest", "nobody", expect=1).said


def test_a_skill_lists_the_tools_that_were_used_and_keeps_commands_as_text(gate, cli):
    work(gate)
    hostile = "echo '`![x](https://example.org/x) <img src=x> !`id`\n# Heading\n---' !"
    gate.check(exec=hostile, call={"tool": "Bash"})
    gate.check(read="README.md", call={"tool": "Read, Bash(*)"})
    text = cli.json("policy", "suggest", "s1", "--skill")[0]["text"]
    _, head, body = text.split("---\n", 2)
    tools = "Bash(echo:*), Bash(git status:*), Bash(rm:*), Edit, Read, WebFetch(domain:docs.example.org)"
    assert yaml.safe_load(head)["allowed-tools"] == tools
    inline = {child.type for token in MarkdownIt().parse(body) for child in token.children or ()}
    assert inline == {"text", "code_inline"}
    assert not any(part in text for part in ("!`", TOKEN, ".env"))


def test_imported_rules_hold_and_the_rest_are_reported(gate, cli):
    permissions = {
        "deny": ["Read(./docs/**)", "Edit(/package.json)", "Bash(curl:*)", "Bash(git commit --amend *)", "WebSearch"]  # noqa: RUF005
        + ["WebFetch(domain:example.net)", "mcp__db", "Bash(git * main)", "Skill(deploy)", "Read(../x)", "Bash("],
        "ask": ["Bash(npm run build)", "mcp__chat__post", "Agent(Explore)", "Bash(gh pr:*)"],
        "allow": ["Bash(ls:*)"],
        "defaultMode": "plan",
    }
    put(gate.workspace / ".claude/settings.json", json.dumps({"permissions": permissions, "model": "x"}))
    (draft,) = cli.json("policy", "import")
    left = ["Bash(git * main)", "Skill(deploy)", "Read(../x)", "Bash(", "Bash(ls:*)", "defaultMode"]
    assert [one["entry"] for one in draft["left_out"]] == left
    assert gate.verdict(read="docs/guide.md") == "allow"
    cli("policy", "import", "--accept", "--yes")
    expected = [
        ("deny", {"exec": "cat docs/guide.md"}),
        ("deny", {"write": "package.json"}),
        ("allow", {"write": "src/package.json"}),
        ("deny", {"exec": "env /usr/bin/curl example.org"}),
        ("deny", {"exec": "git commit -q --amend"}),
        ("allow", {"exec": "git commit -q"}),
        ("deny", {"use": {"name": "WebSearch"}, "call": {"tool": "WebSearch"}}),
        ("deny", {"network": "https://example.net/a"}),
        ("deny", {"use": {"server": "db", "name": "query"}}),
        ("ask", {"exec": "npm run build"}),
        ("allow", {"exec": "npm run lint"}),
        ("ask", {"exec": "gh pr view 1"}),
        ("ask", {"use": {"server": "chat", "name": "post"}}),
        ("ask", {"dispatch": "Explore"}),
    ]
    assert [(gate.verdict(**call), call) for _, call in expected] == expected
    assert "Invalid JSON" in cli("policy", "import", "README.md", expect=1).said
