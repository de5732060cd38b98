import pytest

from tests.hub.team import Team


@pytest.fixture
def team(tmp_path, postgresql, monkeypatch):
    with Team(tmp_path, postgresql.database(), monkeypatch) as team:
        yield team
