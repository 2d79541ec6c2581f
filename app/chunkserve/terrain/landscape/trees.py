"""Trees: at most one on each plot of 8×8 columns, placed by a hash and free to overhang its neighbours.

A tree takes its height and kind from the land at its plot's corners, never from the grid that is being
sampled, so every grid that it reaches into sees the same tree.
"""

from typing import NamedTuple

import numpy as np

from chunkserve.compiler.jit import helper
from chunkserve.terrain.columns import (
    CROWN,
    CROWN_HIGH_Y,
    CROWN_LOW_Y,
    GROUND_Y,
    TOP_SIDE_A,
    TOP_SIDE_B,
    TRUNK,
    TRUNK_HIGH_Y,
    Columns,
)
from chunkserve.terrain.landscape.biomes import (
    DESERT,
    FOREST,
    PLAINS,
    SAVANNA,
    SNOWFIELD,
    TAIGA,
    biome_of,
    scatter_of,
)
from chunkserve.terrain.landscape.land import HEIGHT, PATCHES, WARMTH, WETNESS, smoothstep
from chunkserve.terrain.landscape.recipe import SEA_Y, LandscapeRecipe
from chunkserve.terrain.noise import Footprint, Layers, hash_column, mix
from chunkserve.voxels.cell import AIR
from chunkserve.voxels.stock import Stock

TALLEST_TREE = 12

_PLOT = 8
_REACH = 3
_STEEPEST_PLOT = 7.0
_WOOD, _LEAVES, _NEEDLES = Stock.WOOD.value, Stock.LEAVES.value, Stock.NEEDLES.value
_ACACIA, _CACTUS = Stock.ACACIA.value, Stock.CACTUS.value


class _Tree(NamedTuple):
    x: int
    z: int
    foot_y: int
    foliage: int
    size: int  # 0…3


@helper
def _flora(biome: int, wetness: float) -> tuple[int, float]:
    """The foliage that grows in a biome, and the share of plots that have it."""
    if biome in (FOREST, PLAINS):
        return _LEAVES, 0.025 + 0.8 * smoothstep(-0.05, 0.45, wetness)
    if biome == TAIGA:
        return _NEEDLES, 0.1 + 0.7 * smoothstep(-0.6, 0.3, wetness)
    if biome == SNOWFIELD:
        return _NEEDLES, 0.25 * smoothstep(-0.3, 0.6, wetness)
    if biome == SAVANNA:
        return _ACACIA, 0.07
    return _CACTUS, 0.05 if biome == DESERT else 0.0


@helper
def _crown(tree: _Tree, distance_squared: int) -> tuple[int, int]:
    """The run of foliage, from the tree's foot, in a column at this distance from the trunk."""
    if tree.foliage == _NEEDLES:
        ring = (
            (distance_squared > 0) + (distance_squared > 1) + (distance_squared > 2) + (distance_squared > 5)
        )
        return 2, 8 + tree.size - 2 * ring if distance_squared <= 5 + 3 * (tree.size >> 1) else 0
    if tree.foliage == _ACACIA:
        low = 4 + (tree.size & 1)
        return low, low + (distance_squared <= 10) + (distance_squared <= 2)
    if tree.foliage == _LEAVES:
        low = 3 + (tree.size & 1)
        inner, outer = (5, 10) if tree.size else (2, 5)
        height = 3 + (distance_squared <= inner) + (distance_squared <= inner - 3)
        return low, low + height if distance_squared <= outer else 0
    return 0, 0


@helper
def _stamp(tree: _Tree, distance_squared: int, columns: Columns, i: int, k: int) -> None:
    low, high = _crown(tree, distance_squared)
    if low < high:
        # Where crowns meet, the run covers both, so the order of planting does not matter.
        low, high = tree.foot_y + low, tree.foot_y + high
        bare = columns[CROWN, i, k] == AIR
        columns[CROWN_LOW_Y, i, k] = low if bare else min(low, columns[CROWN_LOW_Y, i, k])
        columns[CROWN_HIGH_Y, i, k] = high if bare else max(high, columns[CROWN_HIGH_Y, i, k])
        columns[CROWN, i, k] = max(tree.foliage, columns[CROWN, i, k])
    if distance_squared == 0:
        cactus = tree.foliage == _CACTUS
        columns[TRUNK, i, k] = _CACTUS if cactus else _WOOD
        columns[TRUNK_HIGH_Y, i, k] = (
            columns[GROUND_Y, i, k] + 2 + (tree.size + 1 >> 1) if cactus else low + 1
        )
        columns[TOP_SIDE_B, i, k] = columns[TOP_SIDE_A, i, k]  # no trunk balances on a slope's edge


@helper
def _plant(tree: _Tree, footprint: Footprint, columns: Columns) -> None:
    x0, z0, nx, nz, step = footprint
    for i in range(max(-((x0 - tree.x + _REACH) // step), 0), min((tree.x + _REACH - x0) // step + 1, nx)):
        for k in range(
            max(-((z0 - tree.z + _REACH) // step), 0), min((tree.z + _REACH - z0) // step + 1, nz)
        ):
            dx, dz = x0 + i * step - tree.x, z0 + k * step - tree.z
            _stamp(tree, dx * dx + dz * dz, columns, i, k)


@helper
def _tree_on_plot(
    recipe: LandscapeRecipe, land: Layers, corner: int, next_corner: int, x: int, z: int
) -> _Tree:
    """The tree on a plot, with air as foliage if there is none. `next_corner` follows `corner` along x."""
    a, c = land[HEIGHT, corner], land[HEIGHT, corner + 1]
    b, d = land[HEIGHT, next_corner], land[HEIGHT, next_corner + 1]
    lowest, wetness = min(min(a, b), min(c, d)), land[WETNESS, corner]
    if lowest <= SEA_Y + 2 or max(max(a, b), max(c, d)) - lowest > _STEEPEST_PLOT:
        return _Tree(x, z, 0, AIR, 0)
    column_dice = hash_column(recipe.salt, x, z)
    biome = biome_of(recipe, a, land[WARMTH, corner], wetness, land[PATCHES, corner], scatter_of(column_dice))
    foliage, share = _flora(biome, wetness)
    dice = mix(column_dice + 1)
    if dice & 1023 >= 1024 * share * recipe.trees:
        return _Tree(x, z, 0, AIR, 0)
    dx, dz = (dice >> 10 & 255) * 6 >> 8, (dice >> 18 & 255) * 6 >> 8
    near, far = a + (b - a) * (dx / _PLOT), c + (d - c) * (dx / _PLOT)
    return _Tree(x + dx, z + dz, int(np.ceil(near + (far - near) * (dz / _PLOT))), foliage, dice >> 26 & 3)


@helper
def plot_corners(footprint: Footprint) -> Footprint:
    """The corners of all plots whose trees may reach the footprint."""
    x0, z0, nx, nz, step = footprint
    first_x, first_z = (x0 - _REACH) // _PLOT * _PLOT, (z0 - _REACH) // _PLOT * _PLOT
    plots_x = (x0 + (nx - 1) * step + _REACH - first_x) // _PLOT + 1
    plots_z = (z0 + (nz - 1) * step + _REACH - first_z) // _PLOT + 1
    return first_x, first_z, plots_x + 1, plots_z + 1, int(_PLOT)


@helper
def plant_trees(
    recipe: LandscapeRecipe, footprint: Footprint, corners: Footprint, land: Layers, columns: Columns
) -> None:
    """Writes trunks and crowns into the columns. `land` is that of the plots' `corners`."""
    first_x, first_z, count_x, count_z, _ = corners
    for i in range(count_x - 1):
        for k in range(count_z - 1):
            corner, x, z = i * count_z + k, first_x + i * _PLOT, first_z + k * _PLOT
            tree = _tree_on_plot(recipe, land, corner, corner + count_z, x, z)
            if tree.foliage != AIR:
                _plant(tree, footprint, columns)
