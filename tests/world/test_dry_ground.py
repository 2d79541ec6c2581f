"""In a new world, structures with no `on` keep to dry ground."""

import numpy as np
import pytest

import chunkserve
from chunkserve.formats.clip import Clip, encode_clip
from chunkserve.voxels.stock import Stock
from tests.support.terrain_oracle import cube
from tests.support.terrains import PALETTE, layer, terrain_file

LOW_Y = -60
WEED = {"id": 40, "name": "weed", "color": "#00ff00", "group": "cutout", "solid": False}
CLOUD = {"id": 41, "name": "cloud", "color": "#ffffff", "group": "translucent", "solid": False}
LAVA = {"id": 42, "name": "lava", "color": "#ff4000", "group": "emissive", "solid": False}


@pytest.fixture
def cells_of(tmp_path):
    """The two sides of the cells around the origin, with a lamp at each site if `structure` is given."""
    (tmp_path / "lamp.npz").write_bytes(encode_clip(Clip.of(np.full((1, 1, 1), cube(Stock.LAMP)), PALETTE)))

    def read(table, structure=None, reach=32):
        structures = [] if structure is None else [{"model": "lamp.npz", "spacing": 1, **structure}]
        file = terrain_file(tmp_path, table | {"structures": structures})
        folder = tmp_path / f"world-{len(list(tmp_path.iterdir()))}"
        with chunkserve.open(folder, create=True, seed=7, terrain=file) as world:
            return world.read((-reach, LOW_Y, -reach), (reach - 1, 210, reach - 1))[..., 2:]

    return read


def has_lamp(cells):
    return (cells[..., 0] == Stock.LAMP).any(axis=1)


def test_on_a_landscape_they_stand_on_all_dry_ground_and_on_no_tree_even_a_painted_one(cells_of):
    table = {"base": "landscape"}
    bare = cells_of(table, reach=160)
    top_ys = bare.shape[1] - 1 - (bare[:, ::-1, :, 0] != 0).argmax(axis=1)
    tops = np.take_along_axis(bare, top_ys[:, None, :, None], axis=1)[:, 0]
    is_sea = (tops == Stock.SEA).any(axis=2)
    is_tree = np.isin(tops[..., 0], [Stock.WOOD, Stock.LEAVES, Stock.NEEDLES, Stock.ACACIA, Stock.CACTUS])
    assert min(is_sea.sum(), is_tree.sum()) > 1000
    for layers in ([], [layer("snow", "depth == 0", ["leaves", "needles"])]):
        assert np.array_equal(has_lamp(cells_of(table | {"layers": layers}, {}, 160)), ~is_sea & ~is_tree)


def test_water_over_weeds_lava_and_leaves_keep_them_off_but_plants_and_clouds_do_not(cells_of):
    layers = [
        layer("stone", "y < z"),
        layer("weed", "z <= y < z + 3 and 1 <= x <= 2"),
        layer("sea", "z <= y < z + 9 and 2 <= x <= 3", ["air"]),
        layer("lava", "y == z and x == 4"),
        layer("leaves", "y == z + 5 and x == 5"),
        layer("wood", "y == z and x == 6"),
        layer("cloud", "y == 90"),
    ]
    table = {"layers": layers, "palette": [WEED, CLOUD, LAVA]}
    lamps = has_lamp(cells_of(table, {}))
    assert (lamps == ~np.isin(np.arange(-32, 32), [2, 3, 4, 5])[:, None]).all()
    assert has_lamp(cells_of(table, {"on": ["stone", "leaves", "wood"]})).all()
