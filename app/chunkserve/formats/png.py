"""Terrain from above, hill-shaded from the north-west."""

import io
from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from chunkserve.jit import WRITABLE, helper, kernel
from chunkserve.voxels.arrays import Cells, MaterialTable
from chunkserve.voxels.cell import AIR, side_a_of, side_b_of

# Indexed [z, x, channel].
Pixels = Annotated[NDArray[np.uint8], 3, WRITABLE]
Colors = Annotated[NDArray[np.uint8], 2]


@helper
def _look_down(column: NDArray[np.uint32], hides: MaterialTable) -> tuple[int, int, int, int]:
    """The height and material of the top hiding cell, which exists, then of the top cell of any kind."""
    y = len(column) - 1
    while y > 0 and column[np.uint64(y)] >> 16 == AIR:
        y -= 1
    top_y, top = y, max(side_a_of(column[y]), side_b_of(column[y]))
    while y > 0 and not hides[side_a_of(column[y])] | hides[side_b_of(column[y])]:
        y -= 1
    return y, side_a_of(column[y]) if hides[side_a_of(column[y])] else side_b_of(column[y]), top_y, top


@kernel
def shade_tile(
    cells: Cells, step: int, hides: MaterialTable, colors: Colors, pixels: Pixels, row: int, col: int
) -> None:
    """Paints from (`row`, `col`). The first row and column of `cells` only give the slope of the next."""
    heights = np.empty(cells.shape[:2], np.int64)
    for i in range(cells.shape[0]):
        for k in range(cells.shape[1]):
            y, ground, top_y, top = _look_down(cells[i, k], hides)
            heights[i, k] = y
            if i == 0 or k == 0:
                continue
            rise = (2 * y - heights[i - 1, k] - heights[i, k - 1]) / (step + 1)
            light = 0.97 + 0.5 * rise / (1.2 + abs(rise))
            depth = top_y - y
            veil = 0.42 + 0.54 * depth / (depth + 5) if depth else 0.0
            for channel in range(3):
                tint = colors[top, channel] * (1 - 0.45 * depth / (depth + 30))
                value = (1 - veil) * light * colors[ground, channel] + veil * tint
                pixels[row + k - 1, col + i - 1, channel] = min(value, 255)


def encode_png(pixels: Pixels) -> bytes:
    output = io.BytesIO()
    Image.fromarray(pixels).save(output, "PNG", compress_level=1)
    return output.getvalue()
