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
    supervised.config(f"launcher.directories = {[str(bin_dir(name)) for name in ('claude', 'codex')]}\n", "user")

    def run(host, profile, tree, steps, *options, planned=lambda _: None):
        env = {"LANG": "C.UTF-8", **HOSTS[host](tree).environment()}
        (plan,) = supervised.json("worker", "plan", profile, *options, env=env, cwd=tree)
        planned(plan["id"])
        launch = [sys.executable, "-m", "cedargate", "worker", "launch", plan["fingerprint"], "--wait"]
        return plan["id"], run_host(host, tree, supervised.home, steps, argv=launch)

    yield run
    for worker in supervised.json("worker", "list"):
        supervised.cli("worker", "stop", worker["id"], "--yes")
