import pytest

from chunkserve.world.snapshot import Snapshot


@pytest.fixture
def world(new_world):
    """Flat enough to leave everything above y = 4 free for scenes."""
    return new_world(generator="classic")


@pytest.fixture
def reads(monkeypatch):
    """The grids that any snapshot samples."""
    grids, sample = [], Snapshot.sample
    monkeypatch.setattr(Snapshot, "sample", lambda self, grid: grids.append(grid) or sample(self, grid))
    return grids
