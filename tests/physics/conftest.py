from contextlib import closing

import pytest

from app.world.config import Wishes
from app.world.world import open_world


@pytest.fixture
def world(tmp_path):
    """Flat enough to leave everything above y = 4 free for scenes."""
    with closing(open_world(str(tmp_path / "world"), Wishes(generator="classic"))) as world:
        yield world
