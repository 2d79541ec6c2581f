"""Fills in the pixels that have no elevation."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

# Files use these for "no data" without declaring it. Beyond the last lie the ends of float32.
_CUSTOMARY_MARKS = (-32_768, -32_767, -9_999)
_MAX_ELEVATION = 1e30
# Smoothing visits about this many pixels, so a small image gets more passes than a large one.
_SMOOTHED_PIXELS = 2**26


def find_known(values: NDArray[Any], is_blank: NDArray[np.bool_] | None) -> NDArray[np.bool_]:
    is_known = np.ones(values.shape, bool) if is_blank is None else ~is_blank
    if values.dtype.kind == "f":
        is_known &= np.abs(values) < np.float32(_MAX_ELEVATION)
    for mark in _CUSTOMARY_MARKS:
        if (is_marked := is_known & (values == mark)).any():
            others = values[is_known & ~is_marked]
            lowest, highest = (float(others.min()), float(others.max())) if others.size else (mark, mark)
            # On a sea floor that reaches it, it is a depth like any other.
            if lowest - mark > 2 * (highest - lowest) > 0:
                is_known &= ~is_marked
    return is_known


def fill_gaps(heights: NDArray[np.float32], is_known: NDArray[np.bool_]) -> None:
    """Fills each gap in `heights` smoothly from the ground around it, first in a copy of half the size."""
    if is_known.all():
        return
    is_gap = ~is_known
    heights[is_gap] = 0
    sums, shares = (np.array(Image.fromarray(each).reduce(2)) for each in (heights, is_known.astype("f4")))
    coarse = np.divide(sums, shares, out=sums, where=shares > 0)
    fill_gaps(coarse, shares > 0)
    rows, columns = heights.shape
    enlarged = Image.fromarray(coarse).resize(
        (columns, rows), Image.Resampling.BILINEAR, box=(0, 0, columns / 2, rows / 2)
    )
    np.copyto(heights, np.asarray(enlarged), where=is_gap)
    del enlarged
    for _ in range(min(max(_SMOOTHED_PIXELS // heights.size, 2), 32)):
        around = np.pad(heights / 4, 1, "edge")
        np.copyto(
            heights, around[:-2, 1:-1] + around[2:, 1:-1] + around[1:-1, :-2] + around[1:-1, 2:], where=is_gap
        )
