import numpy as np
import pytest
from scipy.ndimage import gaussian_filter, map_coordinates

from chunkserve.terrain.heightmap import Heightmap, HeightmapSettings
from chunkserve.terrain.seams import blend_edges, find_seams
from chunkserve.voxels.cell import NORMALS
from chunkserve.voxels.coordinates import Grid
from chunkserve.voxels.stock import Stock

GROUND_IDS = list(Heightmap.ground_materials)


def generator(levels, **settings):
    return Heightmap(0, HeightmapSettings(**settings), np.asarray(levels, np.uint16))


def hills(shape, seed=0, mode="wrap"):
    smooth = gaussian_filter(np.random.default_rng(seed).random(shape), 6, mode=mode)
    return ((smooth - smooth.min()) / np.ptp(smooth) * 65_535).astype(np.uint16)


def sides(cells):
    return cells >> 16 & 255, cells >> 24


def ground_heights(terrain, x, z, nx, nz, low, high):
    """Indexed [x, z]."""
    side_a, _ = sides(terrain.sample(Grid((x, low, z), (nx, high - low, nz))))
    return low + np.isin(side_a, GROUND_IDS).sum(axis=2)


def test_each_eight_bit_level_is_one_cell_by_default_with_columns_along_x():
    grey = np.random.default_rng(0).integers(0, 256, (16, 16))
    heights = ground_heights(generator(grey * 257, span=16), 0, 0, 16, 16, -40, 230)
    assert np.array_equal(heights, grey.T - 32)


def test_sixteen_bit_levels_give_heights_that_eight_bits_cannot():
    levels = np.tile(30_000 + 17 * np.arange(16), (16, 1))
    heights = ground_heights(generator(levels, span=16, low=-2000, high=2000), 0, 0, 16, 1, -200, 0)
    assert heights[:, 0].tolist() == [-(-int(level) * 4000 // 65_535) - 2000 for level in levels[0]]
    assert len(np.unique(heights)) == 16


@pytest.mark.parametrize(("shape", "span"), [((1, 1), 16), ((3, 100), 64), ((65, 65), 64), ((37, 21), 4096)])
def test_an_image_of_any_size_is_interpolated_and_wraps(shape, span):
    levels = np.random.default_rng(1).integers(0, 65_536, shape)
    x, z = np.mgrid[-40:40, 4096 - 30 : 4096 + 30]
    pixels = [z % span * shape[0] / span, x % span * shape[1] / span]
    exact = map_coordinates(levels.astype(float), pixels, order=1, mode="grid-wrap") * 255 / 65_535 - 32
    heights = ground_heights(generator(levels, span=span), -40, 4096 - 30, 80, 60, -40, 230)
    assert np.all((heights > exact - 1e-4) & (heights < exact + 1 + 1e-4))


@pytest.mark.parametrize(("low", "high"), [(-32, 223), (-300, -100), (500, 520)])
def test_bounds_hold_and_the_sea_fills_what_is_below_it(low, high):
    terrain = generator(hills((64, 64)), span=64, low=low, high=high)
    first_y = min(low, -1) - 20
    side_a, side_b = sides(terrain.sample(Grid((0, first_y, 0), (64, max(high, 0) + 20 - first_y, 64))))
    solid_below, air_from = np.subtract(terrain.bounds, first_y)
    assert np.all(side_b[..., :solid_below] == Stock.STONE)
    assert not side_a[..., air_from:].any()
    assert side_b[..., : -1 - first_y].all()
    assert Stock.SEA not in side_b[..., -1 - first_y :]


def test_a_gentle_slope_has_wedges_that_rise_with_it():
    terrain = generator([[0, 65_535]], span=64, low=10, high=26)
    cells = terrain.sample(Grid((2, 0, 0), (28, 30, 1)))
    side_a, side_b = sides(cells)
    wedges = cells[side_a != side_b]
    assert len(wedges) == 14
    assert np.all(NORMALS[wedges >> 8 & 255] == (1, -1, 0))


def test_stepped_grids_sample_the_same_cells():
    terrain = generator(hills((50, 70)), span=128)
    whole = terrain.sample(Grid((-20, -40, 7), (90, 270, 90)))
    assert np.array_equal(terrain.sample(Grid((-20, -40, 7), (10, 270, 10), 9)), whole[::9, ::9])


@pytest.mark.parametrize("seed", range(5))
def test_seams_are_found_only_where_edges_do_not_tile_and_blending_mends_them(seed):
    cells_per_level = HeightmapSettings().cells_per_level

    def seams(levels):
        return [seam.edges for seam in find_seams(levels, cells_per_level)]

    assert seams(hills((96, 80), seed)) == []
    assert seams(hills((96, 80), seed, ("wrap", "nearest"))) == ["left and right"]
    cut = hills((96, 80), seed, "nearest")
    assert seams(cut) == ["left and right", "top and bottom"]
    blended = blend_edges(cut)
    assert seams(blended) == []
    assert np.array_equal(blended[12:-12, 10:-10], cut[12:-12, 10:-10])


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (2, 3)])
def test_tiny_images_can_be_blended(shape):
    levels = np.random.default_rng(0).integers(0, 65_536, shape, np.uint16)
    assert find_seams(blend_edges(levels), 1.0) == []
