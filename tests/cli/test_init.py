from contextlib import closing

import numpy as np
import pytest
from PIL import Image

from chunkserve.voxels.coordinates import Grid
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
