"""Which cells of a chunk are loose and which are free, as rows of bits along z.

A cell has a weight, and moves only by changing places with a lighter one. Plane w of a chunk has a bit for
each cell of weight w or less, so one word tells where a whole row of cells can go.
"""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from chunkserve.compiler.jit import WRITABLE, helper, kernel_with_gil
from chunkserve.voxels.arrays import Integers, MaterialTable
from chunkserve.voxels.cell import AIR, is_cube, rotation_of, side_a_of, side_b_of
from chunkserve.voxels.coordinates import CHUNK_CELLS, CHUNK_SIZE
from chunkserve.voxels.palette import MOTIONS, Palette

# A source never moves. Its rank in this order lets powder and liquid, but not gas, go into it.
EMPTY, GAS, SOURCE, LIQUID, POWDER, FIXED = range(6)
LOOSE_WEIGHTS = (GAS, LIQUID, POWDER)
_WEIGHT_OF_MOTION = {"none": FIXED, "gas": GAS, "source": SOURCE, "liquid": LIQUID, "powder": POWDER}

# A chunk and the 26 around it.
NEIGHBOURS = tuple((x, y, z) for x in (-1, 0, 1) for y in (-1, 0, 1) for z in (-1, 0, 1))
ITSELF = NEIGHBOURS.index((0, 0, 0))

_LAST = CHUNK_SIZE - 1
_ROWS = CHUNK_SIZE**2
# Indexed by [z, y, x] as one number, so that a row of bits is made for 256 rows at once.
_CellWeights = NDArray[np.uint8]

Planes = Annotated[NDArray[np.uint16], 4, WRITABLE]  # [slot, weight, y, x], and bit z

# A slot's occupancy is a row of these. Bit n of its sight is set if what lies in neighbour n can decide
# whether one of its cells moves. It may flood if a source beside it could change it.
OCCUPANCY_COLUMNS = 5
LOOSE_CELLS, HAS_GAS, SIGHT, HAS_SOURCE, MAY_FLOOD = range(OCCUPANCY_COLUMNS)
Occupancies = Annotated[NDArray[np.int64], 2, WRITABLE]


def empty_planes(slots: int) -> Planes:
    """Returns planes for that many chunks, in which every cell is fixed."""
    return np.zeros((slots, FIXED, CHUNK_SIZE, CHUNK_SIZE), np.uint16)


def weights_of(palette: Palette) -> MaterialTable:
    """Returns the weight of each material id."""
    weights = np.array([_WEIGHT_OF_MOTION[motion] for motion in MOTIONS], np.uint8)[palette.motion]
    weights[AIR] = EMPTY
    return weights


@helper
def weight_of(packed: int, weights: MaterialTable) -> int:
    """Returns a cell's weight. Only whole cubes move or make room, so a wedge is FIXED."""
    return int(weights[side_a_of(packed)]) if is_cube(packed) else FIXED


@helper
def is_floodable(weight: int) -> bool:
    return weight != SOURCE and weight < POWDER


@helper
def neighbour_number(x: int, y: int, z: int) -> int:
    return ITSELF + 9 * x + 3 * y + z


@helper
def row_of(planes: Planes, slot: int, weight: int, x: int, y: int) -> int:
    """Returns a bit for each cell of a row that has exactly this weight."""
    return int(np.int64(planes[slot, weight, y, x] ^ planes[slot, weight - 1, y, x]))


@kernel_with_gil
def find_occupancies(
    chunks: Annotated[NDArray[np.uint32], 4],
    slots: Integers,
    weights: MaterialTable,
    planes: Planes,
    occupancies: Occupancies,
) -> None:
    """Fills each chunk's slot of `planes` and `occupancies`."""
    cell_weights = np.empty(CHUNK_CELLS, np.uint8)
    for number in range(len(slots)):
        slot, packed = slots[number], chunks[number].reshape(-1)
        has_source, may_flood = _weigh(packed, weights, cell_weights)
        rows = planes[slot].reshape(FIXED, _ROWS)
        _fill_planes(cell_weights, rows)
        loose_cells = floodable = sight = 0
        for row in range(_ROWS):
            sources = rows[SOURCE, row] ^ rows[GAS, row]
            floodable |= rows[LIQUID, row] ^ sources
            loose_cells += count_bits(rows[POWDER, row] ^ rows[EMPTY, row] ^ sources)
        for weight in LOOSE_WEIGHTS:
            seen = _sight_of(planes, slot, weight) if loose_cells else 0
            sight |= seen
            if weight == GAS:
                occupancies[slot, HAS_GAS] = seen != 0
        occupancies[slot, LOOSE_CELLS], occupancies[slot, SIGHT] = loose_cells, sight
        occupancies[slot, HAS_SOURCE], occupancies[slot, MAY_FLOOD] = has_source, may_flood or floodable != 0


@helper
def _weigh(
    packed: NDArray[np.uint32], weights: MaterialTable, cell_weights: _CellWeights
) -> tuple[bool, bool]:
    """Fills `cell_weights`.

    Returns whether there is a source, and whether one could change a wedge or a cube that has flowed.
    """
    # The loops are apart, and keep to narrow unsigned types, so that all but the first vectorise.
    for column in range(_ROWS):
        for y in range(CHUNK_SIZE):
            material = np.uint8(side_b_of(packed[np.uint64(column * CHUNK_SIZE + y)]))
            cell_weights[_weight_index(column, y)] = weights[material]
    are_all_cubes, has_source, may_flood = True, False, False
    for index in range(CHUNK_CELLS):
        are_all_cubes &= is_cube(packed[index])
    for index in range(CHUNK_CELLS):
        has_source |= cell_weights[index] == SOURCE
    for index in range(CHUNK_CELLS if has_source or not are_all_cubes else 0):
        cell, at = packed[index], _weight_index(index >> 4, index & _LAST)
        if not is_cube(cell) or cell_weights[at] == SOURCE:
            weight_a, weight_b = weights[side_a_of(cell)], weights[side_b_of(cell)]
            cell_weights[at] = weight_of(cell, weights)
            has_source |= weight_a == SOURCE or weight_b == SOURCE
            may_flood |= is_floodable(weight_a) or is_floodable(weight_b)
            may_flood |= cell_weights[at] == SOURCE and rotation_of(cell) > 0
    return has_source, may_flood


@helper
def _weight_index(column: int, y: int) -> np.uint64:
    return np.uint64((column & _LAST) * _ROWS + y * CHUNK_SIZE + (column >> 4))


@helper
def _fill_planes(cell_weights: _CellWeights, rows: NDArray[np.uint16]) -> None:
    for weight in range(FIXED):
        for row in range(_ROWS):
            bits = np.uint16(0)
            for z in range(CHUNK_SIZE):
                is_light = cell_weights[np.uint64(z * _ROWS + row)] <= np.uint8(weight)
                bits = np.uint16(bits | is_light << z)
            rows[weight, row] = bits


@helper
def count_bits(row: int) -> int:
    """Counts the set bits among 16, by adding pairs, then fours, then eights."""
    bits = np.int64(row)
    bits = (bits & 0x5555) + (bits >> 1 & 0x5555)
    bits = (bits & 0x3333) + (bits >> 2 & 0x3333)
    bits = (bits & 0x0F0F) + (bits >> 4 & 0x0F0F)
    return int((bits & 255) + (bits >> 8))


@helper
def _sight_of(planes: Planes, slot: int, weight: int) -> int:
    zs = west = east = bottom = top = 0
    for y in range(CHUNK_SIZE):
        for x in range(CHUNK_SIZE):
            zs |= row_of(planes, slot, weight, x, y)
    if not zs:
        return 0
    for step in range(CHUNK_SIZE):
        west |= row_of(planes, slot, weight, 0, step)
        east |= row_of(planes, slot, weight, _LAST, step)
        top |= row_of(planes, slot, weight, step, _LAST)
        # Powder may pass the top cell of a source.
        bottom |= row_of(planes, slot, weight, step, 0) | row_of(
            planes, slot, weight, step, 1 if weight == POWDER else 0
        )
    if weight == LIQUID:  # it looks up to a chunk's width ahead for a way down
        west = east = zs = 1 | 1 << _LAST
    below, above = (0, min(top, 1)) if weight == GAS else (min(bottom, 1), 0)
    sight = 0
    for x in range(-min(west, 1), min(east, 1) + 1):
        for y in range(-below, above + 1):
            for z in range(-(zs & 1), (zs >> _LAST) + 1):
                sight |= 1 << neighbour_number(x, y, z)
    return sight
