import functools

import numpy as np
import pytest

from chunkserve.terrain.columns import GROUND_Y
from chunkserve.terrain.landscape.generator import Landscape
from chunkserve.terrain.landscape.new_fields import make_fields
from chunkserve.terrain.landscape.recipe import LandscapeSettings
from chunkserve.voxels.coordinates import Grid
from chunkserve.voxels.palette import Palette
from chunkserve.voxels.stock import Stock
from tests.support.surfaces import PRISM_NORMALS

LOW_Y, HEIGHT = -70, 280
TREES = [Stock.WOOD, Stock.LEAVES, Stock.NEEDLES, Stock.ACACIA, Stock.CACTUS]
fields = functools.cache(make_fields)


def landscape(seed=3, **settings):
    return Landscape(seed, LandscapeSettings(**settings), fields(seed))


def overview(**settings):
    """Side A of the whole world, on every 16th column."""
    return landscape(**settings).sample(Grid((0, LOW_Y, 0), (256, HEIGHT, 256), 16)) >> 16 & 255


def cave_depths(materials):
    """How far each air cell that has ground above it lies under the top of that ground."""
    ground = ~np.isin(materials, [0, Stock.SEA, *TREES])
    top = HEIGHT - ground[..., ::-1].argmax(axis=2)
    depths = top[..., None] - np.arange(HEIGHT)
    return depths[(materials == 0) & (depths > 0)]


def test_a_cell_is_the_same_in_whatever_grid_it_is_sampled():
    generator, rng = landscape(), np.random.default_rng(0)
    for x, z in [(-48, -48), *rng.integers(-5000, 5000, (12, 2)).tolist()]:
        whole = generator.sample(Grid((x, LOW_Y, z), (96, HEIGHT, 96)))
        for _ in range(8):
            i, k, y, nx, nz, ny = rng.integers(1, (48, 48, 140, 48, 48, 140)).tolist()
            laps = 4096 * int(rng.integers(-(2**23), 2**23))
            part = generator.sample(Grid((x + i + laps, LOW_Y + y, z + k - laps), (nx, ny, nz)))
            assert (part == whole[i : i + nx, k : k + nz, y : y + ny]).all()
        for step in (2, 3, 9, 40):
            columns = whole[::step, ::step]
            stepped = generator.sample(Grid((x, LOW_Y, z), (len(columns), HEIGHT, len(columns)), step))
            assert (stepped >> 16 & 255 == columns >> 16 & 255).all()


def test_the_wrap_is_no_seam():
    generator = landscape()
    for footprint, axis in (((-8, 0, 16, 4096, 1), 0), ((0, -8, 4096, 16, 1), 1)):
        rises = np.abs(np.diff(generator.survey(footprint)[GROUND_Y], axis=axis)).mean(axis=1 - axis)
        assert rises[7] < 1.3 * np.delete(rises, 7).max()


@pytest.mark.parametrize(
    "settings",
    [{}, {"ocean": 0.0, "mountain_height": 170, "snow_line": 300, "cave_depth": 48}, {"ocean": 0.9}],
)
def test_relief_and_bounds_hold(settings):
    generator, hides = landscape(**settings), Palette().hides
    for x, z in np.random.default_rng(1).integers(0, 4096, (60, 2)).tolist():
        grid = Grid((x, LOW_Y, z), (40, HEIGHT, 40))
        cells, profile = generator.sample(grid), generator.classify(grid)
        low, high = LOW_Y + profile.buried.bit_length(), profile.air_from_y
        assert generator.bounds[0] <= low <= high <= generator.bounds[1]
        buried = cells[..., : low - LOW_Y]
        assert hides[buried >> 24].all()
        assert (buried >> 24 == buried >> 16 & 255).all()
        assert not (cells[..., high - LOW_Y :] >> 16).any()


def test_far_above_is_air_and_far_below_is_stone():
    generator = landscape()
    assert generator.sample(Grid((0, 2**35, 0), (2, 2, 2))).tobytes() == bytes([1, 0, 0, 0]) * 8
    assert generator.sample(Grid((0, -(2**35), 0), (2, 2, 2))).tobytes() == bytes([1, 0, 3, 3]) * 8


def test_a_world_has_every_biome_and_nothing_that_moves():
    materials, generator = overview(), landscape()
    present = set(np.unique(materials).tolist()) - {0}
    assert present == generator.ground_materials | generator.other_materials
    assert not Palette().motion[list(set(present) - {Stock.SEA})].any()
    sea_heights = np.flatnonzero((materials == Stock.SEA).any(axis=(0, 1))) + LOW_Y
    assert sea_heights.max() == -2
    assert 0.3 < (materials == Stock.SEA).any(axis=2).mean() < 0.42


def test_caves_keep_to_their_band_and_some_open_to_the_sky():
    assert 20 < cave_depths(overview()).max() <= 30
    assert cave_depths(overview(cave_depth=12)).max() <= 12
    assert not len(cave_depths(overview(cave_depth=0)))
    skyline = [
        (cells[..., ::-1] != 0).argmax(axis=2)
        for cells in (overview(trees=0.0), overview(trees=0.0, cave_depth=0))
    ]
    assert 0.0005 < (skyline[0] > skyline[1]).mean() < 0.01


@pytest.mark.parametrize(
    ("settings", "gone"),
    [
        ({"trees": 0.0}, TREES),
        ({"biomes": False}, [Stock.DUNE, Stock.DRY_GRASS, Stock.CACTUS, Stock.MOSS]),
        ({"biomes": False, "snow_line": 300}, [Stock.SNOW]),
        ({"ocean": 0.0, "rivers": False}, [Stock.GRAVEL]),
    ],
)
def test_settings_turn_features_off(settings, gone):
    assert not np.isin(overview(**settings), gone).any()


def test_mountain_height_sets_the_peaks():
    peak_y = [np.flatnonzero(overview(mountain_height=h).any(axis=(0, 1))).max() + LOW_Y for h in (0, 150)]
    assert peak_y[0] < 80 < 140 < peak_y[1]


def test_each_one_cell_step_of_a_slope_is_a_wedge_that_leads_down():
    generator = landscape(trees=0.0, cave_depth=0)
    ground = generator.survey((100, 100, 200, 200, 1))[GROUND_Y].astype(int)
    cells = generator.sample(Grid((100, LOW_Y, 100), (200, HEIGHT, 200)))
    tops = np.take_along_axis(cells, ground[..., None] - 1 - LOW_Y, axis=2)[..., 0]
    wedges = tops >> 24 != tops >> 16 & 255
    steps = (ground[2:] == ground[1:-1] - 1) & (ground[:-2] >= ground[1:-1])
    assert steps.sum() > 500
    assert wedges[1:-1][steps].all()
    for i, k in np.argwhere(wedges[1:-1, 1:-1]) + 1:
        x, y, z = PRISM_NORMALS[tops[i, k] >> 8 & 255]
        assert y == -1
        assert ground[i - x, k - z] < ground[i, k] <= ground[i + x, k + z]
    assert (cells >> 8 & 255 != 0).sum(axis=2).max() == 1  # only the top cell is rotated
