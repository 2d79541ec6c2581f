"""What is done to the vertices of `triangles`, whatever attributes they have."""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from chunkserve.formats.triangles import NORMAL, PAINT, POSITION, Indices, Vertices
from chunkserve.jit import kernel
from chunkserve.meshing.bits import word

# As floats, the position and the normal take three words each. The other words follow, this much later.
FLOAT_POSITION, FLOAT_NORMAL, FLOAT_SHIFT = 0, 3, 4
FloatVertices = Annotated[NDArray[np.float32], 2]

_SLOT_BITS = 13
_SCATTER = np.uint64(0x9E3779B97F4A7C15)


@kernel
def as_floats(vertices: Vertices, cells_per_part: float) -> FloatVertices:
    """With positions in cells, and normals of unit length."""
    count, words = vertices.shape
    floats = np.empty((count, words + FLOAT_SHIFT), np.float32)
    copied = floats.view(np.uint32)
    last_normal = -1
    x = y = z = np.float32(0)
    for row in range(count):
        position, normal = word(vertices[row, POSITION]), word(vertices[row, NORMAL])
        for axis in range(3):
            floats[row, FLOAT_POSITION + axis] = np.float32(position >> 8 * axis & 255) * np.float32(
                cells_per_part
            )
        if normal != last_normal:
            a, b, c = np.int8(normal), np.int8(normal >> 8), np.int8(normal >> 16)
            length = np.sqrt(a * a + b * b + c * c)
            x, y, z, last_normal = (
                np.float32(a / length),
                np.float32(b / length),
                np.float32(c / length),
                normal,
            )
        floats[row, FLOAT_NORMAL], floats[row, FLOAT_NORMAL + 1], floats[row, FLOAT_NORMAL + 2] = x, y, z
    for column in range(PAINT, words):
        for row in range(count):
            copied[row, column + FLOAT_SHIFT] = vertices[row, column]
    return floats


@kernel
def weld(vertices: Vertices, first_number: int) -> tuple[Vertices, Indices]:
    """The distinct vertices, and the number that each given one has among them.

    A slot of the table remembers one vertex. So a few equal ones stay apart, which costs only their bytes.
    """
    count, words = vertices.shape
    distinct, numbers = np.empty((count, words), np.uint32), np.empty(count, np.uint32)
    slots = np.zeros(1 << _SLOT_BITS, np.uint32)
    kept = np.uint64(0)
    for row in range(count):
        key = (np.uint64(vertices[row, NORMAL]) << np.uint64(32)) + vertices[row, POSITION]
        slot = key * _SCATTER >> np.uint64(64 - _SLOT_BITS)
        earlier, difference = np.uint64(slots[slot]), np.uint64(row == 0)
        for column in range(words):
            distinct[kept, column] = vertices[row, column]
            difference |= np.uint64(distinct[earlier, column] ^ vertices[row, column])
        is_new = np.uint64(difference != 0)
        number = kept if is_new else earlier
        slots[slot], numbers[row] = number, number + np.uint64(first_number)
        kept += is_new
    return distinct[:kept], numbers


@kernel
def bounds_of(vertices: Vertices) -> tuple[int, int, int, int, int, int]:
    """The least x, y and z, and the greatest, in parts of a sample."""
    low_x = low_y = low_z = 255
    high_x = high_y = high_z = 0
    for row in range(len(vertices)):
        position = word(vertices[row, POSITION])
        x, y, z = position & 255, position >> 8 & 255, position >> 16
        low_x, low_y, low_z = min(low_x, x), min(low_y, y), min(low_z, z)
        high_x, high_y, high_z = max(high_x, x), max(high_y, y), max(high_z, z)
    return low_x, low_y, low_z, high_x, high_y, high_z
