from contextlib import closing

import numpy as np
import pytest
from PIL import Image

from chunkserve.terrain.heightmap import HeightmapSettings
from chunkserve.voxels.coordinates import Grid
from chunkserve.voxels.stock import Stock
from chunkserve.world.config.heightmaps import fit_heightmap
from chunkserve.world.world import open_world
from tests.support.server import chunkserve


def ground_heights(location, first_x, count):
    """Along x, for ground that is above the sea."""
    with closing(open_world(str(location))) as world:
        cells = world.snapshot().sample(Grid((first_x, 0, 0), (count, 2000, 1)))
    return np.count_nonzero(cells[:, 0] >> 16, axis=1).tolist()


def test_a_heightmap_is_kept_with_the_world_at_sixteen_bits(store_location, tmp_path):
    place = "--store" if "://" in store_location else "--world", store_location
    image = tmp_path / "RAMP.PNG"
    Image.fromarray(np.tile(51 * np.arange(1, 65, dtype=np.uint16), (64, 1))).save(image)

    # 51 levels are one cell, and five times finer than eight bits can tell.
    process = chunkserve(
        "init", "--heightmap", image, "--set=low=0", "--set=high=1285", "--set=span=64", *place
    )
    image.unlink()

    assert "left and right edges do not tile: the ground steps by up to 63 cells" in process.stdout
    assert "top and bottom" not in process.stdout
    assert ground_heights(store_location, -64, 128) == 2 * list(range(1, 65))
    assert "already a world" in chunkserve("init", *place).stderr


def test_a_large_image_is_shrunk_and_its_edges_can_be_blended(tmp_path):
    Image.fromarray(np.tile(np.linspace(0, 255, 1000).astype(np.uint8), (300, 1))).save(tmp_path / "a.png")
    flags = "--heightmap a.png --set low=0 --set high=40 --set span=256 --blend-edges"
    process = chunkserve("init", *flags.split(), cwd=tmp_path)
    assert "blended" in process.stdout and "do not tile" not in process.stdout
    heights = ground_heights(tmp_path / "world", 0, 512)
    assert np.abs(np.diff(heights)).max() <= 2
    assert heights[128] in (20, 21)


def test_a_map_tile_spans_low_to_high_and_the_report_is_true_to_the_cells(tmp_path):
    metres = np.tile(500 + 10 * np.arange(64), (64, 1)) + 32_768
    Image.fromarray(np.dstack([metres >> 8, metres & 255, 0 * metres]).astype(np.uint8)).save(
        tmp_path / "a.png"
    )
    flags = "--heightmap a.png --encoding terrarium --set low=-17 --set high=46 --set span=64"
    process = chunkserve("init", *flags.split(), cwd=tmp_path)
    with closing(open_world(str(tmp_path / "world"))) as world:
        sides = world.snapshot().sample(Grid((0, -20, 0), (64, 80, 1)))[:, 0] >> 16 & 255
    ground_ys = np.count_nonzero((sides != 0) & (sides != Stock.SEA), axis=1) - 20
    assert (ground_ys[0], ground_ys[-1], np.diff(ground_ys).min() >= 0) == (-17, 46, True)
    flooded = (sides == Stock.SEA).any(axis=1).mean()
    assert 0.2 < flooded < 0.3
    assert f"The ground runs from y = -17 to 46, and {flooded:.1%} is under the sea." in process.stdout


@pytest.mark.parametrize("span", [512, 1024])
def test_a_power_of_two_plus_one_loses_its_last_lines_and_keeps_its_peaks(tmp_path, span):
    pixels = np.zeros((513, 513), np.uint8)
    pixels[256, 256], pixels[-1], pixels[:, -1] = 250, 255, 255
    Image.fromarray(pixels).save(tmp_path / "a.png")
    *_, report = fit_heightmap(tmp_path / "a.png", HeightmapSettings(low=0, high=255, span=span))
    assert report[1:] == ["The ground runs from y = 0 to 250, and 0.0% is under the sea."]


def test_elevations_span_low_to_high_even_when_shrunk(tmp_path):
    np.random.default_rng(0).integers(0, 3000, (121, 121)).astype(">i2").tofile(tmp_path / "a.hgt")
    *_, report = fit_heightmap(tmp_path / "a.hgt", HeightmapSettings(low=5, high=90, span=16), blend=True)
    assert "from y = 5 to 90" in report[-1]


def test_settings_reach_world_toml(tmp_path):
    chunkserve("init", "--seed", -7, "--set", "trees=0", "--set", "rivers=False", cwd=tmp_path)
    with closing(open_world(str(tmp_path / "world"))) as world:
        assert (world.config.seed, world.config.landscape.trees, world.config.landscape.rivers) == (
            -7,
            0,
            False,
        )


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--set tress=0", "landscape.tress is unknown"),
        ("--heightmap large.png", "too large: it has 9,000×9,000 pixels"),
        ("--heightmap large.png --set span=1000", "heightmap.span: Input should be 16, 32"),
    ],
)
def test_a_refusal_names_its_cause_and_leaves_no_world(tmp_path, flags, cause):
    Image.new("1", (9000, 9000)).save(tmp_path / "large.png")
    process = chunkserve("init", *flags.split(), cwd=tmp_path)
    assert process.returncode == 1 and cause in process.stderr
    assert not (tmp_path / "world").exists()
