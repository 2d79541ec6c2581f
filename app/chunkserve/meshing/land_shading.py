"""Gives land the normals of the slope that its steps stand for, and covers its teeth with turf.

The faces of any staircase, each weighted by its area, add up to the normal of that slope. So each face adds
itself to the nearest nodes of a lattice, and then reads the sums there. That needs no cells and no heights.
"""

import numpy as np
from numpy.typing import NDArray

from chunkserve.compiler.bits import at, word
from chunkserve.compiler.jit import helper, kernel
from chunkserve.voxels.coordinates import CHUNK_SIZE
from chunkserve.voxels.faces import (
    EDGE_U,
    EDGE_V,
    FACING,
    FIRST_HALF,
    FIRST_LAND_NORMAL,
    FIRST_QUARTER,
    HEIGHT,
    KIND,
    LAND_RISE,
    LAND_RUNS,
    MATERIAL,
    OFFSET,
    OUTLINES,
    SLOPE,
    WIDTH,
    WIDTH_MASK,
    Faces,
    X,
    Y,
    Z,
)

_F = np.float32
_Point = tuple[np.float32, np.float32, np.float32]
# Indexed by 4 · node + axis. Nodes are in the order y, x, z, so that low land clears only a few.
_Sums = NDArray[np.float32]

# In samples: the edge of the largest region, and the distance between nodes. The largest samples need
# closer ones, or whole hills would be lost between them.
_SIDE, _SPACING, _FAR_SPACING, _FAR_STEP = 48, 3, 2, 9
_NODES = _SIDE // _FAR_SPACING + 2
_STEP_Z, _STEP_X, _STEP_Y = 4, 4 * _NODES, 4 * _NODES**2
_AREAS = np.repeat(np.array([1, 1 / 2, 1 / 4], _F), np.diff([0, FIRST_HALF, FIRST_QUARTER, OUTLINES]))
_FACING, _OFFSET, _EDGE_U, _EDGE_V = (table.astype(_F) for table in (FACING, OFFSET, EDGE_U, EDGE_V))
_LEVEL, _STEEPEST = len(LAND_RUNS) // 2, int(LAND_RUNS[-1])
# By twice a run, from the least on: the nearest of LAND_RUNS.
_NEAREST = (
    abs(np.arange(-2 * _STEEPEST, 2 * _STEEPEST + 1)[:, None] - 2 * LAND_RUNS).argmin(axis=1).astype(np.uint8)
)


@helper
def _point_on(faces: Faces, face: int, u: np.float32, v: np.float32) -> _Point:
    way = at(faces[KIND, face] // OUTLINES)
    offset, edge_u, edge_v = _OFFSET[way], _EDGE_U[way], _EDGE_V[way]
    return (
        _F(faces[X, face]) + offset[0] + u * edge_u[0] + v * edge_v[0],
        _F(faces[Y, face]) + offset[1] + u * edge_u[1] + v * edge_v[1],
        _F(faces[Z, face]) + offset[2] + u * edge_u[2] + v * edge_v[2],
    )


@helper
def _locate(point: _Point, spacing: int) -> tuple[int, _Point]:
    """Returns where the sums of the node before a point start, and how far the point is towards the next."""
    per_sample = _F(1) / _F(spacing)
    x, y, z = point[0] * per_sample, point[1] * per_sample, point[2] * per_sample
    return int(x) * _STEP_X + int(y) * _STEP_Y + int(z) * _STEP_Z, (
        x - _F(int(x)),
        y - _F(int(y)),
        z - _F(int(z)),
    )


@helper
def _corner(first: int, part: _Point, corner: int) -> tuple[int, np.float32]:
    """Returns one of the eight nodes around a point, and its weight."""
    x, y, z = corner & 1, corner >> 1 & 1, corner >> 2
    weight = (part[0] if x else _F(1) - part[0]) * (part[1] if y else _F(1) - part[1])
    return first + x * _STEP_X + y * _STEP_Y + z * _STEP_Z, weight * (part[2] if z else _F(1) - part[2])


@helper
def _add_face(faces: Faces, face: int, sums: _Sums, spacing: int) -> None:
    """Adds a face in pieces no larger than the lattice's own."""
    width, height = word(faces[WIDTH, face] & WIDTH_MASK), word(faces[HEIGHT, face])
    facing, share = _FACING[at(faces[KIND, face] // OUTLINES)], _AREAS[at(faces[KIND, face] % OUTLINES)]
    normal = facing[0], facing[1], facing[2], _F(0)
    for u in range(0, width, spacing):
        for v in range(0, height, spacing):
            wide, high = _F(min(width - u, spacing)), _F(min(height - v, spacing))
            point = _point_on(faces, face, _F(u) + wide * _F(0.5), _F(v) + high * _F(0.5))
            if min(point[0], point[2]) == 0 or max(point) == _SIDE:
                return  # a skirt, which is nearly all under the ground
            first, part = _locate(point, spacing)
            for corner in range(8):
                node, weight = _corner(first, part, corner)
                for axis in range(4):
                    sums[at(node + axis)] += weight * (share * wide * high) * normal[axis]


@helper
def _run_of(along: np.float32, scale: np.float32, facing: int) -> int:
    """Picks one of LAND_RUNS. A side's normal must leave its front, or loaders would take it for a back."""
    run = word(_NEAREST[at(int(along * scale + _F(2 * _STEEPEST + 0.5)))])
    return max(run, _LEVEL + 1) if facing > 0 else min(run, _LEVEL - 1) if facing < 0 else run


@helper
def _normal_of(faces: Faces, face: int, sums: _Sums, spacing: int) -> int:
    """Returns the face's SLOPE, which is 0 if its own normal will do."""
    width, height = _F(faces[WIDTH, face] & WIDTH_MASK), _F(faces[HEIGHT, face])
    # Of a tall side, such as a skirt, it is the top that shows.
    way = at(faces[KIND, face] // OUTLINES)
    u = max(width * _F(0.5), (width - _F(spacing)) * _EDGE_U[way, 1])
    v = max(height * _F(0.5), (height - _F(spacing)) * _EDGE_V[way, 1])
    first, part = _locate(_point_on(faces, face, u, v), spacing)
    x, y, z = _F(0), _F(1e-3), _F(0)
    for corner in range(8):
        node, weight = _corner(first, part, corner)
        x, y, z = (
            x + weight * sums[at(node)],
            y + weight * sums[at(node + 1)],
            z + weight * sums[at(node + 2)],
        )
    facing = FACING[way]
    scale = _F(2 * LAND_RISE) / max(y, max(abs(x), abs(z)) * _F(LAND_RISE / _STEEPEST))
    run_x, run_z = _run_of(x, scale, facing[0]), _run_of(z, scale, facing[2])
    return 0 if run_x == _LEVEL and run_z == _LEVEL else FIRST_LAND_NORMAL + len(LAND_RUNS) * run_x + run_z


@helper
def _lay_turf(faces: Faces, face: int, turf: NDArray[np.uint8]) -> None:
    """Notes the material of a face that looks up, under each of its cells."""
    way, y = at(faces[KIND, face] // OUTLINES), at(faces[Y, face])
    width, height = word(faces[WIDTH, face] & WIDTH_MASK), word(faces[HEIGHT, face])
    nx, nz = (width, height) if EDGE_U[way, 0] else (height, width)
    for x in range(faces[X, face], faces[X, face] + nx):
        for z in range(faces[Z, face], faces[Z, face] + nz):
            turf[y, at(x), at(z)] = faces[MATERIAL, face]


@helper
def _turf_over(faces: Faces, face: int, turf: NDArray[np.uint8]) -> int:
    """Returns the material of the land just over an upright face, or air.

    At a region's top that is unknown, and the land at the face's foot stands in.
    """
    x, y, z, way = (
        word(faces[X, face]),
        word(faces[Y, face]),
        word(faces[Z, face]),
        faces[KIND, face] // OUTLINES,
    )
    found = word(turf[y + 1, x, z])
    high = faces[WIDTH, face] & WIDTH_MASK if EDGE_U[way, 1] else faces[HEIGHT, face]
    if (y + 1) % CHUNK_SIZE == 0 and high == 1 and not turf[y, x, z]:
        x, z = min(max(x + FACING[way, 0], 0), _SIDE - 1), min(max(z + FACING[way, 2], 0), _SIDE - 1)
        found = found or word(turf[y, x, z]) or word(turf[y - 1, x, z])
    return found


@helper
def _shade(faces: Faces, sums: _Sums, spacing: int, turf: NDArray[np.uint8], shaded: Faces) -> None:
    for face in range(faces.shape[1]):
        if faces[SLOPE, face]:
            _add_face(faces, face, sums, spacing)
            if FACING[at(faces[KIND, face] // OUTLINES), 1] > 0:
                _lay_turf(faces, face, turf)
    for face in range(faces.shape[1]):
        if faces[SLOPE, face]:
            shaded[SLOPE, face] = _normal_of(faces, face, sums, spacing)
            if FACING[at(faces[KIND, face] // OUTLINES), 1] == 0:
                shaded[MATERIAL, face] = _turf_over(faces, face, turf) or word(faces[MATERIAL, face])


@kernel
def shade_land(faces: Faces, step: int) -> Faces:
    """Returns a copy of a region's faces in which each SLOPE is 0, or one of the normals of land."""
    shaded, low, high = np.empty(faces.shape, np.uint8), word(_SIDE), word(0)
    for plane in range(len(faces)):
        for face in range(faces.shape[1]):
            shaded[plane, face] = faces[plane, face]
    for face in range(faces.shape[1]):
        if faces[SLOPE, face]:
            # A side may reach up by its width or by its height.
            low = min(low, word(faces[Y, face]))
            is_side = FACING[at(faces[KIND, face] // OUTLINES), 1] == 0
            reach = max(word(faces[WIDTH, face] & WIDTH_MASK), word(faces[HEIGHT, face])) if is_side else 1
            high = max(high, min(word(faces[Y, face]) + reach, _SIDE))
    spacing = word(_FAR_SPACING if step >= _FAR_STEP else _SPACING)
    sums, turf = np.empty(_NODES * _STEP_Y, _F), np.empty((_SIDE + 1, _SIDE, _SIDE), np.uint8)
    for index in range(max(low // spacing - 1, 0) * _STEP_Y, (high // spacing + 2) * _STEP_Y):
        sums[at(index)] = 0
    flat = turf.reshape(turf.size)
    for index in range(max(low - 1, 0) * _SIDE**2, (high + 1) * _SIDE**2):
        flat[at(index)] = 0
    _shade(faces, sums, spacing, turf, shaded)
    return shaded
