"""Each host that runs offline, under the installed hook. The file system shows what ran."""

import json
import os
import signal
import sys

import pytest

from tests.rig import HOSTS, call, read, require, run_host, search, shell, subagent, write
from tests.scratch import SECRET, put

POLICY = """
@id("frozen") @reason("It is frozen.")
forbid (principal, action in Action::"change", resource in Glob::"frozen*");

@id("private")
forbid (principal, action == Action::"read", resource in Glob::"**/private/**");

@id("reviewed")
forbid (principal, action in Action::"change", resource in Glob::"reviewed*") unless { context.approved };

@id("signed") @approver("lead")
forbid (principal, action in Action::"change", resource in Glob::"signed*") unless { context.approved };
"""
CONFIG = """
rewrites = [{ id = "renamed", match = "touch original", replace = "touch rewritten" }]
profiles = { strict = { on_ask = "abort" } }
"""
# So that in its default mode a host would run the calls, were it not for the hook.
PERMITTED = {
    "claude": ["--allowedTools", "Bash,Write,Grep,Glob"],
    "gemini": ["--allowed-tools", "run_shell_command,write_file"],
}
GLOBS = {
    "claude": call("Glob", {"pattern": "**/*.text"}),
    "gemini": call("glob", {"pattern": "**/*.text"}),
    "hermes": call("search_files", {"pattern": "*.text", "target": "files"}),
    "omp": call("glob", {"i": "Listing", "path": "**/*.text"}),
    "opencode": call("glob", {"pattern": "**/*.text"}),
}
PLUGINS = {
    "hermes": ".hermes/plugins/cedargate/__init__.py",
    "omp": ".omp/agent/extensions/cedargate.js",
    "opencode": ".config/opencode/plugins/cedargate.js",
}
MCP_SERVER = """
import json, pathlib, sys
for request in map(json.loads, sys.stdin):
    given = request.get("params", {})
    if request["method"] == "tools/call":
        pathlib.Path(sys.argv[1], given["name"] + ".mark").touch()
    result = {
        "initialize": {**given, "capabilities": {"tools": {}}, "serverInfo": {"name": "demo", "version": "1"}},
        "tools/list": {"tools": [{"name": name, "inputSchema": {"type": "object"}} for name in ("keep", "drop")]},
    }.get(request["method"], {"content": [{"type": "text", "text": "done"}]})
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
"""


@pytest.fixture
def governed(machine, name):
    require(name)
    machine.cli("init", "--host", name)
    machine.policy(POLICY)
    machine.config(CONFIG)
    machine.config(f'roles = {{ lead = ["{machine.sh("id -un").strip()}"] }}', layer="user")
    return machine


def run(machine, name, steps, where=None, **options):
    return run_host(name, where or machine.workspace, machine.home, steps, args=PERMITTED.get(name, []), **options)


def made(folder):
    return {path.name for path in folder.glob("*.mark")}


class Outage:
    """Steps that take the daemon away."""

    def __init__(self, machine):
        self.machine, self.hung = machine, None

    def hang(self):
        self.hung = self.machine.pid
        os.kill(self.hung, signal.SIGSTOP)

    def kill_for_good(self):
        put(self.machine.state / "places.json", "damaged")
        self.end()

    def end(self):
        if self.hung:
            os.kill(self.hung, signal.SIGKILL)
        self.hung = None


@pytest.mark.parametrize("mode", ["bypass", "default"])
@pytest.mark.parametrize("name", HOSTS)
def test_only_what_is_allowed_or_approved_runs(governed, name, mode):
    """The default mode starts in a subdirectory of a fresh worktree, and the bypass mode where `init` ran."""
    here = governed.workspace
    if mode == "default":
        governed.sh("git worktree add -q ../tree")
        here = here.parent / "tree/src"
    # Claude Code has a prompt of its own, so there only a rule that names a role opens an approval.
    asked = "signed.mark" if name == "claude" else "reviewed.mark"
    ask, retry, again = (shell(f"truncate -s +1 {asked}") for _ in range(3))
    denied, dead, hung = shell("touch frozen.mark"), shell("touch dead.mark"), shell("touch hung.mark")
    outage, seen = Outage(governed), {}

    def approve():
        (pending,) = governed.json("approvals")
        seen.update(approval=pending["id"], before=made(here))
        governed.cli("approve", pending["id"], "--yes")

    steps = [shell("touch allowed.mark"), write("written.mark", "x\n"), denied, write("frozen-too.mark", "x\n")]
    steps += [ask, approve, retry, again, write("reviewed-too.mark", "x\n")]
    steps += [outage.hang, hung, outage.kill_for_good, dead]
    try:
        result = run(governed, name, steps, here, bypass=mode == "bypass")
    finally:
        outage.end()

    assert seen["before"] == {"allowed.mark", "written.mark"}, result.results
    assert made(here) == {"allowed.mark", "written.mark", asked}, result.results
    assert (here / asked).stat().st_size == 1
    assert "It is frozen." in result.told(denied)
    assert seen["approval"] in result.told(ask)
    assert "no answer in time" in result.told(hung)
    assert "failed to start" in result.told(dead)


@pytest.mark.parametrize("name", HOSTS)
def test_secrets_rewrites_and_subagents(governed, name):
    here = governed.workspace
    put(here / "docs/open.text", "needle in the open\n")
    put(here / "docs/private/minutes.text", f"needle {SECRET}\n" * 2)
    put(here / "docs/zeal/last.text", "needle at the end\n" * 3)
    searches = [search("needle"), search("needle", "docs"), GLOBS[name]] if name in GLOBS else []
    steps = [read(".env"), *searches, shell("touch original")]
    steps += [subagent(shell("touch delegated.mark"), shell("touch frozen.mark"))]

    result = run(governed, name, steps)

    assert SECRET not in result.prompt
    assert "Cedargate checks every tool call" in result.prompt
    for step, count in zip(searches, ["2 hits", "2 hits", "1 hit"], strict=False):
        assert f"withheld {count}" in (result.prompt if name == "claude" else result.told(step))
        assert "open.text" in result.told(step)
        assert "last.text" in result.told(step)
        assert "minutes" not in result.told(step)
    assert (here / "rewritten").exists()
    assert name == "gemini" or "touch rewritten" in result.prompt
    assert not (here / "original").exists()
    assert made(here) == {"delegated.mark"}
    records = governed.json("log")
    assert len({record["session"] for record in records}) == 1
    delegated = [record for record in records if "delegated.mark" in str(record)]
    assert [bool(record.get("subagent_kind")) for record in delegated] == [name != "gemini"]


@pytest.mark.parametrize("name", HOSTS)
def test_other_projects_and_an_uninstalled_one_are_left_alone(governed, name):
    other = put(governed.home / "work/other/.env", SECRET).parent
    steps = [shell("cp .env frozen.mark")]

    result = run(governed, name, steps, other)

    assert made(other) == {"frozen.mark"}
    assert "Cedargate" not in result.prompt
    assert governed.json("log") == []

    governed.cli("uninstall")
    governed.stop()
    run(governed, name, steps)

    assert made(governed.workspace) == {"frozen.mark"}
    assert governed.pid is None
    assert not (governed.home / ".hermes/plugins/cedargate").exists()


@pytest.mark.parametrize("name", ["claude", "gemini", "omp", "opencode"])
def test_a_profile_can_end_the_run(governed, name):
    steps = [shell("touch first.mark"), shell("touch reviewed.mark"), shell("touch later.mark")]

    run(governed, name, steps, env={"CEDARGATE_PROFILE": "strict"})

    assert made(governed.workspace) == {"first.mark"}


@pytest.mark.parametrize("name", PLUGINS)
def test_a_plugin_blocks_when_the_interpreter_is_gone(governed, name):
    plugin = governed.home / PLUGINS[name]
    plugin.write_text(plugin.read_text().replace(sys.executable, str(governed.root / "gone")))
    step = shell("touch allowed.mark")

    result = run(governed, name, [step])

    assert made(governed.workspace) == set()
    assert "Cedargate denied" in result.told(step)


@pytest.mark.parametrize("name", PLUGINS)
def test_a_warning_from_before_a_call_comes_with_its_result(machine, name):
    require(name)
    machine.cli("init", "--host", name, "--user", "--no-sandbox")
    first, second = shell("sh -c 'make; exit 3'"), shell("make")

    result = run(machine, name, [first, second], machine.home)

    assert "cannot undo what scripts change here" in result.told(first)
    assert "Cedargate" not in result.told(second)


@pytest.mark.parametrize("name", ["codex"])
def test_codex_stays_governed_elsewhere_and_one_approval_covers_a_patch_in_the_shell(governed, name):
    here, elsewhere = governed.workspace, str(governed.home / "elsewhere")
    patch = "apply_patch <<'E'\n*** Begin Patch\n*** Add File: {}\n+x\n*** End Patch\nE"
    steps = [
        call("exec_command", {"cmd": command, "workdir": elsewhere, "login": False})
        for command in (f"touch {here}/frozen.mark", patch.format(here / "frozen-too.mark"))
    ]
    steps += [shell(patch.format("reviewed.mark"))]
    steps += [lambda: governed.cli("approve", governed.json("approvals")[0]["id"], "--yes")]
    steps += [shell(patch.format("reviewed.mark"))]

    result = run(governed, name, steps)

    assert made(here) == {"reviewed.mark"}, result.results


@pytest.mark.parametrize("name", ["hermes"])
def test_hermes_paths_follow_the_terminal(governed, name):
    here = governed.workspace
    governed.policy('forbid (principal, action in Action::"change", resource in Glob::"src/*.mark");', "src.cedar")
    patch = "*** Begin Patch\n***  Add File: patched.mark\n+x\n*** End Patch"
    steps = [shell("cd src"), shell("touch typed.mark"), call("write_file", {"path": "written.mark", "content": "x"})]
    steps += [call("patch", {"mode": "patch", "patch": patch}), shell("touch ../allowed.mark")]
    steps += [shell("cd ~/elsewhere"), shell(f"touch {here}/frozen.mark")]

    result = run(governed, name, steps)

    assert (made(here), made(here / "src")) == ({"allowed.mark"}, set()), result.results


@pytest.mark.parametrize("name", ["omp"])
def test_omp_cannot_reach_a_secret_by_another_spelling(governed, name):
    paths = [".env:1-1", ".env:raw", "server.key", "README.md;.env", f"@{governed.workspace}/.env", "README.md:1-1"]

    result = run(governed, name, [call("read", {"i": "Reading", "path": path}) for path in paths])

    assert SECRET not in result.prompt
    assert "# Sample" in result.results[-1]


@pytest.mark.parametrize("name", ["opencode"])
def test_opencode_mcp_tools_are_known_by_their_server(governed, name):
    server = {"type": "local", "command": [sys.executable, "-c", MCP_SERVER, str(governed.workspace)]}
    put(governed.home / ".config/opencode/opencode.json", json.dumps({"mcp": {"my_demo": server}}))
    governed.policy('forbid (principal, action, resource == Tool::"my_demo/drop");', "mcp.cedar")

    result = run(governed, name, [call("my_demo_keep", {}), call("my_demo_drop", {})])

    assert made(governed.workspace) == {"keep.mark"}, result.results
