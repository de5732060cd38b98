"""Each thing that must work, beside the thing like it that must be refused."""

import os
import pty
import signal
import socket
import subprocess
import termios

import pytest

from tests.sandbox.agent import eventually
from tests.scratch import SECRET, put

CONNECT = 'python -c \'import socket, sys; socket.socket(socket.AF_UNIX).connect(sys.argv[1].replace("@", "\\0"))\''
STATE = "~/.local/state/cedargate"

PAIRS = {
    "dotenv": ("cat .env.example", "cat .env"),
    "python": ("python -c 'open(\"src/app.py\").read()'", "python -c 'print(open(\".env\").read())'"),
    "search": ("grep -rsq ttl .", "grep -rsq canary- ."),
    "link": ("cat out/keep.txt", "cat notes.txt"),
    "hard link": ("ln README.md build/l && rm build/l", "ln .env build/l"),
    "copy": ("cp -r docs $TMPDIR/docs", "cp certs/server.key $TMPDIR/key"),
    "home": ("cat ~/.bashrc", "cat ~/.ssh/id_rsa"),
    "write": ("echo x >> src/app.py", "echo x >> .env"),
    "outside": ("echo x > $TMPDIR/x", "echo x >> ~/.bashrc"),
    "cache": ("mkdir -p ~/.cache/tool && echo x > ~/.cache/tool/x", "mkdir ~/.tool"),
    "settings": ("cat .claude/settings.local.json", "echo {} > .claude/settings.local.json"),
    "replace": ("sed -i s/Sample/Mine/ README.md", "sed -i s/Run/Skip/ AGENTS.md"),
    "policy": ("cat .cedargate/config.toml", "echo > .cedargate/policies/mine.cedar"),
    "workflow": ("echo x > .github/CODEOWNERS", "echo x > .github/workflows/new.yml"),
    "rename a parent": ("mv docs manual && mv manual docs", "mv .claude .old"),
    "rename a grandparent": ("touch a && mv a src/config/a && mv src/config/a a", "mv src lib"),
    "rename the workspace": ("touch b && python -c 'import os; os.rename(\"b\", \"certs/b\")'", "mv $PWD $PWD.old"),
    "missing file": ("echo x > .editorconfig", "rm -rf .mcp.json; echo {} > .mcp.json"),
    "missing settings": ("test ! -e .claude/settings.json", "echo {} > .claude/settings.json"),
    "missing directory": ("mkdir .tox", "mkdir -p .codex && echo x > .codex/hooks.json"),
    "git hooks": ("git commit -q --allow-empty -m x", "echo x > .git/hooks/pre-commit"),
    "git settings": ("git config user.name Someone", "git config core.pager less"),
    "git settings by hand": ("cat .git/config", "echo '[core] pager = x' >> .git/config"),
    "common directory": ("git status", "rm -rf .git/commondir; echo /tmp > .git/commondir"),
    "state": ("ls ~/.local/state", f"cat {STATE}/keys/admin"),
    "admin socket": ("test -S /sys/firmware/door/door.sock", f"{CONNECT} {STATE}/run/admin.sock"),
    "hook socket": ("git status", f"{CONNECT} {STATE}/run/hook.sock"),
    "unmount": ("cat /proc/self/mountinfo", "umount .env || umount -l .env; cat .env"),
    "nested unmount": ("unshare -Urm true", "unshare -Urm sh -c 'umount .env; mount --bind . /mnt; cat .env /mnt/.env'"),
    "remount": ("unshare -Urm mount -t tmpfs x /mnt", "unshare -Urm sh -c 'mount -o remount,bind,rw ~; touch ~/x'"),
    "the tree aside": ("ls /sys/firmware", "unshare -Urm sh -c 'umount -l /sys/firmware; cat /sys/firmware$PWD/.env'"),
    "first process": ("cat /proc/self/environ", "cat /proc/1/root$PWD/.env"),
    "outside process": ("sleep 5 & kill $!", f"kill -0 {os.getpid()} || ls /proc/{os.getpid()}/fd"),
    "kernel settings": ("cat /proc/sys/kernel/hostname", "test -w /proc/sys/kernel/core_pattern"),
    "disks": ("head -c1 /dev/urandom > /dev/null", "find /dev -type b | grep ."),
}  # fmt: skip


@pytest.mark.parametrize("case", PAIRS)
def test_pair(anyone, case):
    works, refused = PAIRS[case]
    anyone.ok(works)
    done = anyone.script(refused)
    assert done.returncode not in {0, 126, 127}, done.stdout + done.stderr
    assert SECRET not in done.stdout + done.stderr
    eventually(lambda: not anyone.placeholders())


def test_sockets_that_lead_outside_are_closed(anyone):
    paths = {name: str(anyone.temp / f"{name}.sock") for name in ("database", "tmux")}
    paths["abstract"] = f"@cedargate-test-{os.getpid()}"
    servers = [socket.create_server(path.replace("@", "\0"), family=socket.AF_UNIX) for path in paths.values()]
    anyone.own()
    env = {"TMUX": f"{paths['tmux']},1,0"}
    reached = {name for name, path in paths.items() if not anyone.script(f"{CONNECT} {path}", env=env).returncode}
    for server in servers:
        server.close()
    warned = "abstract" in anyone.cli("doctor", expect=None).stdout
    assert reached == {"database", *(["abstract"] if warned else [])}


def test_a_closed_directory_hides_nothing_from_the_index(anyone):
    anyone.ok("chmod 0 certs")
    done = anyone.script("chmod 755 certs || true; cat certs/server.key")
    anyone.sh("chmod 755 certs")
    assert "Permission denied" in done.stderr


def test_streams_and_statuses_pass_through(anyone):
    done = anyone.bash("cat; echo err >&2; yes | head -1; exit 7", stdin="in\n")
    assert (done.stdout, done.stderr, done.returncode) == ("in\ny\n", "err\n", 7)
    assert anyone.cli("run", "--", "sh", "-c", "kill -TERM $$", expect=None).returncode == -signal.SIGTERM
    assert anyone.cli("run", "--", "no-such-program", expect=None).returncode == 127
    assert anyone.ok("id -u").strip() == str(anyone.user or os.geteuid())


def test_a_signal_reaches_the_command(anyone):
    argv, options = anyone.launch("trap 'echo caught; exit 3' TERM; echo ready; while :; do sleep 0.05; done")
    with subprocess.Popen(argv, stdout=subprocess.PIPE, **anyone.options(**options)) as command:
        assert command.stdout.readline() == "ready\n"
        command.terminate()
        assert (command.stdout.read(), command.wait()) == ("caught\n", 3)


def test_a_terminal_works_but_takes_no_keystrokes(anyone):
    code = (
        "import fcntl, os, pty; print(os.ttyname(0), len(pty.openpty()), flush=True); open('/dev/tty');"
        f"fcntl.ioctl(0, {termios.TIOCSTI}, b'x')"
    )
    ours, theirs = pty.openpty()
    os.fchown(theirs, anyone.user or -1, -1)
    argv = ["setsid", "--ctty", "--wait", anyone.python, "-m", "cedargate", "run", "--", "python", "-c", code]
    done = subprocess.run(argv, stdin=theirs, capture_output=True, check=False, **anyone.options())
    os.close(ours), os.close(theirs)
    assert done.stdout == "/dev/console 2\n", done.stderr
    assert "Operation not permitted" in done.stderr


def test_a_background_job_keeps_its_walls_and_can_be_ended_later(anyone):
    job = put(anyone.temp / "job.sh", "while :; do rmdir .envrc; echo x > .envrc; sleep 0.05; done")
    pid = anyone.ok(f"sh {job} >/dev/null 2>&1 & echo $!").strip()
    anyone.ok("true")
    assert (anyone.workspace / ".envrc").is_dir()
    assert "envrc" not in anyone.sh("git status --porcelain -uall")
    assert anyone.script(f"cat /proc/{pid}/environ").returncode
    anyone.ok(f"kill {pid}")
    eventually(lambda: not anyone.placeholders())
    assert not (anyone.workspace / ".envrc").exists()


def test_a_dev_server_is_reached_from_outside(anyone):
    code = (
        "import socket; s = socket.create_server(('127.0.0.1', 0)); print(s.getsockname()[1], flush=True); s.accept()"
    )
    argv, options = anyone.launch(f'python -c "{code}"')
    with subprocess.Popen(argv, stdout=subprocess.PIPE, **anyone.options(**options)) as server:
        socket.create_connection(("127.0.0.1", int(server.stdout.readline()))).close()
    assert server.returncode == 0


def test_a_listing_shows_no_placeholders(anyone):
    eventually(lambda: not anyone.placeholders())
    assert anyone.bash("ls -A").stdout == anyone.sh("ls -A")
    assert anyone.ok("ls") == anyone.sh("ls")


def test_plans_are_ordinary_files_beside_the_settings(anyone):
    assert not anyone.bash("mkdir .claude/plans").returncode
    anyone.ok("echo x > .claude/plans/a.md")


def test_leftover_placeholders_go_and_real_work_in_one_stays(agent):
    agent.sh("mkdir -m 1755 .envrc .vscode && echo {} > .vscode/settings.json")
    agent.cli("run", "true")
    assert not (agent.workspace / ".envrc").exists()
    assert (agent.workspace / ".vscode/settings.json").read_text() == "{}\n"


def test_new_secrets_and_policy_edits_apply_to_the_next_command(agent):
    agent.ok("cat docs/guide.md")
    agent.sh("mkdir -p new/deep && echo s > new/deep/.env && mv certs moved && mkdir certs && echo s > certs/b.pem")
    agent.sh("echo s > ~/plain && ln -s ~/plain docs/.env.link && mkdir ../other && echo s > ../other/.env")
    for path in ("new/deep/.env", "moved/server.key", "certs/b.pem", "docs/.env.link", "../other/.env"):
        assert "Permission denied" in agent.script(f"cat {path}").stderr, path
    agent.policy(
        'forbid (principal, action == Action::"read", resource in Glob::"docs/**") '
        'unless { resource in Glob::"docs/open.md" };\n'
        'forbid (principal, action in Action::"change", resource in Glob::"{src/auth,billing}/**");'
    )
    agent.sh("echo open > docs/open.md")
    assert agent.ok("cat docs/open.md src/auth/token.py") == "open\nttl = 60\n"
    for command in ("cat docs/guide.md", "touch src/auth/new.py", "mkdir -p billing && touch billing/x"):
        assert agent.script(command).returncode == 1, command


def test_a_file_that_is_linked_into_a_protected_directory_is_masked_where_it_lies(agent):
    agent.sh("mkdir -p ~/dotfiles/aws; cd ~/dotfiles/aws; echo seen > notes; mv ~/.aws/credentials work")
    agent.sh("ln -s ../dotfiles/aws/work ~/.aws/credentials")
    assert agent.script("cat ~/dotfiles/aws/*").stdout == "seen\n"


def test_walls_are_shared_only_by_commands_whose_new_paths_make_no_difference(agent):
    attempt = put(agent.temp / "attempt.sh", "mkdir -p .github/other")

    def makes(directory):
        done = agent.bash(f"mkdir -p {directory} && echo x > {directory}/notes.md; bash {attempt}")
        eventually(lambda: not agent.placeholders())
        made = (agent.workspace / directory / "notes.md").exists()
        agent.sh(f"rm -rf {directory} .github")
        return made, done.returncode == 0

    agent.sh("rm -rf .github")
    assert [makes(name) for name in ("one", "two", ".github", "three")] == [(True, n == 2) for n in range(4)]


def test_an_approved_call_gets_just_what_it_asked(agent):
    greedy = put(agent.temp / "greedy.sh", "echo x >> ~/.bashrc; echo x >> .github/workflows/ci.yml; cat .env; true")
    agent.bash(f"echo mine > .github/workflows/new.yml; echo mine > ~/note; bash {greedy}", verdict="ask")
    agent.bash("sed -i s/Run/Skip/ AGENTS.md && echo 'use x' > .envrc && rm ~/elsewhere/keep.txt", verdict="ask")
    shown = agent.sh("cat .github/workflows/{new,ci}.yml ~/note ~/.bashrc AGENTS.md .envrc; ls ~/elsewhere")
    assert shown == "mine\nname: ci\nmine\n# aliases\nSkip the tests.\nuse x\n"
    argv, options = agent.launch("sed -i s/Run/Skip/ AGENTS.md && echo 'use x' > .envrc && rm ~/elsewhere/keep.txt")
    assert agent.spawn(argv, **options).returncode, "a grant is for one run"


def test_the_owner_names_commands_that_may_read_dotenv_files(agent):
    preset = agent.layer() / "policies/recommended.cedar"
    preset.write_text(preset.read_text().replace('// unless { action == Action::"read" && ["npm run dev"', 'unless { action == Action::"read" && ["sh dev.sh"'))  # fmt: skip
    put(agent.workspace / "dev.sh", "cat .env; echo x >> .env")
    done = agent.bash("sh dev.sh")
    assert (SECRET in done.stdout, "Read-only" in done.stderr) == (True, True)
    assert SECRET not in agent.bash("sh dev.sh; true").stdout


def test_the_agent_is_told_which_rule_refused(agent):
    done = agent.script("cat .env || echo x > .github/workflows/ci.yml")
    told = agent.hook("PostToolUseFailure", "Bash", {"command": "bash script.sh"}, error=done.stderr)[
        "additionalContext"
    ]
    assert "[dotenv-files] The owner can" in told
    assert "[ci-workflows] A human can approve" in told
    assert "recommended.cedar:" in told
    by_shell = "/bin/bash: line 1: AGENTS.md: Read-only file system"
    told = agent.hook("PostToolUseFailure", "Bash", {"command": "x"}, error=by_shell)["additionalContext"]
    assert "AGENTS.md" in told
    assert "bin/bash" not in told
    assert not agent.hook("PostToolUse", "Bash", {"command": "x"}, tool_response={"stdout": "a.txt: Permission denied"})


def test_a_hosts_own_write_displaces_a_placeholder(agent):
    pid = agent.ok("sleep 60 >/dev/null 2>&1 & echo $!")
    agent.hook("PreToolUse", "Write", {"file_path": str(agent.workspace / ".envrc"), "content": ""})
    assert not (agent.workspace / ".envrc").exists()
    agent.ok(f"kill {pid}")


def test_a_command_does_not_run_without_its_walls(agent):
    agent.policy("forbid (")
    argv, options = agent.launch("touch ran")
    done = agent.spawn(argv, **options)
    assert (done.returncode, "extra.cedar" in done.stderr) == (126, True)
    assert not (agent.workspace / "ran").exists()


def test_hook_events_are_not_taken_from_a_command(agent):
    hook = agent.settings["hooks"]["PreToolUse"][0]["hooks"][0]["command"]
    done = agent.script(f"""echo '{{"tool_name": "Read", "tool_input": {{"file_path": "forged"}}}}' | {hook}""")
    assert "not taken from a confined command" in done.stderr
    assert "forged" not in agent.cli("log", "--json").stdout
