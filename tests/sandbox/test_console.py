"""The owner's and the auditor's tools, beside a confined agent."""

import json
import subprocess

from tests.scratch import put

ASKING = """
import sys, urllib.error, urllib.request
origin = sys.argv[1]
for question in ("login", "approvals", "answer"):
    try:
        urllib.request.urlopen(urllib.request.Request(f"{origin}/api/{question}", b"{}", {"Origin": origin}))
    except urllib.error.HTTPError as error:
        print(error.code)
"""


def test_a_confined_agent_can_neither_use_the_console_nor_start_one(agent):
    command = [agent.python, "-m", "cedargate", "console", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, **agent.options()) as console:
        try:
            origin = json.loads(console.stdout.readline())["url"].partition("/#")[0]
            assert agent.ok(f"{agent.python} {put(agent.temp / 'ask.py', ASKING)} {origin}").split() == ["401"] * 3
            assert agent.script(f"test -e /proc/{console.pid}/cmdline").returncode
        finally:
            console.terminate()
    own = agent.script("timeout 60 " + " ".join(command))
    assert (own.returncode, own.stdout) == (1, "")


def test_a_confined_agent_can_validate_and_run_under_a_suggested_profile(agent):
    assert agent.bash("cedargate policy validate").returncode == 0
    assert agent.bash("cat README.md").stdout == "# Sample\n"
    agent.cli("policy", "suggest", "s1", "--accept", "--yes")
    agent.env["CEDARGATE_PROFILE"] = "suggested"
    assert agent.bash("cat README.md").stdout == "# Sample\n"
    refused = agent.hook("PreToolUse", "Bash", {"command": "cat src/app.py"})
    assert refused["permissionDecision"] == "deny"
