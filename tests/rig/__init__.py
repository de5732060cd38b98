"""Run real agent hosts offline, against a model that follows a script.

    secret = read(".env")
    run = run_host("claude", workspace, home, [secret, edit_the_policy, [shell("ls"), shell("pwd")]])
    assert "refused" in run.told(secret)

A step is a call, a list of calls that the model makes at once, or a function to run before the next step.
"""

from tests.rig.hosts import HOSTS
from tests.rig.installs import bin_dir, require
from tests.rig.runner import Run, run_host
from tests.rig.steps import call, read, search, shell, subagent, write

__all__ = ["HOSTS", "Run", "bin_dir", "call", "read", "require", "run_host", "search", "shell", "subagent", "write"]
