"""Veins: layers such as ores, which a noise or a hash scatters through ground that is solid already.

Nearly all their cells are buried. For a mesh, the other layers are painted first, and the veins then only
where they can be seen.
"""

from collections.abc import Collection, Sequence

import numpy as np

from chunkserve.terrain.custom.assembler import BY_CELL, Assembler
from chunkserve.terrain.custom.exposure import IS_OPEN, IS_WANTED, list_exposed, paint_exposed
from chunkserve.terrain.custom.inputs import GroundYs, lanes_of_cells
from chunkserve.terrain.custom.program import DEPTH, FLAT_NOISE, RANDOM, UPRIGHT_NOISE, WARPED_NOISE
from chunkserve.terrain.custom.surveying import run_survey
from chunkserve.voxels.arrays import WritableCells
from chunkserve.voxels.cell import MATERIAL_COUNT, cube_of, side_a_of
from chunkserve.voxels.coordinates import MIN_CELL_Y, Vector

_COSTLY = {RANDOM, FLAT_NOISE, UPRIGHT_NOISE, WARPED_NOISE}


def find_veins(assembler: Assembler, paints: Sequence[int], ground: Collection[int]) -> list[int]:
    """Those of the paints that are veins, and that give the same cells if they come after all the others."""
    veins: list[int] = []
    # What the later paints that are no veins place, and what they go over.
    placed, covered = set[int](), set[int]()
    cells = (assembler.steps[paint].first for paint in paints)
    # Veins tell only plain cubes and the wedges of slopes apart.
    ground = set(ground) - {side_a_of(cell) for cell in cells if cell != cube_of(side_a_of(cell))}
    for paint in reversed(paints):
        _, _, _, cell, over = assembler.steps[paint]
        material = side_a_of(cell)
        used = (assembler.steps[register] for register in assembler.used_by([paint]))
        codes = {step.code for step in used if step.varies == BY_CELL}
        is_scattered = DEPTH not in codes and not codes.isdisjoint(_COSTLY)
        may_wait = over not in placed and covered.isdisjoint((material, over))
        if material in ground and over in ground and is_scattered and may_wait:
            veins.insert(0, paint)
        else:
            placed.add(material)
            covered.add(over)
    return veins


class Veins:
    """The program of a file's veins, which runs only for cells that may have a face."""

    def __init__(
        self, assembler: Assembler, paints: Sequence[int], ground: Collection[int], size_cells: int
    ) -> None:
        steps = [assembler.steps[paint] for paint in paints]
        wheres = list(dict.fromkeys(step.operands[0] for step in steps))
        self._program, self._size_cells = assembler.computing(wheres), size_cells
        self._paints = np.array(
            [(wheres.index(step.operands[0]), side_a_of(step.first), step.second) for step in steps]
        )
        is_ground, is_covered = (
            np.isin(np.arange(MATERIAL_COUNT), list(ids)) for ids in (ground, self._paints[:, 2])
        )
        self._kinds = (
            (IS_OPEN * ~(is_ground[:, None] & is_ground) + IS_WANTED * is_covered).astype(np.uint8).ravel()
        )

    def paint(
        self, origin_cell: Vector, ground_ys: GroundYs, cells: WritableCells, *, keeps_wedges: bool
    ) -> bool:
        """Paints the veins into the exposed cells, and says whether there were any such cells."""
        lowest_j = max(MIN_CELL_Y - origin_cell[1], 0)
        if lowest_j >= cells.shape[2] or not (positions := list_exposed(cells, self._kinds, lowest_j)).size:
            return False
        inputs = lanes_of_cells(positions, origin_cell, 1, self._size_cells, ground_ys)
        paint_exposed(positions, run_survey(self._program, inputs)[0], self._paints, keeps_wedges, cells)
        return True
