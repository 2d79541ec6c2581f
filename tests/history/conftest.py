import pytest

import chunkserve


@pytest.fixture
def world(tmp_path):
    with chunkserve.open(tmp_path / "world", create=True, generator="classic") as world:
        yield world


@pytest.fixture
def either_world(store_location):
    with chunkserve.open(store_location, create=True, generator="classic") as world:
        yield world
