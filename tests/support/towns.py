"""Random towns of cubes, ramps and shapes."""

import numpy as np

from chunkserve.voxels.stock import Stock
from tests.support.scenes import RAMP, cubes, shaped

TOWN_HEIGHT = 12
# The streets are on top of this many layers.
GROUND_LAYERS = 4
_FURNITURE = ("slab", "stairs", "stairs_outer", "fence", "wall", "pane", "rod", "chest", "layer", "door")


def town(rng, size, buildings):
    """Packed cells [x, y, z]: houses with doors, terraces with stairs, fences, pits and furniture."""
    cells = cubes(np.zeros((size, TOWN_HEIGHT, size)))
    cells[:, :GROUND_LAYERS] = cubes(Stock.STONE)
    for number in range(buildings):
        x, z = rng.integers(1, size - 7, 2)
        turns = int(rng.integers(4))
        # A view in which the plot's front is at z = 0, and the rotation that turns a shape with it.
        plot = np.rot90(cells[x : x + 7, :, z : z + 7], turns, (0, 2))
        _BUILDERS[number % len(_BUILDERS)](rng, plot, turns)
    for x, z in rng.integers(0, size, (size * size // 12, 2)):
        cells[x, GROUND_LAYERS, z] = shaped(rng.choice(_FURNITURE), int(rng.integers(4))).pack()
    return cells


def _house(rng, plot, _):
    y = GROUND_LAYERS
    plot[1:6, y : y + 3, 1:6] = cubes(Stock.BRICK)
    plot[2:5, y : y + 3, 2:5] = cubes(0)
    plot[1:6, y + 3, 1:6] = shaped("slab").pack()
    plot[3, y : y + 2, 1] = shaped("door", int(rng.integers(4))).pack()
    plot[1, y + 1, 3] = shaped("pane", material=Stock.GLASS).pack()


def _terrace(rng, plot, turns):
    y, height = GROUND_LAYERS, int(rng.integers(1, 5))
    plot[:5, y : y + height, height:] = cubes(Stock.DIRT)
    ramp = RAMP._replace(rotation=(16, 5, 17, 6)[turns])
    step = (shaped("stairs", (2 + turns) % 4).pack(), ramp.pack(), cubes(Stock.DIRT))[rng.integers(3)]
    for rise in range(height):
        plot[2, y : y + rise, rise], plot[2, y + rise, rise] = cubes(Stock.DIRT), step


def _fence(rng, plot, _):
    plot[:, GROUND_LAYERS : GROUND_LAYERS + 2, 3] = shaped(rng.choice(("fence", "wall", "rod"))).pack()


def _pit(rng, plot, _):
    plot[2:4, rng.integers(1, GROUND_LAYERS) : GROUND_LAYERS, 2:5] = cubes(0)


_BUILDERS = _house, _terrace, _fence, _pit
