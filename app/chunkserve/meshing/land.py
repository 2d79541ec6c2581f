"""Marks the faces that are land: the steps of a natural slope, which `land_shading` lights as one surface.

Near land is ground that has ramps. Seen from above, with `>` a ramp and `#` the terrace that it leans on:

    # # # >        Its faces are the ramps, the tops, and the teeth. Those are the upright faces with a ramp
    # # >          on both sides, such as the ends of these staggered ramps, or with one and land at their
    # >            foot. Walls and cliffs stay crisp.

Coarse ground has no ramps, and all of its tops and sides are land.
"""

import numpy as np

from chunkserve.compiler.bits import at, word
from chunkserve.compiler.jit import helper, routine
from chunkserve.meshing.lines import LINE_SHIFT, FlatCells, Layout, Words, cell_index, mask_length
from chunkserve.meshing.records import field_of
from chunkserve.voxels.arrays import MaterialTable
from chunkserve.voxels.cell import ALL_NORMALS, rotation_of, side_a_of, side_b_of
from chunkserve.voxels.faces import (
    EDGE_U,
    FACING,
    FIRST_POSE,
    HEIGHT,
    KIND,
    MATERIAL,
    OUTLINES,
    SIDES,
    SLOPE,
    WIDTH,
    WIDTH_MASK,
    Faces,
    X,
    Y,
    Z,
)

_NOT_LAND = 0
_DIRECTIONS = FACING.tolist()
# [rotation, whether prism A is the one that hides]: the direction of its diagonal, if that faces up.
_RAMPS = np.array(
    [
        [_DIRECTIONS.index(facing.tolist()) if facing[1] > 0 else _NOT_LAND for facing in (normal, -normal)]
        for normal in ALL_NORMALS
    ],
    np.uint8,
)
# By kind: the face's own direction if that is upwards, and for an upright side the ramp that falls that way.
_SLOPES, _IS_UPRIGHT = np.zeros((2, 256), np.uint8)
for _kind in range(FIRST_POSE):
    _x, _y, _z = _DIRECTIONS[_kind // OUTLINES]
    _IS_UPRIGHT[_kind] = _y == 0 and _kind // OUTLINES < SIDES
    if _y > 0 or _IS_UPRIGHT[_kind]:
        _SLOPES[_kind] = _DIRECTIONS.index([_x, 1, _z])


@helper
def _ramp_of(cell: int, hides: MaterialTable, land: MaterialTable) -> int:
    a, b = at(side_a_of(cell)), at(side_b_of(cell))
    return word(_RAMPS[at(rotation_of(cell)), hides[a]] * (hides[a] ^ hides[b]) * land[a if hides[a] else b])


@routine
def find_ramps(
    cells: FlatCells, layout: Layout, splits: Words, hides: MaterialTable, land: MaterialTable
) -> Words:
    """Returns the mask of the ramps whose material is `land`, or an empty one if there are none."""
    ramps, found = np.empty(mask_length(layout) if len(splits) else 0, np.int64), 0
    for line in range(len(ramps)):
        ramps[line] = 0
    for spot in splits:
        is_ramp = word(_ramp_of(cells[at(cell_index(layout, spot))], hides, land) != _NOT_LAND)
        ramps[at(spot >> LINE_SHIFT)] |= is_ramp << field_of(spot, X)
        found |= is_ramp
    return ramps if found else ramps[:0]


@helper
def _has_ramp(ramps: Words, layout: Layout, x: int, line: int, along_x: bool) -> bool:
    """Returns whether a cell is a ramp, or one of the eight around it in an upright plane is."""
    found = 0
    for y in range(line - 1, line + 2):
        found |= (
            ramps[at(y)] if along_x else ramps[at(y - layout.ny)] | ramps[at(y)] | ramps[at(y + layout.ny)]
        )
    return bool(found >> x - 1 & 7 if along_x else found >> x & 1)


@helper
def _tooth_slope(
    cells: FlatCells,
    layout: Layout,
    ramps: Words,
    hides: MaterialTable,
    land: MaterialTable,
    faces: Faces,
    face: int,
) -> int:
    """Returns the ramp that an upright face is shaded as, if it is a tooth."""
    direction = at(faces[KIND, face] // OUTLINES)
    dx, dz, run, high = (
        FACING[direction, 0],
        FACING[direction, 2],
        faces[WIDTH, face] & WIDTH_MASK,
        faces[HEIGHT, face],
    )
    if EDGE_U[direction, 1]:
        run, high = high, run
    x, z = word(faces[X, face]) + abs(dz) * (run // 2), word(faces[Z, face]) + abs(dx) * (run // 2)
    line, ahead = z * layout.ny + word(faces[Y, face]), dz * layout.ny
    if high > 1:
        return _NOT_LAND
    foot = cells[at((x + dx) * layout.nz * layout.ny + line + ahead - 1)]
    signs = word(land[at(side_a_of(foot))] & land[at(side_b_of(foot))])
    signs += _has_ramp(ramps, layout, x + dx, line + ahead, dx == 0) + _has_ramp(
        ramps, layout, x, line, dx == 0
    )
    if signs <= 1:
        return _NOT_LAND
    slope = word(_SLOPES[faces[KIND, face]])
    for across in range(2):
        if ramps[at(line + across * ahead)] >> x + across * dx & 1:
            cell = cells[at((x + across * dx) * layout.nz * layout.ny + line + across * ahead)]
            slope = _ramp_of(cell, hides, land)
    return slope


@routine
def mark_land(
    cells: FlatCells,
    layout: Layout,
    ramps: Words,
    hides: MaterialTable,
    land: MaterialTable,
    is_coarse: bool,
    faces: Faces,
) -> None:
    """Sets SLOPE for all `faces`, which lie in the padded grid."""
    # The outer heights do not count, so that it makes no difference how much air a grid has.
    inner_ramps = 0
    for z in range(layout.nz if len(ramps) else 0):
        for line in range(z * layout.ny + 1, (z + 1) * layout.ny - 1):
            inner_ramps |= ramps[at(line)]
    for face in range(faces.shape[1]):
        kind = faces[KIND, face]
        slope = word(_SLOPES[kind]) * land[faces[MATERIAL, face]]
        if not is_coarse and slope * _IS_UPRIGHT[kind] * len(ramps):
            slope = _tooth_slope(cells, layout, ramps, hides, land, faces, face)
        elif not is_coarse:
            slope *= inner_ramps != 0
        faces[SLOPE, face] = slope
