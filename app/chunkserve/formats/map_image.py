"""Terrain from above, hill-shaded from the north-west."""

import io
from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from chunkserve.compiler.jit import WRITABLE, helper, kernel
from chunkserve.voxels.cell import AIR
from chunkserve.voxels.tops import STOP, STOP_Y, TOP_SIDE_A, TOP_SIDE_B, TOP_Y, Tops

# Indexed [z, x, channel].
Pixels = Annotated[NDArray[np.uint8], 3, WRITABLE]
Colors = Annotated[NDArray[np.uint8], 2]

_VOID_COLOR = (24, 28, 40)
# Water with no ground under it looks as deep as this.
_BOTTOMLESS_DEPTH = 40


@helper
def _rise(top: NDArray[np.int32], neighbour: NDArray[np.int32]) -> int:
    return int(top[STOP_Y] - neighbour[STOP_Y]) if top[STOP] != AIR and neighbour[STOP] != AIR else 0


@kernel
def shade_tile(tops: Tops, step: int, colors: Colors, pixels: Pixels, row: int, col: int) -> None:
    """Paints from (`row`, `col`). The first row and column of `tops` only give the slope of the next."""
    for i in range(1, tops.shape[0]):
        for k in range(1, tops.shape[1]):
            top = tops[i, k]
            rise = (_rise(top, tops[i - 1, k]) + _rise(top, tops[i, k - 1])) / (step + 1)
            light = 0.97 + 0.5 * rise / (1.2 + abs(rise))
            cover, has_ground = max(top[TOP_SIDE_A], top[TOP_SIDE_B]), top[STOP] != AIR
            depth = top[TOP_Y] - top[STOP_Y] if has_ground or cover == AIR else _BOTTOMLESS_DEPTH
            veil = 0.42 + 0.54 * depth / (depth + 5) if depth else 0.0
            for channel in range(3):
                tint = colors[cover, channel] * (1 - 0.45 * depth / (depth + 30))
                ground = colors[top[STOP], channel] if has_ground else _VOID_COLOR[channel]
                pixels[row + k - 1, col + i - 1, channel] = min(
                    (1 - veil) * light * ground + veil * tint, 255
                )


def encode_png(pixels: Pixels) -> bytes:
    output = io.BytesIO()
    Image.fromarray(pixels).save(output, "PNG", compress_level=1)
    return output.getvalue()
