"""Fixtures that the tests of collisions and of falling cells share."""

import pytest

from chunkserve.voxels.stock import Stock
from chunkserve.world.snapshot import Snapshot
from tests.support.scenes import RAMP, fill


@pytest.fixture
def world(new_world):
    """Flat enough to leave everything above y = 4 free for scenes."""
    return new_world(generator="classic")


@pytest.fixture
def floor(world):
    """Its top is the plane y = 32, which is also a border between chunks."""
    fill(world, (-40, 28, -40), (40, 31, 40), Stock.STONE)
    return world


@pytest.fixture
def ramp(floor):
    """Its surface is x + y = 32, from x = −8 to 0."""
    for step in range(8):
        fill(floor, (-8, 32 + step, -4), (-1 - step, 32 + step, 4), Stock.STONE)
        fill(floor, (-1 - step, 32 + step, -4), (-1 - step, 32 + step, 4), RAMP)
    return floor


@pytest.fixture
def reads(monkeypatch):
    """The chunks that queries read."""
    chunks, fill = [], Snapshot.fill_chunk
    monkeypatch.setattr(
        Snapshot, "fill_chunk", lambda self, at, *rest: chunks.append(at) or fill(self, at, *rest)
    )
    return chunks
