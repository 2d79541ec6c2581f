import tracemalloc

import numpy as np
import pytest

from chunkserve.terrain.classic import Classic
from chunkserve.terrain.surface import RAMPS
from chunkserve.voxels.cell import Cell
from chunkserve.voxels.coordinates import Grid
from chunkserve.voxels.stock import Stock
from chunkserve.voxels.turning import turn_cells
from tests.support.terrain_oracle import cube
from tests.support.terrains import PALETTE, assert_profile_holds, custom, layer

SIZE = 256
LAWN = [layer("grass", "y < 0")]
HILLS = [
    layer("stone", "y < 20 * noise(x, z, size=40) + 9 * noise(x, y, z, size=12)"),
    layer("grass", "depth == 0 and x % 50 < 35", ["stone"]),
    layer("sea", "y < -4", ["air"]),
]


def hut():
    """No two turns of it are alike, and its one lamp is at the bottom of its middle column."""
    cells = np.full((7, 5, 4), cube(0))
    cells[..., 0] = cells[..., 3] = cells[0] = cube(Stock.BRICK)
    cells[6, 0] = cube(0)
    cells[6, 4, 3] = Cell(77, RAMPS[0], Stock.PLANKS, 0).pack()
    cells[3, 2, 0] = cube(Stock.LAMP)
    return cells


def scattered(layers, seed=0, size=SIZE, base=None, slopes=False, **structure):
    table = {"size": size, "slopes": slopes, "layers": layers}
    bare = custom(table, seed, base=base)
    return custom(
        table | {"structures": [{"model": "hut", **structure}]}, seed, models={"hut": hut()}, base=base
    ), bare


def whole(generator, margin=0):
    return generator.sample(Grid((-margin, -40, -margin), (SIZE + 2 * margin, 90, SIZE + 2 * margin)))


def lamps(cells):
    return np.argwhere(cells == cube(Stock.LAMP))


@pytest.mark.parametrize("seed", range(3))
def test_each_structure_is_whole_in_one_of_its_turns_on_the_highest_solid_cell_and_nothing_else_changes(seed):
    generator, bare = scattered(HILLS, seed, spacing=12, turn=True, sink=1, on=["grass"], where="y > -2")
    cells, ground = whole(generator), whole(bare)
    expected, turns, crossing = ground.copy(), set(), 0
    for x, z, j in lamps(cells):
        assert j == np.flatnonzero(PALETTE.solid[ground[x, z] >> 24]).max()
        assert (ground[x, z, j], j - 40 + 1 > -2) == (cube(Stock.GRASS), True)
        for turn in range(4):
            model = turn_cells(hut(), turn)
            nx, nz, ny = model.shape
            at = np.ix_(
                (x - nx // 2 + np.arange(nx)) % SIZE, (z - nz // 2 + np.arange(nz)) % SIZE, j + np.arange(ny)
            )
            # Rooms are cleared, and the corner column that the model lacks stays as it was.
            placed = np.where((model >> 16).any(axis=2, keepdims=True), model, ground[at])
            if np.array_equal(cells[at], placed):
                expected[at], crossing = placed, crossing + (min(x, z) < 2 or abs(x - SIZE // 2) < 2)
                turns.add(turn)
    assert np.array_equal(cells, expected)
    assert (turns, crossing > 0) == ({0, 1, 2, 3}, True)


@pytest.mark.parametrize("slopes", [False, True])
def test_any_grid_shows_the_same_structures_and_its_profile_leaves_room_for_them(slopes):
    rng = np.random.default_rng(0)
    options = {"spacing": 5, "turn": True, "chance": 0.3, "sink": -3, "level_within": 4, "slopes": slopes}
    cells = whole(scattered(HILLS, **options)[0])
    for _ in range(60):
        step = 1 if slopes else int(rng.choice([1, 1, 3, 9, 64]))
        (x, z), y = rng.integers(-3 * SIZE, 3 * SIZE, 2).tolist(), int(rng.integers(-40, 20))
        nx, ny, nz = rng.integers(1, [70, 30, 70]).tolist()
        grid, generator = Grid((x, y, z), (nx, ny, nz), step), scattered(HILLS, **options)[0]
        part = cells[
            np.ix_(
                (x + step * np.arange(nx)) % SIZE, (z + step * np.arange(nz)) % SIZE, y + 40 + np.arange(ny)
            )
        ]
        assert_profile_holds(generator.classify(grid), part)
        assert_profile_holds(generator.classify_box(grid.box), part)
        assert np.array_equal(generator.sample(grid), part)


def test_spacing_and_chance_set_how_many_there_are():
    def count(**structure):
        return len(lamps(whole(scattered(LAWN, **structure)[0])))

    assert (count(spacing=16), count(spacing=50), count(spacing=9000), count(chance=0)) == (256, 25, 1, 0)
    assert 200 < count(spacing=8, chance=0.25) < 310


def test_where_sees_the_middle_column_and_the_first_y_above_the_ground():
    generator, _ = scattered(
        [layer("stone", "y < x // 16")], spacing=8, where="z < 0 and y == 3 and depth == 0"
    )
    x, z, j = lamps(whole(generator)).T
    assert len(x) > 20
    assert ((x // 16 == 3) & (z >= SIZE // 2) & (j == 43)).all()


def test_level_within_keeps_structures_off_steps_and_edges():
    terraces = [layer("stone", "-9 < y < 3 * (x // 32 % 2) and z % 64 < 50")]
    x, z, _ = lamps(whole(scattered(terraces, spacing=8, level_within=2)[0])).T
    assert len(x) > 300
    assert (((x - 3) // 32 == (x + 3) // 32) & (z % 64 >= 2) & (z % 64 < 48)).all()


def test_structures_stand_on_islands_at_any_height_and_end_at_the_top_of_the_world():
    islands = [layer("stone", "y == (2045 if x < 0 else -1900) and z < 0")]
    generator, _ = scattered(islands, spacing=16)
    cells = generator.sample(Grid((-40, -2060, -40), (80, 4120, 80)))
    assert set(lamps(cells)[:, 2] - 2060) == {2046, -1899}
    assert lamps(cells)[:, 1].max() < 40
    assert not (cells[..., 2060 + 2048 :] >> 16).any()


@pytest.mark.parametrize("spacing", [8, 16])
def test_structures_stand_on_what_layers_make_of_a_base(spacing):
    snow = [layer("snow", "depth == 0 and x % 32 < 16", ["grass"])]
    generator, bare = scattered(
        snow, size=4096, base=Classic(0), spacing=spacing, on=["snow"], where="y == ground"
    )
    x, z, j = lamps(whole(generator)).T
    assert len(x) > 0.35 * (SIZE / spacing) ** 2
    assert (whole(bare)[x, z, j - 1] == cube(Stock.SNOW)).all()


def test_a_list_of_models_takes_turns_in_the_same_squares():
    post = np.full((1, 1, 2), cube(Stock.WOOD))
    table = {"size": SIZE, "layers": LAWN, "structures": [{"model": ["hut", "post"], "spacing": 16}]}
    cells = whole(custom(table, models={"hut": hut(), "post": post}))
    huts, posts = len(lamps(cells)), (cells[..., 40] == cube(Stock.WOOD)).sum()
    assert (huts + posts, min(huts, posts) > 90) == (256, True)


def test_the_densest_structures_take_memory_by_the_columns_that_are_asked_for():
    table = {"layers": LAWN, "structures": [{"model": "tuft", "spacing": 1}] * 64}
    generator = custom(table, models={"tuft": np.full((1, 1, 1), cube(Stock.LEAVES))})
    generator.sample(Grid((999, 0, 0), (1, 1, 1)))  # loads the kernels
    tracemalloc.start()
    try:
        cells, (_, peak_bytes) = (
            generator.sample(Grid((0, 0, 0), (50, 1, 50))),
            tracemalloc.get_traced_memory(),
        )
    finally:
        tracemalloc.stop()
    assert (cells == cube(Stock.LEAVES)).all()
    assert peak_bytes < 32 << 20
