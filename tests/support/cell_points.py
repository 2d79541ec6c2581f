"""What lies at a point of a cell, from the definitions of wedges and shapes."""

import functools
import itertools

import numpy as np

from chunkserve.voxels.cell import MATRICES
from chunkserve.voxels.shapes import STOCK_SHAPES
from tests.support.surfaces import PRISM_NORMALS

SHAPES = {shape.id: shape for shape in STOCK_SHAPES}
# +x, −x, +y, −y, +z, −z.
SIDE_NORMALS = np.array([sign * np.eye(3, dtype=int)[axis] for axis in range(3) for sign in (1, -1)])
# The middle of each sixteenth, from the cell's corner.
MIDDLES = (np.array(list(itertools.product(range(16), repeat=3))) + 0.5) / 16


def in_boxes(boxes, turn, points):
    unturned = (points - 0.5) @ MATRICES[turn] * 16 + 8
    boxes = np.reshape(boxes, (-1, 1, 6))
    return ((boxes[..., :3] <= unturned) & (unturned < boxes[..., 3:])).all(axis=2).any(axis=0)


def in_side_a(tag, rotation, points, arms=()):
    """`points` are measured from the cell's corner. `arms` has the rotation of each arm."""
    if rotation < 128:
        return (points - 0.5) @ PRISM_NORMALS[rotation] >= 0
    parts = [(SHAPES[tag].boxes, rotation - 128), *((SHAPES[tag].arms, turn) for turn in arms)]
    return np.any([in_boxes(boxes, turn, points) for boxes, turn in parts], axis=0)


@functools.cache
def _shares_of_side_a(tag, rotation):
    outermost = [MIDDLES[(MIDDLES - 0.5) @ normal > 0.45] + normal / 33 for normal in SIDE_NORMALS]
    return np.array([in_side_a(tag, rotation, points).mean() for points in outermost])


def covered(cells, table):
    """[..., side]: whether materials of `table` cover a whole side. `cells` are bytes, [..., 4]."""
    a, b = table[cells[..., 2]].astype(bool), table[cells[..., 3]].astype(bool)
    sides = np.repeat((a & b)[..., None], 6, axis=-1)
    for at in map(tuple, np.argwhere(a != b).tolist()):
        tag, rotation = cells[at][:2].tolist()
        sides[at] = _shares_of_side_a(tag if rotation >= 128 else 0, rotation) == a[at]
    return sides


def with_shapes(rng, cells, share, materials, fills=(0,), shapes=tuple(SHAPES)):
    """Replaces a share of some packed cells by random shapes, of which half are upright."""
    size = cells.shape
    turn = np.where(rng.random(size) < 0.5, rng.integers(0, 4, size), rng.integers(0, 24, size))
    sides = rng.choice(materials, size) << 16 | rng.choice(fills, size) << 24
    shaped = rng.choice(shapes, size) | 128 + turn << 8 | sides
    return np.where(rng.random(size) < share, shaped, cells).astype(np.uint32)
