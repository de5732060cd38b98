"""What the ledger adds to a call: both hooks together, with it on against with it off."""

import time
from functools import partial

from benchmarks._measure import BARE, bare_start, interleaved, ms, scaled, scratch, side_by_side, spawned, timed
from tests.scratch import put

CALLS = {
    "A read": ("Read", lambda name: {"file_path": name}),
    "A file edit": ("Edit", lambda name: {"file_path": name, "old_string": "a", "new_string": "b"}),
    "A shell command": ("Bash", lambda name: {"command": "make generate"}),
}


def both_hooks(machine, kind, n):
    def hook(event):
        taken, done = timed(machine.send, machine.payload(tool, given(name), event, tool_use_id=f"{kind}{n}"), event)
        assert done.returncode == 0, done
        return taken

    (tool, given), name = CALLS[kind], f"p{n % 10}/m0/f{n % 10}.py"
    taken = hook("PreToolUse")
    if tool != "Read":
        put(machine.workspace / name, f"value = '{kind} {n}'\n" * 200)
    return taken + hook("PostToolUse")


def measure(files, rounds):
    """A column of the table."""
    with scratch() as on, scratch() as off:
        off.config("[ledger]\nenabled = false", "user")
        for n in range(files):
            put(on.workspace / f"p{n // 10 % 100}/m{n // 1000}/f{n % 10}.py", f"value = {n}\n" * 100)
        on.sh("git -c core.bigFileThreshold=1 add -A && git -c gc.auto=0 commit -qm files")
        for machine in (on, off):
            machine.cli("init", "--host", "claude")
        start = time.perf_counter()
        while on.send(on.payload("Bash", {"command": "make"}, tool_use_id=str(time.time()))).stdout:
            pass
        first = time.perf_counter() - start
        on.send(on.payload("", {}, "UserPromptSubmit", prompt="Go on"), "UserPromptSubmit")
        variants = {
            (kind, machine is on): partial(both_hooks, machine, kind) for kind in CALLS for machine in (on, off)
        }
        status = partial(spawned, ["git", "status", "--porcelain"], cwd=on.workspace, env=on.env)
        medians = interleaved(variants | {BARE: bare_start, "git status": lambda _: status()}, rounds)
        assert len(on.json("ledger", "list")) == 2 * rounds, "a change was not recorded"
    added = {kind: medians[kind, True] - medians[kind, False] for kind in CALLS}
    return {
        **{f"{kind}, in bare starts": f"{cost / medians[BARE]:.2f}" for kind, cost in added.items()},
        "A shell command, in runs of `git status` on that tree": f"{added['A shell command'] / medians['git status']:.2f}",
        "The first copy of the workspace, once": ms(first),
    }


if __name__ == "__main__":
    columns = {f"{files:,} files": measure(files, scaled(30)) for files in (1000, scaled(50_000))}
    side_by_side("Added to", columns)
