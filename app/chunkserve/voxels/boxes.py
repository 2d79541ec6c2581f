"""Boxes in the form that kernels take, and the conversions from `Box`.

That form is a row of six numbers: x, y and z of the minimum, and then of the maximum. Both are included.
"""

from collections.abc import Sequence

import numpy as np

from chunkserve.voxels.arrays import IntegerRows
from chunkserve.voxels.coordinates import CHUNK_SHIFT, CHUNK_SIZE, Box

BoxRow = tuple[int, int, int, int, int, int]
# The name of a row gives its unit.
CellBox = BoxRow
ChunkBox = BoxRow
# An array with a `CellBox` in each row.
CellBoxes = IntegerRows

_FIRST_CHUNK = np.array([0, 0, 0, CHUNK_SIZE - 1, CHUNK_SIZE - 1, CHUNK_SIZE - 1])


def cell_boxes(boxes: Sequence[Box]) -> CellBoxes:
    return np.array([(*low, *high) for low, high in boxes], np.int64).reshape(-1, 6)


def cell_boxes_of_chunks(chunks: IntegerRows) -> CellBoxes:
    """Returns the box of each chunk. `chunks` has rows of x, y and z."""
    return np.asarray(np.hstack([chunks, chunks]) * CHUNK_SIZE + _FIRST_CHUNK)


def chunk_box(box: Box) -> ChunkBox:
    """Returns the first and the last chunk that a box touches."""
    ((x0, y0, z0), (x1, y1, z1)), shift = box, CHUNK_SHIFT
    return x0 >> shift, y0 >> shift, z0 >> shift, x1 >> shift, y1 >> shift, z1 >> shift


def common_box(box: Box, other: Box) -> Box:
    """Returns the cells that both boxes have. If there are none, a minimum is past its maximum."""
    (x0, y0, z0), (x1, y1, z1) = map(max, box.min, other.min), map(min, box.max, other.max)
    return Box((x0, y0, z0), (x1, y1, z1))
