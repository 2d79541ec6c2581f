"""Finds which materials some cells hold."""

from collections.abc import Iterable
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from chunkserve.compiler.bits import at
from chunkserve.compiler.jit import WRITABLE, helper, kernel
from chunkserve.voxels.arrays import Cells, MaterialTable
from chunkserve.voxels.cell import AIR, MATERIAL_COUNT, side_a_of, side_b_of

# 1 for each material id that was found.
Found = Annotated[NDArray[np.uint8], 1, WRITABLE]

# Most runs of this many cells repeat one cell.
_RUN_CELLS = 16


def material_table(material_ids: Iterable[int] = ()) -> MaterialTable:
    """A new table with 1 for these ids, and 0 for all others."""
    table = np.zeros(MATERIAL_COUNT, np.uint8)
    table[list(material_ids)] = 1
    return table


def materials_in(cells: Cells) -> set[int]:
    """The ids on either side of the cells, without air."""
    mark_materials(np.ascontiguousarray(cells).reshape(-1), found := material_table())
    return set(np.flatnonzero(found).tolist()) - {AIR}


@helper
def note_materials(cells: NDArray[np.uint32], found: Found) -> None:
    """Adds the materials of a flat array of cells to `found`."""
    for start in range(0, len(cells), _RUN_CELLS):
        run, differing_bits = cells[start : start + _RUN_CELLS], np.uint32(0)
        for index in range(len(run)):
            differing_bits = np.uint32(differing_bits | run[index] ^ run[0])
        for index in range(len(run) if differing_bits else 1):
            found[at(side_a_of(run[index]))] = found[at(side_b_of(run[index]))] = 1


@kernel
def mark_materials(cells: Annotated[NDArray[np.uint32], 1], found: Found) -> None:
    """Adds the materials of a flat array of cells to `found`, for callers in Python."""
    note_materials(cells, found)
