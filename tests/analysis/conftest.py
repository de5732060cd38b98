import pytest

from authz.analysis import Catalog, Scene


@pytest.fixture
def scene(tmp_path):
    """An empty directory to work in."""
    return Scene(str(tmp_path), {"HOME": "/home/user"}, Catalog.shipped())
