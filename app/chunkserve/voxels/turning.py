"""Quarter turns about y. One turn takes +x to −z and +z to +x: anticlockwise, seen from above."""

import numpy as np

from chunkserve.voxels.arrays import Cells, WritableCells
from chunkserve.voxels.cell import MATRICES, ROTATIONS, SHAPED, is_cube

TURNS = 4

# Rotations 0…3 are the turns themselves. Indexed [turns, rotation].
_TURNED = np.array(
    [[MATRICES.tolist().index((turn @ matrix).tolist()) for matrix in MATRICES] for turn in MATRICES[:TURNS]],
    np.uint8,
)


_BYTES = np.arange(256, dtype=np.uint8)
_TURNED_ROTATIONS = _TURNED[:, _BYTES % SHAPED % ROTATIONS] | _BYTES & SHAPED


def turn_cells(cells: Cells, turns: int) -> WritableCells:
    """Turns a box of cells, into a new array. An odd turn swaps its lengths along x and z.

    Wedges and shapes turn with it. A whole cube is the same either way, so it keeps its bytes.
    """
    turned = np.rot90(cells, -turns).copy()
    rotations, is_split = turned[..., None].view(np.uint8)[..., 1], ~is_cube(turned)
    rotations[is_split] = _TURNED_ROTATIONS[turns % TURNS][rotations[is_split]]
    return turned
