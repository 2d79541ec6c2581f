"""Finds the teeth: the upright triangles between ramps that stand staggered along a diagonal slope.

Seen from above, with `>` a ramp that falls to the right and `#` the terrace that it leans on:

    # # # >        Each ramp shows an end, and so does the cube beside the next ramp. Lit as walls, these
    # # >          triangles speckle the slope. Lit as the ramp that cuts them, they join it into one band.
    # >
"""

import numpy as np

from chunkserve.jit import helper, kernel_with_gil
from chunkserve.meshing.bits import at, word
from chunkserve.voxels.arrays import Cells, MaterialTable
from chunkserve.voxels.cell import NORMALS, ROTATIONS, rotation_of, side_a_of, side_b_of
from chunkserve.voxels.faces import FACING, KIND, MATERIAL, SHAPES, SLOPE, WHOLE, Faces, X, Y, Z

_NO_RAMP = 0
# [rotation, whether prism A is the one that hides]: the direction of its diagonal, if that faces up.
_RAMPS = np.array(
    [
        [
            FACING.tolist().index(facing.tolist()) if facing[1] > 0 else _NO_RAMP
            for facing in (normal, -normal)
        ]
        for normal in NORMALS[np.arange(256) % ROTATIONS]
    ],
    np.uint8,
)


@helper
def _ramp(cells: Cells, x: int, y: int, z: int, hides: MaterialTable) -> int:
    cell = cells[at(x), at(z), at(y)]
    hides_a, hides_b = hides[at(side_a_of(cell))], hides[at(side_b_of(cell))]
    return word(_RAMPS[at(rotation_of(cell)), at(hides_a)] * (hides_a != hides_b))


@helper
def _slope_of(cells: Cells, x: int, y: int, z: int, direction: int, hides: MaterialTable) -> int:
    """The ramp that cuts an upright triangle, if another ramp carries the slope on across the triangle."""
    dx, dz = FACING[direction, 0], FACING[direction, 2]
    for own in range(1, -1, -1):
        ramp = _ramp(cells, x + dx * (1 - own), y, z + dz * (1 - own), hides)
        if ramp != _NO_RAMP and FACING[ramp, 0] * dx + FACING[ramp, 2] * dz == 0:
            for along in range(-1, 2):
                if _ramp(cells, x + dx * own + along * dz, y, z + dz * own + along * dx, hides) != _NO_RAMP:
                    return ramp
    return _NO_RAMP


@kernel_with_gil
def with_slopes(faces: Faces, cells: Cells, lift: int, hides: MaterialTable, ground: MaterialTable) -> Faces:
    """Adds the field SLOPE to the faces that were made from `cells`. Only `ground` has teeth."""
    sloped = np.zeros((SLOPE + 1, faces.shape[1]), np.uint8)
    for field in range(SLOPE):
        for face in range(faces.shape[1]):
            sloped[field, face] = faces[field, face]
    for face in range(faces.shape[1]):
        direction, shape = word(faces[KIND, face] // SHAPES), faces[KIND, face] % SHAPES
        if shape != WHOLE and FACING[direction, 1] == 0 and ground[faces[MATERIAL, face]]:
            x, y, z = word(faces[X, face]) + 1, word(faces[Y, face]) + 1 - lift, word(faces[Z, face]) + 1
            sloped[SLOPE, face] = _slope_of(cells, x, y, z, direction, hides)
    return sloped
