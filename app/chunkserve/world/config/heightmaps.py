"""Fits a file of heights to a new world."""

import dataclasses
import math
from pathlib import Path
from typing import NamedTuple

import numpy as np

from chunkserve.errors import Problem
from chunkserve.formats.height_image import Encoding, fill_square, read_height_image, shrink, stretch
from chunkserve.terrain.columns import GROUND_Y
from chunkserve.terrain.heightmap import LOWEST_Y, WHITE, Heightmap, HeightmapSettings, Levels
from chunkserve.terrain.landscape.recipe import SEA_Y
from chunkserve.terrain.seams import blend_edges, find_seams
from chunkserve.world.config.schema import WorldOptions, new_config

# Terrain tools write a height for each corner of the cells, so one line more than they cover.
_CORNER_COUNTS = {2**power + 1 for power in range(4, 14)}
_SURVEY_ROWS = 16
# If more of a file than this is at exactly 0 m, that is probably how it shows the sea.
_FLAT_SEA_SHARE = 0.05


class FittedHeightmap(NamedTuple):
    """A file of heights as a world keeps it."""

    levels: Levels
    # The y of black, which the world must take as its setting `low`.
    low: int
    # Lines that tell the world's owner what became of the file.
    report: list[str]


def fit_heightmap(
    path: Path,
    settings: HeightmapSettings,
    *,
    encoding: Encoding | None = None,
    blend: bool = False,
    may_change_low: bool = False,
) -> FittedHeightmap:
    """With `may_change_low`, a `low` that the user has not given goes down to make room for the sea floor."""
    levels, notes, zero_level = read_height_image(path, encoding)
    (rows, columns), span = levels.shape, settings.span
    levels = shrink(levels[: rows - (rows in _CORNER_COUNTS), : columns - (columns in _CORNER_COUNTS)], span)
    depth_cells, width_cells = (round(side * span / max(levels.shape)) for side in levels.shape)
    if depth_cells != width_cells:
        notes.append(f"It is not square, so the rest of {span:,}×{span:,} cells is filled in from its edges.")
    levels = fill_square(levels)
    if blend:
        notes.append("Its opposite edges are blended.")
        levels = blend_edges(levels)
    # Elevations are scaled only now, as the steps above may have taken off their peaks.
    if zero_level is None:
        scale = f"black at y = {settings.low} and white at y = {settings.high}"
    elif "low" in settings.model_fields_set or settings.high <= SEA_Y:
        scale = f"the lowest at y = {settings.low} and the highest at y = {settings.high}"
        levels = stretch(levels)
    else:
        scale = f"0 m at the sea's surface, y = {SEA_Y}"
        if (share := np.count_nonzero(levels == zero_level) / levels.size) > _FLAT_SEA_SHARE:
            notes.append(
                f"{share:.0%} of it is at exactly 0 m, so dry. To flood that, set low to {SEA_Y - 3}."
            )
        levels, settings = _at_sea_level(levels, zero_level, settings, may_change_low)
    if not blend:
        notes += [
            f"Its {edges} edges do not tile: the ground steps by up to {step_cells:,} cells where they meet. "
            "To smooth that, create the world with --blend-edges."
            for edges, step_cells in find_seams(levels, settings.cells_per_level)
        ]
    size = f"{path}: {columns:,}×{rows:,} pixels over {width_cells:,}×{depth_cells:,} cells, with {scale}."
    ground = _describe_ground(levels, settings, is_elevation=zero_level is not None)
    return FittedHeightmap(levels, settings.low, [size, *notes, *ground])


def with_heightmap(
    options: WorldOptions, path: Path, *, encoding: Encoding | None = None, blend: bool = False
) -> tuple[WorldOptions, list[str]]:
    """Returns the options of a new world whose ground is that file, and the report on it."""
    if not (settings := new_config(options).heightmap):
        raise Problem("a heightmap is a generator of its own, so leave out the generator and the terrain")
    levels, low, report = fit_heightmap(path, settings, encoding=encoding, blend=blend, may_change_low=True)
    return dataclasses.replace(options, levels=levels, settings={**options.settings, "low": low}), report


def _at_sea_level(
    levels: Levels, zero_level: int, settings: HeightmapSettings, may_change_low: bool
) -> tuple[Levels, HeightmapSettings]:
    """Puts 0 m at the sea's surface, and the highest land at `high`.

    Depths have the scale of the land, unless they would then pass `low`, or there is no land.
    """
    peak, depth = int(levels.max()) - zero_level, zero_level - int(levels.min())
    land_scale = (settings.high - SEA_Y) / max(peak, 1)
    if may_change_low and peak > 0:
        low = max(min(math.floor(SEA_Y - depth * land_scale), settings.low), LOWEST_Y)
        settings = settings.model_copy(update={"low": low})
    sea_scale = min(land_scale, (SEA_Y - settings.low) / max(depth, 1))
    above_zero = np.arange(WHITE + 1.0) - zero_level
    ys = SEA_Y + above_zero * np.where(above_zero > 0, land_scale, sea_scale)
    # Rounded down, as the generator rounds the ground up to whole cells.
    new_levels = np.clip((ys - settings.low) / settings.cells_per_level, 0, WHITE).astype(np.uint16)
    return new_levels[levels], settings


def _describe_ground(levels: Levels, settings: HeightmapSettings, *, is_elevation: bool) -> list[str]:
    generator, span = Heightmap(0, settings, levels), settings.span  # the seed moves no ground
    ground_ys = np.empty((span, span), np.int16)
    for x in range(0, span, _SURVEY_ROWS):
        columns = generator.survey((x, 0, _SURVEY_ROWS, span, 1))
        ground_ys[x : x + _SURVEY_ROWS] = columns[GROUND_Y]
    flooded = np.count_nonzero(ground_ys < SEA_Y) / ground_ys.size
    lowest_y, highest_y = ground_ys.min(), ground_ys.max()
    lines = [f"The ground runs from y = {lowest_y} to {highest_y}, and {flooded:.1%} is under the sea."]
    if flooded == 1 and not is_elevation:
        lines.append(
            "If its values are elevations, such as metres, create the world with --encoding elevation."
        )
    return lines
