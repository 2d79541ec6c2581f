"""A record is a face while it is being found: one word, whose bytes are the fields of `voxels.faces`."""

import numpy as np
from numpy.typing import NDArray

from chunkserve.compiler.jit import helper
from chunkserve.compiler.lanes import LANES, Lanes, halves, load, store
from chunkserve.voxels.faces import HEIGHT, KIND, MATERIAL, WIDTH, X, Y, Z


@helper
def position_of(x: int, y: int, z: int) -> int:
    """Returns a record with only x, y and z, which are those of a cell of the padded grid."""
    return x << 8 * X | y << 8 * Y | z << 8 * Z


def position_steps(vectors: NDArray[np.int64]) -> NDArray[np.int64]:
    """Returns what each step of x, y and z adds to a record, for tables."""
    return np.asarray(vectors @ (1 << 8 * np.array([X, Y, Z])))


@helper
def record(position: int, width: int, height: int, kind: int, material: int) -> int:
    return position | width << 8 * WIDTH | height << 8 * HEIGHT | kind << 8 * KIND | material << 8 * MATERIAL


@helper
def field_of(face: int, field: int) -> int:
    return face >> 8 * field & 255


@helper
def _store_fields(planes: NDArray[np.uint8], first: int, count: int, four_fields: Lanes) -> None:
    for pair in halves(four_fields):
        for field in halves(pair):
            store(planes, first, field)
            first += count


@helper
def write_planes(records: NDArray[np.int64], count: int, planes: NDArray[np.uint8]) -> None:
    """Writes a plane of `count` bytes for each of eight fields. Both arrays need LANES spare items."""
    # The last vector goes first, as it spills into the next plane.
    for first in range(count - 1 & -LANES, -1, -LANES):
        low, high = halves(load(records, first))
        _store_fields(planes, first, count, low)
        _store_fields(planes, first + 4 * count, count, high)
