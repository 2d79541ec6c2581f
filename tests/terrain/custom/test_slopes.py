import numpy as np
import pytest

from chunkserve.terrain.classic import Classic
from chunkserve.terrain.heightmap import WHITE
from chunkserve.voxels.cell import NORMALS, Cell
from chunkserve.voxels.coordinates import Grid
from chunkserve.voxels.stock import Stock
from tests.support.terrains import PALETTE, custom, layer, read_table

AREA = Grid((-40, -30, -40), (80, 110, 80))


def wedges_in(cells):
    return cells >> 24 != cells >> 16 & 255


def test_each_step_of_one_cell_gets_a_ramp_that_falls_to_its_lower_side():
    layers = [
        layer("stone", "y < 16 * noise(x, z, size=30) + 9 * noise(x, y, z, size=14)"),
        layer("sea", "y < -2", ["air"]),
    ]
    cubes, sloped = (custom({"layers": layers, "slopes": slopes}).sample(AREA) for slopes in (False, True))
    solid, steps = PALETTE.solid[cubes >> 24] != 0, {}
    for dx, dz in ((1, 0), (-1, 0), (0, 1), (0, -1)):
        low, high = (np.roll(solid, (-sign * dx, -sign * dz), (0, 1)) for sign in (1, -1))
        steps[dx, dz] = solid & ~np.roll(solid, -1, 2) & ~low & np.roll(low, 1, 2) & high
    inner = np.s_[1:-1, 1:-1, 1:-1]
    assert not wedges_in(cubes).any()
    assert np.array_equal((cubes != sloped)[inner], np.any(list(steps.values()), axis=0)[inner])
    open_sides = set()
    for i, k, j in np.argwhere((cubes != sloped)[inner]) + 1:
        wedge = Cell.unpack(sloped[i, k, j])
        dx, dy, dz = -NORMALS[wedge.rotation]
        assert (dy, steps[dx, dz][i, k, j], wedge.side_a) == (1, True, Stock.STONE)
        assert wedge.side_b == cubes[i + dx, k + dz, j] >> 24
        open_sides.add(wedge.side_b)
    assert open_sides == {0, Stock.SEA}


def test_slopes_leave_the_cells_of_a_base_as_they_are():
    table = {"slopes": True, "layers": [layer("snow", "x > 0", ["grass"])]}
    cells, base = custom(table, base=Classic(0)).sample(AREA), Classic(0).sample(AREA)
    assert np.array_equal(cells[:41], base[:41])
    assert wedges_in(cells[41:]).any()


@pytest.mark.parametrize("generator", ["landscape", "heightmap"])
def test_without_slopes_the_same_ground_is_whole_cubes(new_world, generator):
    levels = (np.add.outer(np.arange(64), np.arange(64)) * WHITE // 400).astype(np.uint16)
    settings = {"span": 256} if generator == "heightmap" else {}
    sloped, plain = (
        new_world(generator=generator, levels=levels, settings=settings | more).snapshot().sample(AREA)
        for more in ({}, {"slopes": False})
    )
    assert wedges_in(sloped).any()
    assert not wedges_in(plain).any()
    assert np.array_equal(plain >> 16 & 255, sloped >> 16 & 255)


@pytest.mark.parametrize(
    ("table", "settings"),
    [
        ({}, {}),
        ({"slopes": True, "landscape": {"trees": 0.2}}, {"trees": 0.2}),
        ({"slopes": False}, {"slopes": False}),
        ({"slopes": False, "landscape": {"slopes": True}}, {}),
    ],
)
def test_a_base_with_no_layers_is_the_landscape(new_world, tmp_path, table, settings):
    based = new_world(file=read_table(tmp_path, {"base": "landscape", **table}))
    assert np.array_equal(based.snapshot().sample(AREA), new_world(settings=settings).snapshot().sample(AREA))
