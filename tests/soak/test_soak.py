"""A short soak, which deals each fault once."""

import os
import subprocess
from pathlib import Path

import pytest

from tests import postgresql
from tests.soak.faults import faketime


def test_no_wrong_allow_no_lost_record_and_no_human_step():
    if not faketime():
        assert not os.environ.get("CI"), "CI must have libfaketime"
        pytest.skip("libfaketime is not installed")
    postgresql.installed()
    done = subprocess.run(
        [Path(__file__).parents[2] / "scripts/soak", "20"], capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stdout + done.stderr
