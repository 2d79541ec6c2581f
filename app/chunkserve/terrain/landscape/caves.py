"""Caves: two webs of winding tunnels that swell into halls, and now and then climb to the surface."""

import numpy as np
from numpy.typing import NDArray

from chunkserve.compiler.jit import helper
from chunkserve.terrain.columns import CAVE_HIGH_Y, CAVE_LOW_Y, CAVES, GROUND_Y, Columns
from chunkserve.terrain.landscape.land import HEIGHT, PATCHES, SPARE, smoothstep
from chunkserve.terrain.landscape.recipe import SEA_Y, LandscapeRecipe
from chunkserve.terrain.noise import Footprint, Layers, NoiseLines, gradient_noise

# Each web's course, then each web's depth, which also sets the other web's width.
CAVE_FREQUENCIES = (27, 21, 43, 37)
_COURSE, _DEPTH = SPARE, SPARE + CAVES
# They close as the ground falls to this height, before they reach water.
_CLOSED_Y = SEA_Y + 3


@helper
def _off_course(land: Layers, cave: int, column: np.uint64) -> float:
    return abs(land[_COURSE + cave, column] + 0.045 * land[PATCHES, column])  # type: ignore[no-any-return]


@helper
def _width(land: Layers, cave: int, column: np.uint64) -> float:
    swell: float = land[_DEPTH + (cave ^ 1), column]
    return 0.022 + 0.07 * swell + 0.3 * max(swell - 0.3, 0.0)


@helper
def _run(
    recipe: LandscapeRecipe, land: Layers, cave: int, column: np.uint64, ground_y: int
) -> tuple[int, int]:
    off_course, height = _off_course(land, cave, column), land[HEIGHT, column]
    width = _width(land, cave, column) * smoothstep(_CLOSED_Y, _CLOSED_Y + 4, height)
    if off_course >= width:
        return 0, 0
    half_height = min(1.2 + 32 * width, 5.0) * np.sqrt(1 - off_course * off_course / (width * width))
    share = min(max(0.42 + 0.25 * cave + 1.1 * land[_DEPTH + cave, column], 0.0), 1.0)
    middle = height - share * max(recipe.cave_depth - 5, 0)
    low = max(int(np.ceil(middle - 0.7 * half_height)), ground_y - recipe.cave_depth)
    return low, min(int(np.ceil(middle + 1.3 * half_height)), ground_y)


@helper
def dig_caves(
    recipe: LandscapeRecipe,
    padded: Footprint,
    lines: NoiseLines,
    land: Layers,
    is_near: NDArray[np.int32],
    columns: Columns,
) -> None:
    """Writes each column's caves.

    `land` has the `padded` footprint, which may reach past the columns. `is_near` is scratch space for a row.
    """
    _, nx, nz = columns.shape
    margin, dry_columns = (padded[3] - nz) // 2, np.int32(0)
    for index in range(padded[2] * padded[3]):
        dry_columns = np.int32(dry_columns + (land[HEIGHT, index] > np.float32(_CLOSED_Y)))
    if not dry_columns:
        return
    gradient_noise(recipe.gradients, recipe.cave_octaves, padded, lines, land[SPARE:])
    for cave in range(CAVES):
        for i in range(nx):
            first = np.uint64((i + margin) * padded[3] + margin)
            for k in range(nz):
                column = first + np.uint64(k)
                is_near[k] = _off_course(land, cave, column) < _width(land, cave, column)
            for k in range(nz):
                if is_near[k]:
                    low, high = _run(recipe, land, cave, first + np.uint64(k), columns[GROUND_Y, i, k])
                    columns[CAVE_LOW_Y + 2 * cave, i, k], columns[CAVE_HIGH_Y + 2 * cave, i, k] = low, high
