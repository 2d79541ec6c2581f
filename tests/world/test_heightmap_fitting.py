"""Where a new world puts a file's heights: the sea level of elevations, and an image's proportions."""

from contextlib import closing

import numpy as np
import pytest
import tifffile
from PIL import Image

import chunkserve
from chunkserve.terrain.columns import GROUND_Y
from chunkserve.terrain.heightmap import Heightmap, HeightmapSettings
from chunkserve.voxels.coordinates import Grid
from chunkserve.voxels.stock import Stock
from chunkserve.world.config.heightmaps import fit_heightmap
from chunkserve.world.world import open_world
from tests.support import server as cli

SEA_SURFACE_Y = -1


def geotiff(folder, metres):
    pixel_scale = (33550, "d", 3, (30.0, 30.0, 0.0))
    tifffile.imwrite(path := folder / "dem.tif", np.float32(metres), extratags=[pixel_scale])
    return path


def ramp(lowest, highest):
    """64×64 elevations that rise along x."""
    return np.tile(np.linspace(lowest, highest, 64), (64, 1))


def ground_along_x(folder):
    with closing(open_world(str(folder))) as world:
        sides = world.snapshot().sample(Grid((0, -100, 0), (64, 400, 1)))[:, 0] >> 16 & 255
    return np.count_nonzero((sides != 0) & (sides != Stock.SEA), axis=1) - 100


def fitted_ground(path, **given):
    """The ground's y by [z, x], as the image's pixels lie."""
    levels, low, _ = fit_heightmap(path, HeightmapSettings(**given), may_change_low=True)
    settings = HeightmapSettings(**given | {"low": low})
    return Heightmap(0, settings, levels).survey((0, 0, settings.span, settings.span, 1))[GROUND_Y].T


@pytest.mark.parametrize("extremes", [(-200, 799), (400, 3200)])
def test_init_puts_zero_metres_at_the_sea_surface_and_the_peak_at_high(tmp_path, extremes):
    metres = ramp(*extremes)
    done = cli.chunkserve("init", "--heightmap", geotiff(tmp_path, metres), "--set=span=64", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    expected = SEA_SURFACE_Y + metres[0] * 224 / extremes[1]
    above = ground_along_x(tmp_path / "world") - expected
    assert np.all((above > -0.02) & (above < 1.02))


def test_a_terrain_file_has_the_same_shore_and_land(tmp_path):
    metres = ramp(-200, 799)
    geotiff(tmp_path, metres)
    (file := tmp_path / "t.toml").write_text(
        'base = "heightmap"\n[heightmap]\nimage = "dem.tif"\nspan = 64\n'
    )
    chunkserve.open(tmp_path / "world", create=True, terrain=file).close()
    expected = np.interp(metres[0], [-200, 0, 799], [-32, SEA_SURFACE_Y, 223])
    above = ground_along_x(tmp_path / "world") - expected
    assert np.all((above > -0.02) & (above < 1.02))


@pytest.mark.parametrize(
    ("extremes", "given", "ys"),
    [
        ((0, 1000), {}, (-1, 223)),
        ((-8000, 10), {}, (-2000, 223)),
        ((-4000, -2000), {}, (-32, -16)),
        ((-4000, 0), {}, (-32, -1)),
        ((500, 500), {}, (223, 223)),
        ((0, 0), {}, (-1, -1)),
        ((-7, -7), {}, (-32, -32)),
        ((-200, 799), {"high": 9}, (-3, 9)),
        ((-200, 799), {"high": -5}, (-32, -5)),
        ((400, 3200), {"low": -32}, (-32, 223)),
    ],
)
def test_any_range_of_elevations_fits_the_world(tmp_path, extremes, given, ys):
    ground = fitted_ground(geotiff(tmp_path, ramp(*extremes)), span=64, **given)
    assert (ground.min(), ground.max()) == ys


@pytest.mark.parametrize("seed", range(8))
def test_zero_metres_is_exactly_level_with_the_sea_and_a_flat_sea_is_pointed_out(tmp_path, seed):
    random = np.random.default_rng(seed)
    metres = ramp(-random.uniform(1, 900), random.uniform(10, 9000))
    metres[8:24] = 0
    path, high = geotiff(tmp_path, metres), int(random.integers(5, 2000))
    assert np.all(fitted_ground(path, span=64, high=high)[8:24] == SEA_SURFACE_Y)
    assert "25% of it is at exactly 0 m" in "".join(fit_heightmap(path, HeightmapSettings(span=64)).report)


@pytest.mark.parametrize("is_upright", [False, True])
@pytest.mark.parametrize("span", [128, 512])
@pytest.mark.parametrize("is_elevation", [False, True])
def test_a_round_hill_stays_round_and_the_rest_is_filled_in(tmp_path, is_upright, span, is_elevation):
    z, x = np.mgrid[:150, :250]
    pixels = np.where(np.hypot(x - 100, z - 75) < 50, 255, 40 + z // 3).astype(np.uint8)
    pixels = pixels.T if is_upright else pixels
    Image.fromarray(pixels).save(tmp_path / "a.png")
    ground = fitted_ground(geotiff(tmp_path, pixels) if is_elevation else tmp_path / "a.png", span=span)
    ground = ground.T if is_upright else ground

    hill = np.argwhere(ground > 150) * 250 / span
    assert np.allclose([hill.min(axis=0), hill.max(axis=0)], [(25, 50), (125, 150)], atol=3)
    # From the image's last row, around the world, to its first.
    rest = np.vstack([ground[span * 3 // 5 - 2 :], ground[:1]])
    assert rest[0].min() - rest[-1].max() > 35
    assert np.abs(np.diff(rest, axis=0)).max() <= 4
