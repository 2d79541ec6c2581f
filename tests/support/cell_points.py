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
    forms, which = np.unique(cells[a != b][:, :2].astype(int) @ (256, 1), return_inverse=True)
    shares = np.reshape([_shares_of_side_a(*divmod(form, 256)) for form in forms.tolist()], (-1, 6))
    sides[a != b] = shares[which] == a[a != b][:, None]
    return sides


def with_shapes(rng, cells, share, materials, fills=(0,), shapes=tuple(SHAPES)):
    """Replaces a share of some packed cells by random shapes, of which half are upright."""
    size = cells.shape
    turn = np.where(rng.random(size) < 0.5, rng.integers(0, 4, size), rng.integers(0, 24, size))
    sides = rng.choice(materials, size) << 16 | rng.choice(fills, size) << 24
    shaped = rng.choice(shapes, size) | 128 + turn << 8 | sides
    return np.where(rng.random(size) < share, shaped, cells).astype(np.uint32)


@functools.cache
def _side_a_at_sixteenths(tag, rotation, arms):
    return in_side_a(tag, rotation, MIDDLES, arms).reshape(16, 16, 16)


class Sixteenths:
    """Packed cubes and shapes [x, y, z] from `origin`, as a material for each sixteenth, in air."""

    def __init__(self, origin, cells, targets, solid):
        self.origin, self.cells = np.subtract(origin, 1), np.pad(cells, 1)[..., None].view(np.uint8)
        solid_sides = covered(self.cells, np.isin(np.arange(256), solid))
        has_arms = np.isin(self.cells[..., 0], [each.id for each in SHAPES.values() if each.arms])
        has_arms &= np.isin(self.cells[..., 1], range(128, 132))
        self.materials = np.kron(self.cells[..., 2], np.ones((16, 16, 16), np.uint8))
        for at in np.argwhere(self.cells[..., 1] >= 128):
            tag, rotation, side_a, side_b = self.cells[tuple(at)].tolist()
            arms = tuple(
                turn
                for turn, side in enumerate((5, 1, 4, 0))
                for beside in [tuple(at + SIDE_NORMALS[side])]
                if has_arms[tuple(at)] and (has_arms[beside] or solid_sides[beside][side ^ 1])
            )
            part = tuple(slice(16 * index, 16 * index + 16) for index in at)
            self.materials[part] = np.where(_side_a_at_sixteenths(tag, rotation, arms), side_a, side_b)
        self.is_target = np.isin(self.materials, targets)

    def _between(self, low, high):
        first, last = (np.floor((end - self.origin) * 16).astype(int) for end in (low, high))
        return tuple(map(slice, first.clip(0), (last + 1).clip(0)))

    def contains(self, points):
        index = np.floor((points - self.origin) * 16).astype(int).clip(0, np.array(self.is_target.shape) - 1)
        return self.is_target[tuple(index.T)]

    def overlaps(self, center, body):
        """To touch is not to overlap."""
        reach = np.array(body["radius"] if "radius" in body else body["half_extents"]) - 2e-6
        part = self._between(center - reach, center + reach)
        if "radius" not in body:
            return self.is_target[part].any()
        middles = (np.argwhere(self.is_target[part]) + [each.start for each in part] + 0.5) / 16 + self.origin
        return (np.linalg.norm((np.abs(middles - center) - 1 / 32).clip(0), axis=1) < reach).any()

    def check_hit(self, hit):
        """Its point is on a target, which is of its material and in its cell."""
        cell, point = np.array(hit["cell"]), np.array(hit["point"])
        assert self.cells[tuple(cell - self.origin)][2 + (hit["side"] == "b")] == hit["material"]
        part = self._between(np.maximum(point - 1e-9, cell), np.minimum(point + 1e-9, cell + 0.99))
        assert (self.is_target[part] & (self.materials[part] == hit["material"])).any(), hit
