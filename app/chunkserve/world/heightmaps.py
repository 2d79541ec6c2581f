"""Fits a file of heights to a new world."""

from pathlib import Path

import numpy as np

from chunkserve.formats.height_image import Encoding, read_height_image, shrink, stretch
from chunkserve.terrain.columns import GROUND_Y
from chunkserve.terrain.heightmap import Heightmap, HeightmapSettings, Levels
from chunkserve.terrain.landscape.recipe import SEA_Y
from chunkserve.terrain.seams import blend_edges, find_seams

# Terrain tools write a height for each corner of the cells, so one line more than they cover.
_CORNER_COUNTS = {2**power + 1 for power in range(4, 14)}
_SURVEY_ROWS = 16


def fit_heightmap(
    path: Path, settings: HeightmapSettings, *, encoding: Encoding | None = None, blend: bool = False
) -> tuple[Levels, list[str]]:
    """The world's levels, and lines that tell its owner what became of the file."""
    levels, notes, is_elevation = read_height_image(path, encoding)
    (rows, columns), span = levels.shape, settings.span
    lowest, highest = ("the lowest", "the highest") if is_elevation else ("black", "white")
    report = [
        f"{path}: {columns:,}×{rows:,} pixels over {span:,}×{span:,} cells, "
        f"with {lowest} at y = {settings.low} and {highest} at y = {settings.high}.",
        *notes,
    ]
    if rows != columns:
        report.append("It is not square, so it is stretched.")
    levels = shrink(levels[: rows - (rows in _CORNER_COUNTS), : columns - (columns in _CORNER_COUNTS)], span)
    if blend:
        report.append("Its opposite edges are blended.")
        levels = blend_edges(levels)
    if is_elevation:
        levels = stretch(levels)  # the steps above may have taken off its peaks
    if not blend:
        report += [
            f"Its {edges} edges do not tile: the ground steps by up to {step_cells:,} cells where they meet. "
            "To smooth that, create the world with --blend-edges."
            for edges, step_cells in find_seams(levels, settings.cells_per_level)
        ]
    return levels, report + _describe_ground(levels, settings, is_elevation)


def _describe_ground(levels: Levels, settings: HeightmapSettings, is_elevation: bool) -> list[str]:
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
