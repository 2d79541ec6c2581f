"""Builds small scenes in a world, and asks questions of them without a server."""

import json

import numpy as np

from chunkserve.queries.held_ground import HeldGround
from chunkserve.queries.models import QueryBatch
from chunkserve.queries.run import QueryRun
from chunkserve.voxels.cell import Cell
from chunkserve.voxels.coordinates import Box, Grid
from chunkserve.voxels.shapes import StockShape
from chunkserve.voxels.stock import Stock

# Prism B of this rotation is the half under a slope that falls toward +x.
RAMP = Cell(1, 5, 0, Stock.DIRT)


def cubes(materials):
    return (np.asarray(materials, np.uint32) * 0x01010000 + 1).astype(np.uint32)


def shaped(name, rotation=0, material=Stock.PLANKS):
    return Cell(StockShape[name.upper()], 128 + rotation, material, 0)


def put(world, origin, cells):
    """`cells` is indexed [x, y, z]."""
    world.transact(lambda draft: draft.write(tuple(origin), np.ascontiguousarray(cells.transpose(0, 2, 1))))


def fill(world, low, high, cell):
    packed = cell.pack() if isinstance(cell, Cell) else cubes(cell)
    put(world, low, np.full(np.subtract(high, low) + 1, packed, np.uint32))


def read(world, low, high):
    """Packed cells, indexed [x, y, z]."""
    grid = Grid.of_box(Box(tuple(map(int, low)), tuple(map(int, high))))
    return world.read(lambda snapshot: snapshot.sample(grid)).transpose(0, 2, 1)


def materials(world, low, high):
    return read(world, low, high) >> 24


def rubble(rng, shape, density, palette=(0, 0, 2, 3, 5, 6)):
    """Cubes and wedges of every rotation, in solid and other materials."""
    side_a = rng.choice(palette[2:], shape)
    side_b = np.where(rng.random(shape) < 0.3, side_a, rng.choice(palette, shape))
    side_a, side_b = np.where(rng.random(shape) < 0.5, (side_a, side_b), (side_b, side_a))
    cells = 1 | rng.integers(0, 24, shape) << 8 | side_a << 16 | side_b << 24
    return np.where(rng.random(shape) < density, cells, 1).astype(np.uint32)


def ask(world, queries, ground=None):
    batch = QueryBatch.model_validate_json(
        json.dumps({"queries": queries}, default=lambda array: array.tolist())
    )
    ground = ground or HeldGround()
    run = QueryRun(world.snapshot(), batch.queries)
    while (results := run.take_turn(ground)) is None:
        pass
    return results


def ask_one(world, kind, **members):
    return ask(world, [{"kind": kind, **members}])[0]


def settle(simulator, max_ticks=2000):
    """Returns how many ticks it took to fall asleep."""
    for ticks in range(max_ticks):
        if simulator.is_idle:
            return ticks
        simulator.tick()
    raise AssertionError(f"still awake after {max_ticks} ticks")


def places(world, box, material):
    return np.argwhere(materials(world, *box) == material) + box[0]


def tank(world, low, high):
    fill(world, np.subtract(low, 1).tolist(), np.add(high, 1), Stock.STONE)
    fill(world, low, high, 0)
