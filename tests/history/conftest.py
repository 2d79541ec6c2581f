import pytest

from tests.support.opened import open_library


@pytest.fixture
def world(tmp_path):
    with open_library(tmp_path / "world", generator="classic") as world:
        yield world


@pytest.fixture
def either_world(store_location):
    with open_library(store_location, generator="classic") as world:
        yield world
