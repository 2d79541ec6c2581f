from contextlib import ExitStack, closing

import pytest

from chunkserve.world.config.schema import WorldOptions
from chunkserve.world.world import open_world
from tests.support.server import Server

pytest_plugins = ["tests.support.store_fixtures"]


@pytest.fixture
def start_server(tmp_path):
    """`start_server(*flags, location=…)` gives a ready server, by default on a new folder."""
    with ExitStack() as servers:

        def start(*flags, location=tmp_path / "world", **options):
            return servers.enter_context(Server(location, *flags, **options))

        yield start


@pytest.fixture(scope="session")
def shared_server(tmp_path_factory):
    """On the default landscape. Tests must not edit it."""
    with Server(tmp_path_factory.mktemp("shared") / "world") as server:
        yield server


@pytest.fixture
def new_world(tmp_path):
    """`new_world(seed=…, generator=…, settings=…)` gives an open world in a new folder."""
    with ExitStack() as worlds:

        def create(**options):
            folder = tmp_path / f"world-{len(list(tmp_path.iterdir()))}"
            return worlds.enter_context(closing(open_world(str(folder), WorldOptions(**options))))

        yield create
