"""Levels 2 and 3: one whole cube for each sample of several cells."""

import numpy as np
from numpy.typing import NDArray

from chunkserve.jit import helper, kernel
from chunkserve.meshing.bits import at
from chunkserve.voxels.arrays import Cells, MaterialTable, WritableCells
from chunkserve.voxels.cell import AIR, pack_cell, side_a_of, side_b_of


@helper
def _main_material(cell: int, hides: MaterialTable) -> int:
    a, b = side_a_of(cell), side_b_of(cell)
    return b if (a == AIR) | (hides[at(b)] > hides[at(a)]) else a


@helper
def _top_material(column: NDArray[np.uint32], centre: int, step: int, hides: MaterialTable) -> int:
    """The highest hiding cell from a hiding centre to the next: grass and forests keep their colour."""
    y = centre + step - 1
    while not hides[at(_main_material(column[at(y)], hides))]:
        y -= 1
    return _main_material(column[at(y)], hides)


@helper
def _film(column: NDArray[np.uint32], centre: int, step: int, hides: MaterialTable) -> tuple[int, int]:
    """The y of the highest cell between a hiding centre and air, and its see-through material or else air."""
    y = centre + step - 1
    while column[at(y)] >> 16 == AIR:
        y -= 1
    a, b = side_a_of(column[at(y)]), side_b_of(column[at(y)])
    return y, max(AIR if hides[at(a)] else a, AIR if hides[at(b)] else b)


@kernel
def coarsen(columns: Cells, step: int, hides: MaterialTable, samples: WritableCells) -> None:
    """`columns` has the centre column of each sample, from the lowest centre up to the highest.

    Samples above those are air. Ground under a see-through film, such as shallow water, sinks by a sample
    and leaves the film in its place.
    """
    reached = min((columns.shape[2] - 1) // step + 1, samples.shape[2])
    for i in range(samples.shape[0]):
        for k in range(samples.shape[1]):
            column, out = columns[i, k], samples[i, k]
            hidden, is_open, sunk = True, False, AIR
            for y in range(reached, len(out)):
                out[at(y)] = pack_cell(0, AIR, AIR)
            for y in range(reached - 1, -1, -1):
                material = _main_material(column[at(y * step)], hides)
                if hides[at(material)] and sunk != AIR:
                    material, sunk = sunk, AIR
                elif hides[at(material)] and not hidden:
                    material = _top_material(column, y * step, step, hides)
                    film_y, film = _film(column, y * step, step, hides)
                    # The region underneath does not read that far up, and would give the film no floor.
                    if is_open and film != AIR and (y > 1 or film_y <= y * step + step // 2):
                        material, sunk = film, material
                else:
                    sunk = AIR
                out[at(y)] = pack_cell(0, material, material)
                hidden, is_open = hides[at(material)] != 0, material == AIR


@kernel
def cover(cells: Cells, step: int, hides: MaterialTable) -> WritableCells:
    """For each sample of true cells, a cube that culls only the faces that all those cells would cull.

    That is one of their materials if they all hide, the one see-through material if the rest hide, or air.
    """
    covers = np.empty((cells.shape[0] // step, cells.shape[1] // step, cells.shape[2] // step), np.uint32)
    for i in range(covers.shape[0]):
        for k in range(covers.shape[1]):
            for j in range(covers.shape[2]):
                # The least and the greatest id among the sides that do not hide.
                least, greatest = 256, -1
                for x in range(i * step, (i + 1) * step):
                    for z in range(k * step, (k + 1) * step):
                        for y in range(j * step, (j + 1) * step):
                            cell = cells[at(x), at(z), at(y)]
                            for material in (side_a_of(cell), side_b_of(cell)):
                                least = least if hides[at(material)] else min(least, material)
                                greatest = greatest if hides[at(material)] else max(greatest, material)
                material = least if least == greatest else AIR
                if greatest < 0:
                    material = side_a_of(cells[i * step, k * step, j * step])
                covers[i, k, j] = pack_cell(0, material, material)
    return covers
