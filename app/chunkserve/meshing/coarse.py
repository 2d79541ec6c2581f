"""Makes the samples of levels 2 and 3, in which one whole cube stands for several cells."""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from chunkserve.compiler.bits import at, word
from chunkserve.compiler.jit import WRITABLE, helper, kernel
from chunkserve.voxels.arrays import Cells, MaterialTable, WritableCells
from chunkserve.voxels.cell import (
    AIR,
    AIR_CUBE,
    cube_of,
    is_air,
    is_shaped,
    shape_of,
    side_a_of,
    side_b_of,
    turn_of,
    with_sides,
)
from chunkserve.voxels.coordinates import Vector
from chunkserve.voxels.shape_tables import SIXTEENTHS, ShapeTables

_HALF_FULL = SIXTEENTHS**3 // 2
# The side that faces down.
_FLOOR = 3


@helper
def main_material(cell: int, hides: MaterialTable) -> int:
    a, b = side_a_of(cell), side_b_of(cell)
    return b if (a == AIR) | (hides[at(b)] > hides[at(a)]) else a


@helper
def _top_material(column: NDArray[np.uint32], centre: int, step: int, hides: MaterialTable) -> int:
    """Returns the highest hiding material up to the next centre, so that grass keeps its colour."""
    y = centre + step - 1
    while not hides[at(main_material(column[at(y)], hides))]:
        y -= 1
    return main_material(column[at(y)], hides)


@helper
def _film(column: NDArray[np.uint32], centre: int, step: int, hides: MaterialTable) -> tuple[int, int]:
    """Returns the y of the highest cell over a hiding centre, and its see-through material or else air."""
    y = centre + step - 1
    while is_air(column[at(y)]):
        y -= 1
    a, b = side_a_of(column[at(y)]), side_b_of(column[at(y)])
    return y, max(AIR if hides[at(a)] else a, AIR if hides[at(b)] else b)


@kernel
def simplify(cells: WritableCells, tables: ShapeTables, hides: MaterialTable, is_airy: MaterialTable) -> None:
    """Turns shapes into the cubes that they count as from afar, and airy materials into air."""
    flat, any_bits, has_airy = cells.reshape(cells.size), np.uint32(0), False
    for material in range(len(is_airy)):
        has_airy |= is_airy[material] != 0
    for index in range(0 if has_airy else len(flat)):
        any_bits = np.uint32(any_bits | flat[index])
    plain = np.uint32(AIR_CUBE)
    for index in range(len(flat) if has_airy or is_shaped(any_bits) else 0):
        cell = flat[index]
        if cell == plain:
            continue
        a, b = side_a_of(cell), side_b_of(cell)
        a, b = AIR if is_airy[at(a)] else a, AIR if is_airy[at(b)] else b
        if not is_shaped(cell):
            flat[index] = plain = np.uint32(with_sides(cell, a, b))
        elif a != AIR and tables.volumes[at(shape_of(cell))] >= _HALF_FULL:
            flat[index] = cube_of(a)
        else:
            flat[index] = cube_of(b)
            is_carpet = tables.covers[at(shape_of(cell)), at(turn_of(cell))] >> _FLOOR & hides[at(a)]
            if is_carpet and index % cells.shape[2] and hides[at(main_material(flat[index - 1], hides))]:
                flat[index - 1] = cube_of(a)


@kernel
def coarsen(columns: Cells, step: int, hides: MaterialTable, samples: WritableCells) -> None:
    """Fills `samples`. `columns` has their centre columns, from the lowest centre up to the highest.

    Samples above those are air. Ground under a see-through film, such as shallow water, sinks by a sample
    and leaves the film in its place.
    """
    reached = min((columns.shape[2] - 1) // step + 1, samples.shape[2])
    for i in range(samples.shape[0]):
        for k in range(samples.shape[1]):
            column, out = columns[i, k], samples[i, k]
            hidden, is_open, sunk = True, False, AIR
            for y in range(reached, len(out)):
                out[at(y)] = AIR_CUBE
            # A centre that gave its own material, so that the same one under it does too.
            plain, cube = -1, AIR_CUBE
            for y in range(reached - 1, -1, -1):
                centre = column[at(y * step)]
                if centre == plain:
                    out[at(y)] = cube
                    continue
                own = material = main_material(centre, hides)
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
                out[at(y)] = cube = cube_of(material)
                plain = word(centre) if material == own and sunk == AIR else -1
                hidden, is_open = hides[at(material)] != 0, material == AIR


@kernel
def open_borders(
    samples: Cells,
    hides: MaterialTable,
    buried_ends: tuple[bool, bool],
    cells: WritableCells,
    walls: Annotated[NDArray[np.int64], 3, WRITABLE],
) -> int:
    """Copies the samples with air for the outer ones, apart from a bottom or top layer that is buried.

    Counts the sides that have see-through samples. For each, `walls` gets the box of outer samples that
    faces those: its first sample and its shape, in the order of the array.
    """
    (nx, nz, ny), air = samples.shape, AIR_CUBE
    for i in range(nx):
        for k in range(nz):
            column, out, is_inner = samples[i, k], cells[i, k], 0 < i < nx - 1 and 0 < k < nz - 1
            for y in range(ny):
                out[y] = column[y] if is_inner else air
            out[0] = column[0] if buried_ends[0] else air
            out[ny - 1] = column[ny - 1] if buried_ends[1] else air
    count = 0
    for side in range(len(walls)):
        axis, is_last = side // 2, side % 2
        inner = samples.shape[axis] - 2 if is_last else 1
        first, past = walls[count, 0], walls[count, 1]
        for along in range(3):
            first[along], past[along] = 1, samples.shape[along] - 1
        first[axis], past[axis] = inner, inner + 1
        if _shrink_to_see_through(samples, hides, first, past):
            for along in range(3):
                past[along] -= first[along]
            first[axis] += 1 if is_last else -1
            count += 1
    return count


@helper
def _shrink_to_see_through(
    samples: Cells, hides: MaterialTable, first: NDArray[np.int64], past: NDArray[np.int64]
) -> bool:
    """Shrinks a box to its see-through samples. Returns whether it has any."""
    (i0, k0, y0), (i1, k1, y1) = samples.shape, (0, 0, 0)
    for i in range(first[0], past[0]):
        for k in range(first[1], past[1]):
            for y in range(first[2], past[2]):
                material = side_b_of(samples[at(i), at(k), at(y)])
                if (material != AIR) & (hides[at(material)] == 0):
                    i0, k0, y0 = min(i0, i), min(k0, k), min(y0, y)
                    i1, k1, y1 = max(i1, i + 1), max(k1, k + 1), max(y1, y + 1)
    first[0], first[1], first[2], past[0], past[1], past[2] = i0, k0, y0, i1, k1, y1
    return i1 > 0


@helper
def _cover_of(cells: Cells, first: Vector, step: int, hides: MaterialTable) -> int:
    (x0, z0, y0), see_through = first, -1
    checked = ~cells[at(x0), at(z0), at(y0)]
    for x in range(x0, x0 + step):
        for z in range(z0, z0 + step):
            column = cells[at(x), at(z)]
            for y in range(y0, y0 + step):
                if column[at(y)] == checked:
                    continue
                checked = column[at(y)]
                # Around a shape there is its fill.
                for material in (
                    side_b_of(checked) if is_shaped(checked) else side_a_of(checked),
                    side_b_of(checked),
                ):
                    if not hides[at(material)]:
                        if material == AIR or 0 <= see_through != material:
                            return AIR
                        see_through = material
    return see_through if see_through >= 0 else side_a_of(cells[at(x0), at(z0), at(y0)])


@kernel
def cover(cells: Cells, step: int, hides: MaterialTable, first: Vector, covers: WritableCells) -> None:
    """Finds a cube for each sample of true cells that culls only the faces that all those cells would cull.

    That is one of their materials if they all hide, the one see-through material if the rest hide, or air.
    They go into `covers` from the index `first` on.
    """
    for i in range(cells.shape[0] // step):
        for k in range(cells.shape[1] // step):
            for j in range(cells.shape[2] // step):
                material = _cover_of(cells, (i * step, k * step, j * step), step, hides)
                covers[first[0] + i, first[1] + k, first[2] + j] = cube_of(material)
