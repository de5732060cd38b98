import shlex
import sys

import pytest

from tests.rig import HOSTS, bin_dir, run_host
from tests.work.office import Office, furnish


@pytest.fixture
def office(tmp_path):
    scratch = Office(tmp_path)
    yield scratch
    scratch.service.log.database.close()


@pytest.fixture
def supervised(machine):
    """The real daemon, hooks and sandbox."""
    machine.cli("init", "--host", "claude", "--host", "codex", "--preset", "supervised")
    furnish(machine)
    return machine


@pytest.fixture
def work(supervised):
    """Plan and launch a real host as a worker, on a scripted model. Gives the worker's id and the run."""
    # In the scratch home, for the checkout may lie in a temp directory, where no host is trusted.
    for name in ("claude", "codex"):
        installed = shlex.quote(str(bin_dir(name).parent))
        supervised.sh(f"cp -al {installed} ~/ || {{ rm -rf ~/{name} && cp -a {installed} ~/; }}")
    supervised.config('launcher.directories = ["~/claude/bin", "~/codex/bin"]\n', "user")

    def run(host, profile, tree, steps, *options, planned=lambda _: None):
        env = {"LANG": "C.UTF-8", **HOSTS[host](tree).environment()}
        (plan,) = supervised.json("worker", "plan", profile, *options, env=env, cwd=tree)
        planned(plan["id"])
        launch = [sys.executable, "-m", "cedargate", "worker", "launch", plan["fingerprint"], "--wait"]
        return plan["id"], run_host(host, tree, supervised.home, steps, argv=launch)

    yield run
    for worker in supervised.json("worker", "list"):
        supervised.cli("worker", "stop", worker["id"], "--yes")
