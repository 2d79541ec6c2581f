"""Slow geometry from the definition of a cell, sharing nothing with the kernels."""

import itertools
from typing import NamedTuple

import numpy as np
import trimesh
from scipy.spatial import ConvexHull

# n for each rotation, as the format's documentation lists it.
DIAGONALS = np.array(
    [
        *[(1, 0, 1), (1, 0, -1), (-1, 0, -1), (-1, 0, 1), (1, -1, 0), (1, 1, 0), (-1, 1, 0), (-1, -1, 0)],
        *[(1, 0, -1), (1, 0, 1), (-1, 0, 1), (-1, 0, -1), (1, 1, 0), (1, -1, 0), (-1, -1, 0), (-1, 1, 0)],
        *[(0, 1, 1), (0, 1, -1), (0, -1, -1), (0, -1, 1), (0, -1, 1), (0, -1, -1), (0, 1, -1), (0, 1, 1)],
    ]
)
CORNERS = np.array(list(itertools.product((0, 1), repeat=3)))
# Every face normal and every cross product of two edges, of a box and a prism, is among these.
_AXES = np.array([axis for axis in itertools.product((-1, 0, 1), repeat=3) if any(axis)])
_AXES = _AXES / np.linalg.norm(_AXES, axis=1, keepdims=True)


def _corners_of(rotation, side):
    heights = (CORNERS - 0.5) @ DIAGONALS[rotation]
    return CORNERS[heights >= 0 if side == "a" else heights <= 0]


_HULLS = {
    (rotation, side): ConvexHull(_corners_of(rotation, side)) for rotation in range(24) for side in "ab"
}


class Prism(NamedTuple):
    cell: np.ndarray
    hull: ConvexHull

    def distances(self, points):
        """0 inside."""
        points = np.atleast_2d(points) - self.cell
        triangles = self.hull.points[self.hull.simplices]
        pairs = np.tile(triangles, (len(points), 1, 1)), np.repeat(points, len(triangles), axis=0)
        gaps = np.linalg.norm(trimesh.triangles.closest_point(*pairs) - pairs[1], axis=1)
        inside = (points @ self.hull.equations[:, :3].T + self.hull.equations[:, 3] <= 0).all(axis=1)
        return np.where(inside, 0, gaps.reshape(len(points), -1).min(axis=1))

    def gaps(self, centers, shape):
        """How far the shape is from the prism at each centre; below 0 if they overlap."""
        if "radius" in shape:
            return self.distances(centers) - shape["radius"]
        centers = np.atleast_2d(centers) - self.cell
        lowest = centers @ _AXES.T - np.abs(_AXES) @ shape["half_extents"]
        return (lowest - (self.hull.points @ _AXES.T).max(axis=0)).max(axis=1)

    def extent(self, direction):
        return ((self.hull.points + self.cell) @ direction).max()


class Scene:
    """Packed cells [x, y, z] from `origin`, with nothing to hit outside them."""

    def __init__(self, origin, cells, targets):
        self.origin, self.targets = np.array(origin), list(targets)
        _, self.rotation, side_a, side_b = np.moveaxis(cells[..., None].view(np.uint8), -1, 0)
        self.sides = {"a": side_a, "b": side_b}

    def contains(self, points):
        local = points - self.origin
        index = np.floor(local).astype(int)
        within = ((index >= 0) & (index < self.rotation.shape)).all(axis=1)
        at = tuple(np.where(within[:, None], index, 0).T)
        in_a = ((local - index - 0.5) * DIAGONALS[self.rotation[at]]).sum(axis=1) >= 0
        return within & np.isin(np.where(in_a, self.sides["a"][at], self.sides["b"][at]), self.targets)

    def prism_of(self, hit):
        """Also checks that the hit names a target, and its material."""
        at = tuple(hit["cell"] - self.origin)
        assert self.sides[hit["side"]][at] == hit["material"]
        assert hit["material"] in self.targets
        return Prism(np.array(hit["cell"]), _HULLS[self.rotation[at], hit["side"]])

    def least_gap(self, centers, shape):
        reach = np.broadcast_to(shape.get("radius") or shape["half_extents"], 3) + 0.6
        least = np.inf
        for side, materials in self.sides.items():
            for at in np.argwhere(np.isin(materials, self.targets)):
                near = (np.abs(centers - (self.origin + at + 0.5)) < reach).all(axis=1)
                if near.any():
                    prism = Prism(self.origin + at, _HULLS[self.rotation[tuple(at)], side])
                    least = min(least, prism.gaps(centers[near], shape).min())
        return least
