"""A file's pixels, before they are taken for heights."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from chunkserve.errors import Problem

# Terrain tools like a power of two plus one.
MAX_PIXELS = 8193**2
ORIENTATION_TAG = 274


class Samples(NamedTuple):
    """The pixel values of a file, with what is known of their meaning."""

    # Indexed [row, column], and in colour by a third axis for red, green and blue.
    values: NDArray[Any]
    # The value of white in a picture. None for elevations, which have no fixed range.
    white: int | None
    # Pixels that are transparent, or marked as having no data.
    is_blank: NDArray[np.bool_] | None = None
    # As in TIFF and Exif: 1 is upright.
    orientation: int = 1


def check_size(columns: int, rows: int) -> None:
    if columns * rows > MAX_PIXELS:
        raise Problem(f"it is too large: it has {columns:,}×{rows:,} pixels; the limit is {MAX_PIXELS:,}")


def upright(pixels: NDArray[Any], orientation: int) -> NDArray[Any]:
    """Turns the pixels as picture viewers show them."""
    if orientation in (5, 6, 7, 8):
        pixels = pixels.T
    if orientation in (2, 3, 6, 7):
        pixels = pixels[:, ::-1]
    return pixels[::-1] if orientation in (3, 4, 7, 8) else pixels
