"""A cell: a cube of two triangular prisms, packed into a little-endian 32-bit word.

    byte   0      1          2        3
           type   rotation   side_a   side_b

Prism A is where n·(p − centre) ≥ 0, with n = NORMALS[rotation]. Material 0 is air.
"""

from typing import NamedTuple

import numpy as np

from chunkserve.jit import helper

ROTATIONS = 24
AIR = 0
GENERATED_TYPE = 1

_QUARTER_X = np.array([[1, 0, 0], [0, 0, -1], [0, 1, 0]])
_QUARTER_Y = np.array([[0, 0, 1], [0, 1, 0], [-1, 0, 0]])
_QUARTER_Z = np.array([[0, -1, 0], [1, 0, 0], [0, 0, 1]])
_TOPS = [(_QUARTER_X, 0), (_QUARTER_X, 1), (_QUARTER_X, 2), (_QUARTER_X, 3), (_QUARTER_Z, 1), (_QUARTER_Z, 3)]

MATRICES = np.array(
    [
        np.linalg.matrix_power(tilt, quarters) @ np.linalg.matrix_power(_QUARTER_Y, turn)
        for tilt, quarters in _TOPS
        for turn in range(4)
    ],
    dtype=np.int64,
)
NORMALS = MATRICES @ np.array([1, 0, 1])


class Cell(NamedTuple):
    type: int
    rotation: int
    side_a: int
    side_b: int

    @classmethod
    def cube(cls, material: int) -> "Cell":
        return cls(GENERATED_TYPE, 0, material, material)

    @classmethod
    def unpack(cls, packed: int) -> "Cell":
        return cls(*int(packed).to_bytes(4, "little"))

    def pack(self) -> int:
        return int.from_bytes(bytes(self), "little")


@helper
def pack_cell(rotation: int, side_a: int, side_b: int) -> int:
    """A cell of the generators' type."""
    return GENERATED_TYPE | rotation << 8 | side_a << 16 | side_b << 24


@helper
def rotation_of(cell: int) -> int:
    return cell >> 8 & 255


@helper
def side_a_of(cell: int) -> int:
    return cell >> 16 & 255


@helper
def side_b_of(cell: int) -> int:
    return cell >> 24 & 255
