"""A large grid of any shape is filled in pieces, with little memory beside the answer."""

import os
import tracemalloc

import numpy as np
import pytest

from chunkserve.voxels.coordinates import Grid
from chunkserve.world.terrain_files.reading import find_terrain, read_terrain
from tests.support.terrains import layer, read_table

OVER_A_BASE = {"base": "classic", "slopes": True, "layers": [layer("snow", "depth < 2", ["grass"])]}
SHAPES = [(1, 1 << 25, 1), (2, 1 << 22, 3), (1, 4096, 1 << 13)]
if os.environ.get("LONG_TESTS"):
    SHAPES += [(1 << 13, 4096, 1), (1, 1, 1 << 22), (1 << 22, 1, 1), (2048, 1, 2048)]


@pytest.mark.parametrize(
    "terrain",
    [
        "landscape",
        "islands",
        *(pytest.param(each, marks=pytest.mark.slow) for each in ("classic", "villages", OVER_A_BASE)),
    ],
    ids=str,
)
def test_scratch_memory_does_not_grow_with_the_grid_and_the_pieces_fit(new_world, tmp_path, terrain):
    if terrain in ("classic", "landscape"):
        snapshot = new_world(generator=terrain).snapshot()
    else:
        file = (
            read_terrain(find_terrain(terrain)) if isinstance(terrain, str) else read_table(tmp_path, terrain)
        )
        snapshot = new_world(file=file).snapshot()
    snapshot.sample(Grid((0, -8, 0), (16, 16, 16)))  # loads the kernels
    for nx, ny, nz in SHAPES:
        grid = Grid((0, -(ny // 2), 0), (nx, ny, nz))
        tracemalloc.start()
        try:
            cells, (kept_bytes, peak_bytes) = snapshot.sample(grid), tracemalloc.get_traced_memory()
        finally:
            tracemalloc.stop()
        assert peak_bytes - kept_bytes < 80 << 20, grid
        for j in {0, max(ny // 2 - 2100, 0), max(ny - 4200, 0)}:
            height = min(ny, 4200)
            part = snapshot.sample(Grid((nx - 1, j - ny // 2, nz - 1), (1, height, 1)))
            assert np.array_equal(cells[-1:, -1:, j : j + height], part), grid
