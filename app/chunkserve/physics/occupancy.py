"""Which cells of a chunk are loose and which are free, as rows of bits along z.

A cell has a weight, and moves only by changing places with a lighter one. Plane w of a chunk has a bit for
each cell of weight w or less, so one word tells where a whole row of cells can go.
"""

from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import NDArray

from chunkserve.jit import WRITABLE, helper, kernel_with_gil
from chunkserve.voxels.arrays import Cells, MaterialTable
from chunkserve.voxels.cell import AIR, rotation_of, side_a_of, side_b_of
from chunkserve.voxels.coordinates import CHUNK_SIZE
from chunkserve.voxels.palette import MOTIONS, Palette

# A source never moves. Its place in the order lets powder and liquid, but not gas, go into it.
EMPTY, GAS, SOURCE, LIQUID, POWDER, FIXED = range(6)
LOOSE_WEIGHTS = (GAS, LIQUID, POWDER)
_WEIGHT_OF_MOTION = {"none": FIXED, "gas": GAS, "source": SOURCE, "liquid": LIQUID, "powder": POWDER}

# A chunk and the 26 around it.
NEIGHBOURS = tuple((x, y, z) for x in (-1, 0, 1) for y in (-1, 0, 1) for z in (-1, 0, 1))
ITSELF = NEIGHBOURS.index((0, 0, 0))

_LAST = CHUNK_SIZE - 1
CHUNK_CELLS = CHUNK_SIZE**3
_PLANE_BITS = np.array(
    [sum(1 << CHUNK_SIZE * plane for plane in range(weight, POWDER)) for weight in range(FIXED + 1)],
    np.uint64,
)
_CellWeights = NDArray[np.uint8]

Planes = Annotated[NDArray[np.uint16], 4, WRITABLE]  # [slot, weight, y, x], and bit z


class Occupancy(NamedTuple):
    loose_cells: int
    has_gas: bool
    # Bit n is set if what lies in neighbour n can decide whether a cell of this chunk moves.
    sight: int
    has_source: bool
    # Whether a source beside it could change it.
    may_flood: bool


def empty_planes(slots: int) -> Planes:
    """Every cell of these is fixed."""
    return np.zeros((slots, FIXED, CHUNK_SIZE, CHUNK_SIZE), np.uint16)


def weights_of(palette: Palette) -> MaterialTable:
    weights = np.array([_WEIGHT_OF_MOTION[motion] for motion in MOTIONS], np.uint8)[palette.motion]
    weights[AIR] = EMPTY
    return weights


@helper
def weight_of(packed: int, weights: MaterialTable) -> int:
    """Only whole cubes move, and only whole cubes of air make room."""
    return int(weights[side_a_of(packed)]) if side_a_of(packed) == side_b_of(packed) else FIXED


@helper
def is_floodable(weight: int) -> bool:
    return weight != SOURCE and weight < POWDER


@helper
def neighbour_number(x: int, y: int, z: int) -> int:
    return ITSELF + 9 * x + 3 * y + z


@helper
def row_of(planes: Planes, slot: int, weight: int, x: int, y: int) -> int:
    """The cells of exactly this weight."""
    return int(planes[slot, weight, y, x] ^ planes[slot, weight - 1, y, x])


@kernel_with_gil
def find_occupancy(cells: Cells, weights: MaterialTable, planes: Planes, slot: int) -> Occupancy:
    """Fills the slot's planes."""
    packed, cell_weights = cells.reshape(-1), np.empty(CHUNK_CELLS, np.uint8)
    # The loops are apart, and keep to narrow unsigned types, so that all but the first vectorise.
    for index in range(CHUNK_CELLS):
        cell_weights[index] = weights[np.uint8(packed[index] >> 24)]
    differences = np.uint32(0)
    for index in range(CHUNK_CELLS):
        differences |= np.uint32(packed[index] ^ packed[index] << 8)
    has_source, may_flood = _holds_source(cell_weights), False
    if has_source or differences >> 24:
        has_source, may_flood = _weigh_wedges_and_sources(packed, weights, cell_weights)
    _fill_planes(cell_weights, planes, slot)
    loose_cells = 0
    for y in range(CHUNK_SIZE):
        for x in range(CHUNK_SIZE):
            sources = row_of(planes, slot, SOURCE, x, y)
            may_flood |= planes[slot, LIQUID, y, x] != sources
            loose_cells += count_bits(planes[slot, POWDER, y, x] ^ planes[slot, EMPTY, y, x] ^ sources)
    sight = gas_sight = 0
    if loose_cells:
        for weight in LOOSE_WEIGHTS:
            seen = _sight_of(planes, slot, weight)
            sight |= seen
            gas_sight |= seen if weight == GAS else 0
    return Occupancy(loose_cells, gas_sight != 0, sight, has_source, may_flood)


@helper
def _holds_source(cell_weights: _CellWeights) -> bool:
    found = False
    for index in range(CHUNK_CELLS):
        found |= cell_weights[index] == SOURCE
    return found


@helper
def _weigh_wedges_and_sources(
    packed: NDArray[np.uint32], weights: MaterialTable, cell_weights: _CellWeights
) -> tuple[bool, bool]:
    """Whether there is a source, and whether one could change a wedge or a cube that has flowed."""
    has_source = may_flood = False
    for index in range(CHUNK_CELLS):
        cell = packed[index]
        if side_a_of(cell) != side_b_of(cell) or cell_weights[index] == SOURCE:
            weight_a, weight_b = weights[side_a_of(cell)], weights[side_b_of(cell)]
            cell_weights[index] = weight_of(cell, weights)
            has_source |= weight_a == SOURCE or weight_b == SOURCE
            may_flood |= is_floodable(weight_a) or is_floodable(weight_b)
            may_flood |= cell_weights[index] == SOURCE and rotation_of(cell) > 0
    return has_source, may_flood


@helper
def _fill_planes(cell_weights: _CellWeights, planes: Planes, slot: int) -> None:
    """A word takes a row's bits of four planes at once. The heaviest plane has a word of its own."""
    for x in range(CHUNK_SIZE):
        for y in range(CHUNK_SIZE):
            rows, heaviest = np.uint64(0), np.uint64(0)
            for z in range(CHUNK_SIZE):
                weight = cell_weights[np.uint64((x * CHUNK_SIZE + z) * CHUNK_SIZE + y)]
                rows |= _PLANE_BITS[weight] << np.uint64(z)
                heaviest |= np.uint64(weight < FIXED) << np.uint64(z)
            for weight in range(POWDER):
                planes[slot, weight, y, x] = rows >> np.uint64(CHUNK_SIZE * weight)
            planes[slot, POWDER, y, x] = heaviest


@helper
def count_bits(row: int) -> int:
    """Of 16, by adding pairs, then fours, then eights."""
    bits = np.int64(row)
    bits = (bits & 0x5555) + (bits >> 1 & 0x5555)
    bits = (bits & 0x3333) + (bits >> 2 & 0x3333)
    bits = (bits & 0x0F0F) + (bits >> 4 & 0x0F0F)
    return int((bits & 255) + (bits >> 8))


@helper
def _sight_of(planes: Planes, slot: int, weight: int) -> int:
    xs = ys = zs = 0
    for y in range(CHUNK_SIZE):
        for x in range(CHUNK_SIZE):
            row = row_of(planes, slot, weight, x, y)
            xs |= (row != 0) << x
            ys |= (row != 0) << y
            zs |= row
    if not zs:
        return 0
    if weight == LIQUID:  # it looks up to a chunk's width ahead for a way down
        xs = zs = 1 | 1 << _LAST
    if weight == POWDER:  # it may pass the top cell of a source
        ys |= ys >> 1 & 1
    below, above = (0, ys >> _LAST) if weight == GAS else (ys & 1, 0)
    sight = 0
    for x in range(-(xs & 1), (xs >> _LAST) + 1):
        for y in range(-below, above + 1):
            for z in range(-(zs & 1), (zs >> _LAST) + 1):
                sight |= 1 << neighbour_number(x, y, z)
    return sight
