"""Spreads sky and lamp light, one level at a step, for the 64 heights of a word at once.

A step visits only the words that the step before reached, so open ground and black caves cost nothing.
"""

from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import NDArray

from chunkserve.jit import helper, kernel
from chunkserve.meshing.bits import LANES, at, trailing_zeros, word
from chunkserve.meshing.darkness import DARK, FIRST_LAMP_DIGIT, LAMP_DIGITS, SkyHeights, Slabs, bits_from
from chunkserve.voxels.faces import FULL_LIGHT, LIGHT_BITS

# A cell that is this far from a grid cannot light it.
MARGIN = FULL_LIGHT

_Words = NDArray[np.int64]


class Light(NamedTuple):
    """Of a grid's cells. The words are indexed [x, z], with bit y for the cell at that height."""

    levels: Annotated[NDArray[np.uint8], 3]  # [x, z, y]: sky | lamp << LIGHT_BITS
    dark: Annotated[NDArray[np.int64], 2]
    graded: Annotated[NDArray[np.int64], 2]  # all others have no lamp light, and full sky or none


class _Front(NamedTuple):
    """The cells that have just been reached, and a list of the words that hold any."""

    cells: _Words
    listed: _Words


@helper
def _shifted(bits: int, up: int) -> int:
    """Moves bits up, or down if `up` is negative, and fills with zeros."""
    if abs(up) >= LANES:
        return 0
    return bits << up if up >= 0 else word(np.uint64(bits) >> np.uint64(-up))


@helper
def _reach(front: _Front, count: int, unlit: _Words, index: int, cells: int) -> int:
    """Adds cells to the front, and returns the length of its list."""
    before = front.cells[at(index)]
    front.listed[at(count)], front.cells[at(index)] = index, before | cells
    unlit[at(index)] &= ~cells
    return count + int((before == 0) & (cells != 0))


@helper
def _step(front: _Front, count: int, ahead: _Front, unlit: _Words, row: int, layer: int) -> int:
    """Empties `front`, puts its unlit neighbours in `ahead`, and returns the length of that list."""
    reached = 0
    for place in range(count):
        index = front.listed[at(place)]
        cells, front.cells[at(index)] = front.cells[at(index)], 0
        for beside, bits in (
            (index, cells << 1 | _shifted(cells, -1)),
            (index - 1, cells),
            (index + 1, cells),
            (index - row, cells),
            (index + row, cells),
            (index - layer, cells << LANES - 1),
            (index + layer, cells >> LANES - 1 & 1),
        ):
            if bits and 0 <= beside < len(unlit) and bits & unlit[at(beside)]:
                reached = _reach(ahead, reached, unlit, beside, bits & unlit[at(beside)])
    return reached


@helper
def _record(front: _Front, count: int, grid_bit: int, value: int, light: Light) -> None:
    nx, nz, ny = light.levels.shape
    row = np.uint32(nz + 2 * MARGIN)
    layer = np.uint32(row * (nx + 2 * MARGIN))
    for place in range(count):
        index = np.uint32(front.listed[at(place)])
        x, z = word(index % layer // row) - MARGIN, word(index % layer % row) - MARGIN
        if 0 <= x < nx and 0 <= z < nz:
            cells = _shifted(front.cells[index], word(index // layer) * LANES - grid_bit) & ~bits_from(ny)
            light.graded[at(x), at(z)] |= cells
            while cells:
                light.levels[at(x), at(z), at(trailing_zeros(cells))] |= value
                cells &= cells - 1


@helper
def _open_cells(slabs: Slabs, grid_bit: int, ny: int, unlit: _Words) -> None:
    """The cells that light passes, if they are near enough. The rim is left out, and so stops the flood."""
    _, count, nx, nz = slabs.shape
    for slab in range(count):
        low = grid_bit - slab * LANES
        near = bits_from(low - MARGIN + 1) & ~bits_from(low + ny + MARGIN - 1)
        for x in range(1, nx - 1):
            for z in range(1, nz - 1):
                unlit[at((slab * nx + x) * nz + z)] = near & ~slabs[DARK, at(slab), at(x), at(z)]


@helper
def _enter_shade(sky: SkyHeights, slabs_y: int, front: _Front, unlit: _Words) -> int:
    """Takes the cells under the open sky out of `unlit`, and makes those beside them the front."""
    nx, nz = sky.shape
    count = 0
    for slab in range(len(unlit) // sky.size):
        y = slabs_y + slab * LANES
        for x in range(1, nx - 1):
            here, west, east = sky[x], sky[x - 1], sky[x + 1]
            for z in range(1, nz - 1):
                index = (slab * nx + x) * nz + z
                shade = unlit[at(index)] = unlit[at(index)] & ~bits_from(here[at(z)] - y)
                if shade:
                    lowest = min(min(west[at(z)], east[at(z)]), min(here[at(z - 1)], here[at(z + 1)]))
                    count = _reach(front, count, unlit, index, shade & bits_from(lowest - y))
    return count


@helper
def _list_lamps(planes: _Words, lamps: _Words) -> int:
    count = 0
    for index in range(planes.shape[1]):
        shining = 0
        for digit in range(LAMP_DIGITS):
            shining |= planes[FIRST_LAMP_DIGIT + digit, index]
        lamps[at(count)] = index
        count += shining != 0
    return count


@helper
def _switch_on(planes: _Words, lamps: _Words, level: int, front: _Front, count: int, unlit: _Words) -> int:
    """Adds the lamps of this level to the front, but for those that brighter light has passed."""
    for index in lamps:
        cells = unlit[at(index)] | planes[DARK, at(index)]
        for digit in range(LAMP_DIGITS):
            cells &= planes[FIRST_LAMP_DIGIT + digit, at(index)] ^ (level >> digit & 1) - 1
        count = _reach(front, count, unlit, index, cells)
    return count


@kernel
def flood(slabs: Slabs, slabs_y: int, sky: SkyHeights, grid_y: int, ny: int) -> Light:
    """The light of the `ny` heights from `grid_y`, at most a word's.

    `sky` and `slabs`, which start at `slabs_y`, reach MARGIN cells past the grid on every side.
    """
    _, slab_count, wide_x, wide_z = slabs.shape
    nx, nz, grid_bit, size = wide_x - 2 * MARGIN, wide_z - 2 * MARGIN, grid_y - slabs_y, slabs[DARK].size
    light = Light(
        np.zeros((nx, nz, ny), np.uint8), np.zeros((nx, nz), np.int64), np.zeros((nx, nz), np.int64)
    )
    for x in range(nx):
        for z in range(nz):
            column = light.levels[x, z]
            for y in range(max(sky[x + MARGIN, z + MARGIN] - grid_y, 0), ny):
                column[at(y)] = FULL_LIGHT
            for slab in range(slab_count):
                dark = slabs[DARK, at(slab), at(x + MARGIN), at(z + MARGIN)]
                light.dark[at(x), at(z)] |= _shifted(dark, slab * LANES - grid_bit)

    planes = slabs.reshape(len(slabs), size)
    words, lists = np.zeros((3, size), np.int64), np.empty((3, size + 1), np.int64)
    unlit, front, ahead = words[0], _Front(words[1], lists[1]), _Front(words[2], lists[2])
    for channel in range(2 if len(planes) > FIRST_LAMP_DIGIT else 1):
        _open_cells(slabs, grid_bit, ny, unlit)
        count = 0 if channel else _enter_shade(sky, slabs_y, front, unlit)
        lamps = lists[0, : _list_lamps(planes, lists[0]) if channel else 0]
        for level in range(FULL_LIGHT - 1 + channel, 0, -1):
            count = _switch_on(planes, lamps, level, front, count, unlit)
            _record(front, count, grid_bit, level << channel * LIGHT_BITS, light)
            count = _step(front, count, ahead, unlit, wide_z, wide_x * wide_z)
            front, ahead = ahead, front
        for place in range(count):
            front.cells[front.listed[place]] = 0
    return light
