"""A file's layers as a program, and that program run over some columns."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from chunkserve.terrain.columns import GROUND_Y, Columns, measure_relief
from chunkserve.terrain.custom.assembler import Assembler
from chunkserve.terrain.custom.classifying import ALL_AIR, ALL_BURIED, classify_heights
from chunkserve.terrain.custom.formulas import Formulas
from chunkserve.terrain.custom.painting import paint_tiles
from chunkserve.terrain.custom.program import (
    ANY_MATERIAL,
    CODE,
    GROUND,
    LANES,
    WEDGES,
    Materials,
    Program,
    X,
    Y,
    Z,
)
from chunkserve.terrain.custom.recipe import Layer, Mistake, Place, suggest
from chunkserve.terrain.custom.running import Canvas
from chunkserve.terrain.custom.surveying import Ranges, Values, survey_tiles
from chunkserve.terrain.height_field import HeightField, Relief
from chunkserve.voxels.cell import AIR
from chunkserve.voxels.coordinates import MAX_CELL_Y, MIN_CELL_Y, Box
from chunkserve.voxels.palette import Palette
from chunkserve.voxels.size import WorldSize
from chunkserve.voxels.stock import Stock
from chunkserve.voxels.volume import Profile

# The rock under the world.
BEDROCK = Stock.STONE.value

_ALL_AIR = Relief(MIN_CELL_Y, MIN_CELL_Y)
_TILE_SIDE = 11
_LONGEST_TILE = 32
# Vector loops take this many lanes at a time.
_LANES_AT_ONCE = 8

# Each lane's column, indexed [tile, lane].
Tiles = NDArray[np.uint32]


class Survey(NamedTuple):
    """All about some columns that does not vary with the height."""

    tiles: Tiles
    values: Values
    ranges: Ranges
    base_relief: Relief


def material_named(palette: Palette, name: str, place: Place) -> int:
    names = {"air": AIR} | {material.name.casefold(): material.id for material in palette.materials}
    if name.strip().casefold() not in names:
        ending = suggest(name, names) or "; add it with a [[palette]] table"
        raise Mistake(f"no material is named {name!r}{ending}", place)
    return palette.id_of(name)


class Layers:
    def __init__(
        self,
        layers: Sequence[Layer],
        assembler: Assembler,
        formulas: Formulas,
        palette: Palette,
        size: WorldSize,
        base: HeightField | None,
    ) -> None:
        self._size, self._base = size, base
        self.painted: set[int] = set()
        paints, counter = [], 0
        for number, layer in enumerate(layers):
            material = material_named(palette, layer.material, ("layers", number, "material"))
            over = [material_named(palette, name, ("layers", number, "over")) for name in layer.over or ()]
            where = formulas.read(layer.where, ("layers", number, "where"), depth_counter=counter)
            paints += [
                assembler.paint(where, material, each) for each in dict.fromkeys(over or [ANY_MATERIAL])
            ]
            # The next layers see the same depths, unless this one can change what is solid.
            counter += not over or bool((palette.solid[over] != palette.solid[material]).any())
            self.painted |= {material} - {AIR}
        self.program = assembler.painting(paints)
        self.ground = {
            BEDROCK,
            *filter(palette.buries.__getitem__, self.painted),
            *(base.ground_materials if base else ()),
        }
        of_base = [AIR, WEDGES, *base.ground_materials, *base.other_materials] if base else []
        self.materials = Materials(
            solid=np.append(palette.solid != 0, True),
            ground=np.isin(np.arange(WEDGES + 1), list(self.ground)),
            of_base=np.array(of_base, np.int64),
        )
        codes = self.program.steps[:, CODE]
        self._inputs = np.flatnonzero(np.isin(codes, (X, Z, GROUND))).astype(np.int32)
        self._input_codes = codes[self._inputs]

    def survey(
        self, xs: NDArray[np.int64], zs: NDArray[np.int64], tiles: Tiles, base: Columns | None
    ) -> Survey:
        """`xs` and `zs` are indexed like `tiles`."""
        ground_ys = None if base is None else base[GROUND_Y].take(tiles)
        values, ranges = run_survey(self.program, self._size, xs, None, zs, ground_ys)
        if base is None or self._base is None:
            return Survey(tiles, values, ranges, _ALL_AIR)
        return Survey(tiles, values, ranges, Relief(*measure_relief(base, self._base.strata.sea_y)))

    def paint(self, survey: Survey, low_y: int, canvas: Canvas) -> None:
        tiles, values, ranges, relief = survey
        paint_tiles(
            self.program, self.materials, (relief[0], relief[1]), tiles, values, ranges, low_y, canvas
        )

    def classify(self, survey: Survey, low_y: int, high_y: int) -> Profile:
        """From `low_y` up to but not including `high_y`."""
        known, from_step = self.program.kept, self.program.first_by_height
        return self._classify(survey.base_relief, known, survey.ranges, from_step, low_y, high_y)

    def classify_box(self, box: Box) -> Profile:
        (x0, y0, z0), (x1, y1, z1) = box
        relief = self._base.bounds if self._base else _ALL_AIR
        by_code = np.array(
            [self._wrapped_range(x0, x1), (0, 0), self._wrapped_range(z0, z1), relief], np.float32
        )
        return self._classify(relief, self._inputs, by_code[None, self._input_codes], 0, y0, y1 + 1)

    def _wrapped_range(self, first: int, last: int) -> tuple[int, int]:
        half = self._size.cells // 2
        low = (first + half) % self._size.cells - half
        return (low, low + last - first) if low + last - first < half else (-half, half - 1)

    def _classify(
        self,
        relief: Relief,
        known: NDArray[np.int32],
        ranges: Ranges,
        from_step: int,
        low_y: int,
        high_y: int,
    ) -> Profile:
        kinds = np.full(high_y - low_y, ALL_AIR, np.uint8)
        first, past = max(MIN_CELL_Y - low_y, 0), max(MAX_CELL_Y + 1 - low_y, 0)
        kinds[:first] = ALL_BURIED
        if len(inside := kinds[first:past]):
            bounds = relief[0], relief[1]
            classify_heights(
                self.program, self.materials, bounds, known, ranges, from_step, low_y + first, inside
            )
        return Profile.of_flags(low_y, kinds == ALL_AIR, kinds == ALL_BURIED)


def run_survey(
    program: Program,
    size: WorldSize,
    xs: NDArray[np.int64],
    ys: NDArray[np.int64] | None,
    zs: NDArray[np.int64],
    ground_ys: NDArray[np.integer] | None,
) -> tuple[Values, Ranges]:
    """The coordinates are unwrapped, and indexed [tile, lane]."""
    inputs, half = np.zeros((4, *xs.shape), np.float32), size.cells // 2
    inputs[X], inputs[Z] = (xs + half & size.cells - 1) - half, (zs + half & size.cells - 1) - half
    for code, given in ((Y, ys), (GROUND, ground_ys)):
        if given is not None:
            inputs[code] = given
    tile_count, lane_count = xs.shape
    values = np.empty((tile_count, len(program.kept), lane_count), np.float32)
    ranges = np.empty((tile_count, len(program.kept), 2), np.float32)
    survey_tiles(program, inputs, values, ranges)
    return values, ranges


@functools.lru_cache(maxsize=256)
def tile_columns(nx: int, nz: int) -> tuple[Tiles, NDArray[np.int64], NDArray[np.int64]]:
    """Cuts a grid's columns into tiles. Gives each lane's column, and its place along x and along z.

    Spare lanes repeat a column.
    """
    side_x = _even_share(nx, max(_TILE_SIDE, min(LANES // nz, _LONGEST_TILE)))
    side_z = _even_share(nz, min(LANES // side_x, _LONGEST_TILE))
    lanes = np.minimum(np.arange(_padded(side_x * side_z)), side_x * side_z - 1)
    first_i, first_k = np.mgrid[:nx:side_x, :nz:side_z].reshape(2, -1, 1)
    i, k = np.minimum(first_i + lanes // side_z, nx - 1), np.minimum(first_k + lanes % side_z, nz - 1)
    return (i * nz + k).astype(np.uint32), i, k


def tile_list(count: int) -> Tiles:
    """Cuts a list of columns into tiles."""
    lanes = _padded(_even_share(count, LANES))
    return np.minimum(np.arange(-(-count // lanes) * lanes, dtype=np.uint32), count - 1).reshape(-1, lanes)


def _even_share(count: int, most: int) -> int:
    return -(-count // -(-count // most))


def _padded(lanes: int) -> int:
    return lanes + -lanes % _LANES_AT_ONCE
