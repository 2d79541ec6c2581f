"""Faces while they are being found: one word each, whose bytes are the fields of `voxels.faces`."""

import numpy as np
from numpy.typing import NDArray

from chunkserve.jit import helper
from chunkserve.voxels.faces import HEIGHT, KIND, MATERIAL, WIDTH, X, Y, Z


@helper
def place(x: int, y: int, z: int) -> int:
    """Of a cell of the padded grid."""
    return x << 8 * X | y << 8 * Y | z << 8 * Z


def places_of(vectors: NDArray[np.int64]) -> NDArray[np.int64]:
    """What each step of x, y and z adds to a record, for tables."""
    return np.asarray(vectors @ (1 << 8 * np.array([X, Y, Z])))


@helper
def record(position: int, width: int, height: int, kind: int, material: int) -> int:
    return position | width << 8 * WIDTH | height << 8 * HEIGHT | kind << 8 * KIND | material << 8 * MATERIAL


@helper
def field_of(face: int, field: int) -> int:
    return face >> 8 * field & 255
