"""A file's layers as a program, and that program run over some columns."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from chunkserve.terrain.custom.assembler import Assembler
from chunkserve.terrain.custom.brushes import Brush, fills_of, ground_of
from chunkserve.terrain.custom.classifying import ALL_AIR, ALL_BURIED, classify_heights
from chunkserve.terrain.custom.formulas import Formulas
from chunkserve.terrain.custom.inputs import Tiles
from chunkserve.terrain.custom.painting import paint_tiles
from chunkserve.terrain.custom.program import (
    ANY_MATERIAL,
    CODE,
    GROUND,
    KIND_COUNT,
    LANES,
    SPLIT,
    WEDGES,
    Materials,
    Program,
    X,
    Z,
)
from chunkserve.terrain.custom.running import Canvas
from chunkserve.terrain.custom.surveying import Ranges, Values
from chunkserve.terrain.custom.veins import Veins, find_veins
from chunkserve.terrain.height_field import HeightField
from chunkserve.voxels.cell import AIR, is_cube, turn_of
from chunkserve.voxels.coordinates import MIN_CELL_Y, Box
from chunkserve.voxels.palette import Palette
from chunkserve.voxels.size import WorldSize
from chunkserve.voxels.stock import Stock
from chunkserve.voxels.volume import Profile

# The rock under the world.
BEDROCK = Stock.STONE.value

# The relief of air.
NO_BASE = MIN_CELL_Y, MIN_CELL_Y
_TILE_SIDE = 11
_LONGEST_TILE = 32
# Vector loops take this many lanes at a time.
_LANES_AT_ONCE = 8


class Survey(NamedTuple):
    """All about some columns that does not vary with the height, for one program."""

    program: Program
    tiles: Tiles
    values: Values
    ranges: Ranges
    base_relief: tuple[int, int]


class Layers:
    """The program of a file's layers, which classifies and paints surveyed columns."""

    def __init__(
        self,
        brushes: Sequence[Brush],
        assembler: Assembler,
        formulas: Formulas,
        palette: Palette,
        size: WorldSize,
        base: HeightField | None,
    ) -> None:
        """A program cannot see the cell beneath. So a layer with `on` is good only for its bounds."""
        self._size, self._base = size, base
        paints, counter = [], 0
        for brush in brushes:
            number, formula, cell, over, on = brush
            where = formulas.read_condition(formula, ("layers", number, "where"), depth_counter=counter)
            where = assembler.both(where, assembler.unknown()) if on else where
            paints += [assembler.paint(where, cell, each) for each in dict.fromkeys(over or [ANY_MATERIAL])]
            # The next layers see the same depths, unless this one can change what is solid.
            counter += not over or bool((palette.solid[over] != palette.solid[brush.material]).any())
        self.program = assembler.painting(paints)
        self.ground = {BEDROCK, *ground_of(brushes, palette), *(base.ground_materials if base else ())}
        veins = find_veins(assembler, paints, self.ground)
        self.veins = Veins(assembler, veins, self.ground, size.cells) if veins else None
        self.without_veins = assembler.painting(sorted({*paints} - {*veins})) if veins else self.program
        of_base = [AIR, WEDGES, *base.ground_materials, *base.other_materials] if base else []
        kinds = np.arange(KIND_COUNT)
        turned = [each.material for each in brushes if is_cube(each.cell) and turn_of(each.cell)]
        has_shapes = any(not is_cube(each.cell) for each in brushes)
        self.materials = Materials(
            solid=(np.tile(palette.solid, 2) != 0) | (kinds == WEDGES),
            ground=np.isin(kinds, list(self.ground)),
            uniform=(kinds < SPLIT) & ~np.isin(kinds, turned),
            fills=np.tile(fills_of(palette), 2) & (kinds < SPLIT) & has_shapes,
            of_base=np.array(of_base, np.int64),
        )
        codes = self.program.steps[:, CODE]
        self._inputs = np.flatnonzero(np.isin(codes, (X, Z, GROUND))).astype(np.int32)
        self._input_codes = codes[self._inputs]

    def paint(self, survey: Survey, low_y: int, canvas: Canvas, *, only_cover: bool = False) -> None:
        program, tiles, values, ranges, relief = survey
        paint_tiles(program, self.materials, relief, tiles, values, ranges, low_y, only_cover, canvas)

    def classify(self, survey: Survey, low_y: int, high_y: int) -> Profile:
        """The profile of the surveyed columns, from `low_y` up to but not including `high_y`."""
        program, _, _, ranges, relief = survey
        return self._classify(program, relief, program.kept, ranges, program.first_by_height, low_y, high_y)

    def classify_box(self, box: Box) -> Profile:
        (x0, y0, z0), (x1, y1, z1) = box
        low, high = self._base.bounds if self._base else NO_BASE
        by_code = np.array(
            [self._wrapped_range(x0, x1), (0, 0), self._wrapped_range(z0, z1), (low, high)], np.float32
        )
        return self._classify(
            self.program, (low, high), self._inputs, by_code[None, self._input_codes], 0, y0, y1 + 1
        )

    def _wrapped_range(self, first: int, last: int) -> tuple[int, int]:
        half = self._size.cells // 2
        low = (first + half) % self._size.cells - half
        return (low, low + last - first) if low + last - first < half else (-half, half - 1)

    def _classify(
        self,
        program: Program,
        relief: tuple[int, int],
        known: NDArray[np.int32],
        ranges: Ranges,
        from_step: int,
        low_y: int,
        high_y: int,
    ) -> Profile:
        bits = np.zeros((2, (high_y - low_y + 7) // 8), np.uint8)
        classify_heights(program, self.materials, relief, known, ranges, from_step, low_y, high_y, bits)
        air = int.from_bytes(bits[ALL_AIR].data, "little")
        buried = int.from_bytes(bits[ALL_BURIED].data, "little")
        return Profile(low_y, high_y - low_y, air, buried)


@functools.lru_cache(maxsize=256)
def tile_columns(nx: int, nz: int) -> Tiles:
    """Cuts a grid's columns into tiles. Spare lanes repeat a column."""
    side_x = _even_share(nx, max(_TILE_SIDE, min(LANES // nz, _LONGEST_TILE)))
    side_z = _even_share(nz, min(LANES // side_x, _LONGEST_TILE))
    lanes = np.minimum(np.arange(_padded(side_x * side_z)), side_x * side_z - 1)
    first_i, first_k = np.mgrid[:nx:side_x, :nz:side_z].reshape(2, -1, 1)
    i, k = np.minimum(first_i + lanes // side_z, nx - 1), np.minimum(first_k + lanes % side_z, nz - 1)
    return np.asarray(i * nz + k, np.uint32)


@functools.lru_cache(maxsize=256)
def tile_list(count: int) -> Tiles:
    """Cuts a list of columns into tiles."""
    lanes = _padded(_even_share(count, LANES))
    return np.minimum(np.arange(-(-count // lanes) * lanes, dtype=np.uint32), count - 1).reshape(-1, lanes)


def _even_share(count: int, most: int) -> int:
    return -(-count // -(-count // most))


def _padded(lanes: int) -> int:
    return lanes + -lanes % _LANES_AT_ONCE
