"""Finds the teeth: the upright triangles between ramps that stand staggered along a diagonal slope.

Seen from above, with `>` a ramp that falls to the right and `#` the terrace that it leans on:

    # # # >        Each ramp shows an end, and so does the cube beside the next ramp. Lit as walls, these
    # # >          triangles speckle the slope. Lit as the ramp that cuts them, they join it into one band.
    # >
"""

import numpy as np
from numpy.typing import NDArray

from chunkserve.compiler.bits import at, word
from chunkserve.compiler.jit import helper, routine
from chunkserve.meshing.lines import FlatCells, Layout, Words, cell_index
from chunkserve.voxels.arrays import MaterialTable
from chunkserve.voxels.cell import ALL_NORMALS, rotation_of, side_a_of, side_b_of
from chunkserve.voxels.faces import FACING, KIND, MATERIAL, OUTLINES, SLOPE, WHOLE, Faces, X, Y, Z

_NO_RAMP = 0
# [rotation, whether prism A is the one that hides]: the direction of its diagonal, if that faces up.
_RAMPS = np.array(
    [
        [
            FACING.tolist().index(facing.tolist()) if facing[1] > 0 else _NO_RAMP
            for facing in (normal, -normal)
        ]
        for normal in ALL_NORMALS
    ],
    np.uint8,
)
_DIRECTIONS, _OUTLINES = np.divmod(np.arange(OUTLINES * len(FACING)), OUTLINES)
# By kind.
_IS_UPRIGHT_TRIANGLE = np.zeros(256, np.uint8)
_IS_UPRIGHT_TRIANGLE[: len(_OUTLINES)] = (_OUTLINES != WHOLE) & (FACING[_DIRECTIONS, 1] == 0)
# [direction of an upright triangle, ramp]: the ramp if its end faces that way.
_CUTS = ((FACING[:, ::2] @ FACING[:, ::2].T == 0) * np.arange(len(FACING))).astype(np.uint8)


@helper
def _slope_of(ramps: NDArray[np.uint8], own: int, ahead: int, along: int, direction: int) -> int:
    """Returns the ramp that cuts an upright triangle, if another ramp carries the slope on across it."""
    slope = _NO_RAMP
    for cutting, across in ((own + ahead, own), (own, own + ahead)):
        ramp = word(_CUTS[at(direction), ramps[at(cutting)]])
        goes_on = ramps[at(across - along)] | ramps[at(across)] | ramps[at(across + along)]
        slope = ramp if (ramp != _NO_RAMP) & (goes_on != _NO_RAMP) else slope
    return slope


@routine
def find_slopes(
    cells: FlatCells, layout: Layout, splits: Words, hides: MaterialTable, ground: MaterialTable, faces: Faces
) -> None:
    """Sets SLOPE for the teeth among `faces`, which lie in the padded grid. Only `ground` has any."""
    if len(splits) == 0:
        return
    ramps, row = np.empty(len(cells), np.uint8), layout.nz * layout.ny
    for cell in range(len(cells)):
        ramps[cell] = _NO_RAMP
    for spot in splits:
        index = at(cell_index(layout, spot))
        hides_a, hides_b = hides[at(side_a_of(cells[index]))], hides[at(side_b_of(cells[index]))]
        ramps[index] = _RAMPS[at(rotation_of(cells[index])), hides_a] * (hides_a ^ hides_b)
    for face in range(faces.shape[1]):
        if _IS_UPRIGHT_TRIANGLE[faces[KIND, face]] & ground[faces[MATERIAL, face]]:
            direction = at(faces[KIND, face] // OUTLINES)
            dx, dz = FACING[direction, 0], FACING[direction, 2]
            own = word(faces[X, face]) * row + word(faces[Z, face]) * layout.ny + word(faces[Y, face])
            ahead, along = dx * row + dz * layout.ny, dz * row + dx * layout.ny
            faces[SLOPE, face] = _slope_of(ramps, own, ahead, along, word(direction))
