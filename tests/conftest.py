import pytest
from hypothesis import HealthCheck, settings
from sqlalchemy import URL

from tests.direct import command_line
from tests.postgresql import PostgreSQL
from tests.scratch import InProcess, Machine

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture
def gate(tmp_path):
    scratch = InProcess(tmp_path)
    yield scratch
    scratch.service.log.database.close()


@pytest.fixture(scope="module")
def shared_gate(tmp_path_factory):
    """For tests that change nothing."""
    scratch = InProcess(tmp_path_factory.mktemp("gate"))
    yield scratch
    scratch.service.log.database.close()


@pytest.fixture(scope="session")
def postgresql():
    with PostgreSQL.started() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def store_url(request, tmp_path):
    """An empty database of each kind."""
    if request.param == "sqlite":
        return URL.create("sqlite", database=str(tmp_path / "store.db"))
    return request.getfixturevalue("postgresql").database()


@pytest.fixture
def machine(tmp_path):
    """A scratch project and home, with nothing set up yet."""
    scratch = Machine(tmp_path)
    yield scratch
    scratch.stop()


@pytest.fixture
def guarded(machine):
    """After `cedargate init --host claude`."""
    machine.cli("init", "--host", "claude")
    return machine


@pytest.fixture
def cli(gate, monkeypatch):
    """The command line in this process, in the gate's project, with its admin calls going straight to the gate."""
    return command_line(gate, monkeypatch)
