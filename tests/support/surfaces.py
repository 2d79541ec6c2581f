"""Oracles for meshes, written from the docs and sharing no code with the mesher.

A surface is a Counter of atoms: the quarter-triangles of cell sides, and the diagonals. An atom is
(centroid × 6, normal, material).
"""

import itertools
import re
import struct
from collections import Counter
from typing import NamedTuple

import lz4.block
import numpy as np

from tests.support.programs import ROOT

PRISM_NORMALS = [
    *[(1, 0, 1), (1, 0, -1), (-1, 0, -1), (-1, 0, 1), (1, -1, 0), (1, 1, 0), (-1, 1, 0), (-1, -1, 0)],
    *[(1, 0, -1), (1, 0, 1), (-1, 0, 1), (-1, 0, -1), (1, 1, 0), (1, -1, 0), (-1, -1, 0), (-1, 1, 0)],
    *[(0, 1, 1), (0, 1, -1), (0, -1, -1), (0, -1, 1), (0, -1, 1), (0, -1, -1), (0, 1, -1), (0, 1, 1)],
]
_AXES = [tuple(sign * (axis == n) for n in range(3)) for axis in range(3) for sign in (1, -1)]

# Normal, O, U and V of each direction, as the manual gives them.
DIRECTIONS = np.array(
    [
        row
        for line in (ROOT / "docs/formats.md").read_text().splitlines()
        if len(row := re.findall(r"(-?\d), (-?\d), (-?\d) \|", line)) == 4
    ],
    int,
)


def pack(rotation, side_a, side_b):
    return np.asarray(
        1 | np.asarray(rotation) << 8 | np.asarray(side_a) << 16 | np.asarray(side_b) << 24, np.uint32
    )


def random_cells(rng, shape, materials, split_share):
    """In blobs and streaks of random size, so that there is something to merge."""

    def blobs(choices):
        sizes = rng.integers(1, 5, 3)
        coarse = rng.choice(choices, shape)
        return coarse[np.ix_(*(np.arange(count) // size for count, size in zip(shape, sizes, strict=True)))]

    side_a = blobs(materials)
    split = blobs(np.arange(100)) < 100 * split_share
    return pack(blobs(np.arange(24)), side_a, np.where(split, blobs(materials), side_a))


def _dot(a, b):
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


def true_surface(cells, hides):
    """Probes the material on both sides of every atom of the inner cells of a padded [x, z, y] grid."""
    cells = cells.tolist()

    def material(x, y, z, offset):
        _, rotation, side_a, side_b = cells[x][z][y].to_bytes(4, "little")
        return side_a if _dot(PRISM_NORMALS[rotation], offset) >= 0 else side_b

    surface = Counter()

    def meet(x, y, z, offset, normal, own, other):
        if own and own != other and not hides[other]:
            surface[tuple(6 * c - 3 + o for c, o in zip((x, y, z), offset, strict=True)), normal, own] += 1

    for x, z, y in itertools.product(
        *(range(1, n - 1) for n in (len(cells), len(cells[0]), len(cells[0][0])))
    ):
        for normal, toward in itertools.product(_AXES, _AXES):
            if _dot(normal, toward) == 0:
                offset = tuple(3 * n + 2 * t for n, t in zip(normal, toward, strict=True))
                mirrored = tuple(-3 * n + 2 * t for n, t in zip(normal, toward, strict=True))
                other = material(x + normal[0], y + normal[1], z + normal[2], mirrored)
                meet(x, y, z, offset, normal, material(x, y, z, offset), other)
        into_a = PRISM_NORMALS[cells[x][z][y] >> 8 & 255]
        into_b = tuple(-n for n in into_a)
        a, b = material(x, y, z, into_a), material(x, y, z, into_b)
        meet(x, y, z, (0, 0, 0), into_b, a, b)
        meet(x, y, z, (0, 0, 0), into_a, b, a)
    return surface


def surface_of(planes, origin=(0, 0, 0)):
    """The atoms that packed faces cover, each as often as it is covered."""
    surface = Counter()
    centroids = [(3, 1), (5, 3), (3, 5), (1, 3)]
    for x, y, z, width, height, kind, material, _ in planes.T.tolist():
        direction, shape = divmod(kind, 9)
        normal, offset, u, v = DIRECTIONS[direction]
        quarters = range(4) if shape == 0 else (shape - 1, shape % 4) if shape < 5 else (shape - 5,)
        corner = 6 * (np.add((x, y, z), origin) + offset)
        for i, j in itertools.product(range(width & 63), range(height)):
            for s, t in [centroids[quarter] for quarter in quarters] if direction < 6 else [(3, 3)]:
                centroid = corner + (6 * i + s) * u + (6 * j + t) * v
                surface[tuple(centroid.tolist()), tuple(normal.tolist()), material] += 1
    return surface


def corners_of(planes):
    """[face, corner, axis], in samples."""
    planes = planes.astype(int)
    _, offset, u, v = DIRECTIONS[planes[5] // 9].transpose(1, 0, 2)
    first, across, up = planes[:3].T + offset, u * (planes[3] & 63)[:, None], v * planes[4][:, None]
    return np.stack([first, first + across, first + across + up, first + up], axis=1)


def triangles_of(planes):
    """[triangle, vertex, axis] in samples, and the face that each belongs to."""
    corners, shapes = corners_of(planes), planes[5] % 9
    points = np.concatenate([corners, corners.mean(axis=1, keepdims=True)], axis=1)
    picks = np.array(
        [
            (0, 1, 2),
            *((j, (j + 1) % 4, (j + 2) % 4) for j in range(4)),
            *((j, (j + 1) % 4, 4) for j in range(4)),
        ]
    )
    faces, whole = np.arange(len(shapes)), np.flatnonzero(shapes == 0)
    triangles = np.concatenate([points[faces[:, None], picks[shapes]], points[whole][:, (0, 2, 3)]])
    return triangles, np.concatenate([faces, whole])


class QuadsRegion(NamedTuple):
    level: int
    center: tuple
    etag: str
    planes: np.ndarray

    @property
    def id(self):
        return "/".join(map(str, (self.level, *self.center)))

    @property
    def origin(self):
        return tuple(16 * (c - (3**self.level - 1) // 2) for c in self.center)

    @property
    def step(self):
        return (1, 1, 3, 9)[self.level]


def read_quads(data):
    magic, version, flags, count = struct.unpack_from("<4sHHI", data)
    assert magic == b"CSQD"
    fields = 13 if flags & 16 else 9 if flags & 96 else 8
    regions, at = [], 12
    for _ in range(count):
        *center, level, faces, etag, length = struct.unpack_from("<3qII8sI", data, at)
        at += 44 + length
        planes = (
            lz4.block.decompress(data[at - length : at], uncompressed_size=fields * faces) if faces else b""
        )
        regions.append(
            QuadsRegion(
                level, tuple(center), etag.hex(), np.frombuffer(planes, np.uint8).reshape(fields, faces)
            )
        )
    assert at == len(data)
    has_shapes = any((region.planes[5] >= 162).any() for region in regions)
    assert version == (4 if flags & 64 else 3 if has_shapes else 2 if flags & 48 else 1)
    return regions


def shading_normals(planes):
    """Of faces that were built with `normals`, as the manual gives them."""
    runs = [-72, -36, -22, -14, -9, -5, -2, 0, 2, 5, 9, 14, 22, 36, 72]
    table = np.array([*DIRECTIONS[:, 0], *((x, 24, z) for x in runs for z in runs)])
    normals = table[np.where(planes[8] > 0, planes[8], planes[5] // 9)]
    return normals / np.linalg.norm(normals, axis=1)[:, None]
