import pytest

from tests.support.data_worlds import create_world
from tests.support.opened import open_library


@pytest.fixture
def world(tmp_path):
    with open_library(create_world(tmp_path / "world")) as opened:
        yield opened
