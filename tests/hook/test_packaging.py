"""Installed outside the checkout, from a wheel and from a git URL."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from authz.places import INSTALLED_AT, PACKAGES
from tests.scratch import put


def run(*arguments, **options):
    done = subprocess.run(list(map(str, arguments)), capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def shipped(root):
    """Each file of the packages, data too, and whether it can be run."""
    files = (path for name in PACKAGES for path in (root / name).rglob("*") if path.is_file() and path.suffix != ".pyc")
    return {(str(path.relative_to(root)), os.access(path, os.X_OK)) for path in files}


@pytest.mark.parametrize("kind", ["wheel", "git"])
def test_init_and_demo_work_and_an_upgrade_replaces_the_daemon(machine, kind):
    source, environment = machine.root / "source", machine.root / "environment"
    for name in run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=INSTALLED_AT).split(
        "\0"
    ):
        if Path(INSTALLED_AT, name).is_file():
            shutil.copymode(Path(INSTALLED_AT, name), put(source / name, Path(INSTALLED_AT, name).read_bytes()))
    pip = sys.executable, "-m", "pip", "--quiet"
    if kind == "wheel":
        run(*pip, "wheel", "--no-deps", "--wheel-dir", machine.root, source)
        (package,) = machine.root.glob("*.whl")
    else:
        machine.sh("git init -q && git add -A && git commit -qm source", cwd=source)
        package = f"git+file://{source}"
    run(sys.executable, "-m", "venv", "--without-pip", environment)
    install = *pip, "--python", environment / "bin/python", "install", "--no-deps", "--force-reinstall", package
    run(*install)
    (packages,) = environment.glob("lib/*/site-packages")
    assert shipped(packages) == shipped(source)
    # The dependencies are borrowed. A directory that is added so does not have its own `.pth` files read.
    put(packages / "borrowed.pth", sysconfig.get_path("purelib"))

    def cedargate(*arguments):
        return run(environment / "bin/cedargate", *arguments, cwd=machine.workspace, env=machine.env, input="")

    cedargate("init", "--host", "claude")
    assert INSTALLED_AT not in machine.hook_command()
    assert json.loads(cedargate("status", "--json"))["installed_at"] == str(packages)
    assert machine.hook("Read", {"file_path": ".env"})[0] == "deny"
    verdicts = [json.loads(line)["verdict"] for line in cedargate("demo", "--json").splitlines()]
    assert set(verdicts) == {"allow", "ask", "deny"}

    before = machine.pid
    run(*install)
    shutil.rmtree(source)
    assert machine.hook("Read", {"file_path": "README.md"}) == ("allow", "")
    assert machine.pid != before
