"""Shaped cells stay where they are, and the sea fills them through their open sides."""

from contextlib import closing

import numpy as np

from chunkserve.simulation.simulator import Simulator
from chunkserve.voxels.cell import MATRICES, SHAPED, Cell
from chunkserve.voxels.coordinates import Box
from chunkserve.voxels.shapes import STOCK_SHAPES, StockShape
from chunkserve.voxels.stock import Stock
from chunkserve.world.config.schema import WorldOptions
from chunkserve.world.edits.editor import Editor
from chunkserve.world.edits.spills import Spills
from chunkserve.world.history.reading import Selection
from chunkserve.world.history.rollback import Rollback
from chunkserve.world.world import open_world
from tests.support.scenes import fill, materials, read, settle, tank

SIDES = [(1, 0, 0), (-1, 0, 0), (0, 0, 1), (0, 0, -1), (0, -1, 0)]


def shaped(shape, material=Stock.STONE, rotation=0, filling=0):
    return Cell(shape, SHAPED + rotation, material, filling)


def is_closed(cell, side):
    """Whether each sixteenth along that side lies in one of the shape's boxes."""
    [boxes] = [np.array(shape.boxes) for shape in STOCK_SHAPES if shape.id == cell.type]
    middles = np.argwhere(np.ones((16, 16, 16))) - 7.5
    points = (middles[middles @ side > 7] @ MATRICES[cell.rotation - SHAPED] + 8)[:, None]
    return ((boxes[:, :3] < points) & (points < boxes[:, 3:])).all(axis=2).any(axis=1).all()


def test_shapes_neither_fall_nor_let_powder_or_liquid_in(floor):
    for x, material in enumerate([Stock.SAND, Stock.WATER, Stock.SMOKE, Stock.SEA]):
        fill(floor, (3 * x, 36, 0), (3 * x, 36, 0), shaped(StockShape.SLAB, material))
    fill(floor, (-9, 32, -1), (-7, 32, 1), shaped(StockShape.TORCH))
    fill(floor, (-8, 33, 0), (-8, 33, 0), Stock.SAND)
    before = read(floor, (-12, 32, -4), (12, 40, 4))
    settle(Simulator(floor))
    assert (read(floor, (-12, 32, -4), (12, 40, 4)) == before).all()


def test_the_sea_gets_through_random_shapes_just_where_their_sides_are_open(floor):
    rng, size = np.random.default_rng(1), (5, 5, 5)
    kinds = [StockShape[name] for name in ("BLOCK", "SLAB", "STAIRS", "STAIRS_INNER", "DOOR", "LOW", "CROSS")]
    cells = {
        at: shaped(int(rng.choice(kinds)), int(rng.choice([Stock.GLASS, Stock.WATER])), int(rng.integers(24)))
        for at in np.ndindex(size)
    }
    cells[2, 4, 2] = shaped(StockShape.CROSS)
    packed = np.array([cell.pack() for cell in cells.values()], np.uint32).reshape(size)
    fill(floor, (-3, 32, -3), (3, 38, 3), Stock.STONE)
    floor.transact(lambda draft: draft.write((-2, 32, -2), np.ascontiguousarray(packed.transpose(0, 2, 1))))
    fill(floor, (0, 37, 0), (0, 37, 0), Stock.SEA)
    settle(Simulator(floor))

    wet = [(2, 4, 2)]
    for at in wet:
        for side in SIDES:
            to = tuple(np.add(at, side).tolist())
            if to in cells and to not in wet:
                wet += [to] * (not is_closed(cells[at], side) and not is_closed(cells[to], np.negative(side)))
    for at in wet:
        packed[at] = cells[at]._replace(side_b=Stock.SEA).pack()
    assert 20 < len(wet) < 100
    assert (read(floor, (-2, 32, -2), (2, 36, 2)) == packed).all()


def test_a_source_that_hides_stays_out_of_shaped_cells(tmp_path):
    open_world(str(tmp_path), WorldOptions(generator="classic")).close()
    with (tmp_path / "world.toml").open("a") as config:
        config.write('\n[[palette]]\nid = 200\nname = "lava"\ncolor = "#ff4400"\nmotion = "source"\n')
    with closing(open_world(str(tmp_path))) as world:
        tank(world, (0, 32, 0), (2, 32, 0))
        fill(world, (0, 32, 0), (0, 32, 0), 200)
        fill(world, (2, 32, 0), (2, 32, 0), torch := shaped(StockShape.TORCH))
        settle(Simulator(world))
        [_, flowed, stayed] = map(Cell.unpack, read(world, (0, 32, 0), (2, 32, 0)).ravel())
    assert (flowed.side_a, stayed) == (200, torch)


def test_a_door_that_is_turned_open_is_a_spill_and_is_rolled_back_with_its_flood(world):
    closed, opened = (shaped(StockShape.DOOR, rotation=rotation) for rotation in (0, 1))
    tank(world, (0, 32, 0), (0, 32, 6))
    fill(world, (0, 32, 0), (0, 32, 0), Stock.SEA)
    fill(world, (0, 32, 1), (0, 32, 1), closed)
    settle(simulator := Simulator(world))
    before, spills = read(world, (0, 32, 0), (0, 32, 6)), Spills(Box((-2, 30, -2), (2, 34, 3)))

    def spilled(cell, draft):
        draft.write((0, 32, 1), np.full((1, 1, 1), cell.pack(), np.uint32))
        return list(spills.materials(draft))

    assert world.preview(lambda draft: spilled(closed._replace(side_a=Stock.GLASS), draft)) == []
    assert world.transact(lambda draft: spilled(opened, draft), author="ada").result == [Stock.SEA]
    settle(simulator)
    assert (materials(world, (0, 32, 0), (0, 32, 6)) == Stock.SEA).all()
    with closing(Rollback(world.history, Selection(author="ada"))) as rollback:
        rollback.run(lambda part: Editor(world).commit(part, author="admin"))
    assert (read(world, (0, 32, 0), (0, 32, 6)) == before).all()
