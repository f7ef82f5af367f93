import pytest

from abel.commuter import selection


@pytest.fixture(scope="session")
def posix_cells():
    return selection.generate(suite_names=["posix"])
