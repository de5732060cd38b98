import pytest

from tests.sandbox.agent import working


@pytest.fixture
def agent():
    with working() as made:
        yield made


@pytest.fixture(scope="module", params=["root", "ordinary"])
def anyone(request):
    """Shared by a module's tests, once as root and once as an ordinary user."""
    with working(request.param) as made:
        yield made
