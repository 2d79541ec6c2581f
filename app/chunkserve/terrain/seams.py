"""Finds and hides the steps where a heightmap's opposite edges meet, as the world wraps."""

from typing import NamedTuple

import numpy as np

from chunkserve.terrain.heightmap import Levels

# Blending reaches this share of the image in from each edge.
BLEND_SHARE = 1 / 8


class Seam(NamedTuple):
    """A pair of opposite edges, and the greatest step between them."""

    edges: str
    step_cells: int


def find_seams(levels: Levels, cells_per_level: float) -> list[Seam]:
    """Lists the opposite edges that differ by clearly more than the lines of pixels next to them do."""
    seams = []
    for edges, lines in (("left and right", levels.T), ("top and bottom", levels)):
        heights = lines.take([-2, -1, 0, 1], axis=0, mode="wrap") * cells_per_level
        before, across, after = np.abs(np.diff(heights, axis=0))
        usual = np.maximum(before, after)
        if across.mean() > 2 * usual.mean() + 1 or across.max() > 2 * usual.max() + 2:
            seams.append(Seam(edges, round(across.max())))
    return seams


def blend_edges(levels: Levels) -> Levels:
    """Fades each edge into a mirror image of the opposite one, until they are equal where they meet."""
    blended = levels.copy()
    for lines in (blended, blended.T):
        depth = max(int(len(lines) * BLEND_SHARE), 1)
        inwards = np.arange(depth)[:, None] / depth
        weight = (1 - inwards * inwards * (3 - 2 * inwards)) / 2
        first, last = lines[:depth], lines[::-1][:depth]
        shift = weight * (last.astype(np.float64) - first)
        first[:], last[:] = np.rint(first + shift), np.rint(last - shift)
    return blended
