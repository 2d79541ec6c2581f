"""A cell: a cube of two triangular prisms, packed into a little-endian 32-bit word.

    byte   0      1          2        3
           type   rotation   side_a   side_b

Prism A is where n·(p − centre) ≥ 0, with n = NORMALS[rotation]. Material 0 is air.

A cell whose rotation is SHAPED + r holds a shape instead. Its type is the shape's id, side A is the shape's
material, and side B fills the rest. The two sides always differ, so a shaped cell is never a cube.

Code outside `voxels` never shifts or slices a cell: it calls the helpers here, which kernels inline.
"""

# NumPy's stubs lose the type of a shifted array.
# mypy: warn-return-any=False

from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray
from typing_extensions import TypedDict

from chunkserve.compiler.jit import shared_helper

# One packed cell, or an array of them.
Packed = TypeVar("Packed", int, np.uint32, NDArray[Any])

CELL_BYTES = 4
# Air included.
MATERIAL_COUNT = 256
MAX_MATERIAL = MATERIAL_COUNT - 1
ROTATIONS = 24
SHAPED = 128
# In a table of the ids that are in use, shape n follows the materials, at this plus n.
FIRST_SHAPE_USE = MATERIAL_COUNT
USE_COUNT = 2 * MATERIAL_COUNT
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
# A row for every value of the byte, so that no stored rotation can make a kernel read past a table.
ALL_NORMALS = NORMALS[np.arange(256) % SHAPED % ROTATIONS]


class CellDict(TypedDict):
    """A cell as answers give it."""

    type: int
    rotation: int
    side_a: int
    side_b: int


class Cell(NamedTuple):
    """One cell's four bytes, by name."""

    type: int
    rotation: int
    side_a: int
    side_b: int

    @classmethod
    def unpack(cls, packed: int) -> "Cell":
        return cls(*int(packed).to_bytes(CELL_BYTES, "little"))

    def pack(self) -> int:
        return int.from_bytes(bytes(self), "little")


def describe_cell(packed: int) -> CellDict:
    """A packed cell's four bytes by name, for an answer."""
    return {
        "type": packed & 255,
        "rotation": packed >> 8 & 255,
        "side_a": packed >> 16 & 255,
        "side_b": packed >> 24,
    }


@shared_helper
def pack_cell(rotation: int, side_a: int, side_b: int) -> int:
    """Packs a cell that has the generators' type."""
    return GENERATED_TYPE | rotation << 8 | side_a << 16 | side_b << 24


@shared_helper
def cube_of(material: int) -> int:
    """The packed cell that one material fills."""
    return pack_cell(0, material, material)


@shared_helper
def shaped_cell(shape: int, turn: int, material: int, fill: int) -> int:
    """Packs a shaped cell. `turn` is its rotation, from 0 to 23."""
    return shape | SHAPED + turn << 8 | material << 16 | fill << 24


@shared_helper
def is_shaped(cell: Packed) -> Any:
    return cell & SHAPED << 8 != 0


@shared_helper
def shape_of(cell: Packed) -> Packed:
    """The id of a shaped cell's shape."""
    return cell & 255


@shared_helper
def turn_of(cell: Packed) -> Packed:
    """The number of any cell's matrix, from 0 to 23."""
    return (cell >> 8 & SHAPED - 1) % ROTATIONS


@shared_helper
def byte_of(cell: Packed, number: int) -> Packed:
    """One of a cell's four bytes, by its number."""
    return cell >> 8 * number & 255


@shared_helper
def type_of(cell: Packed) -> Packed:
    return cell & 255


@shared_helper
def rotation_of(cell: Packed) -> Packed:
    return cell >> 8 & 255


@shared_helper
def side_a_of(cell: Packed) -> Packed:
    return cell >> 16 & 255


@shared_helper
def side_b_of(cell: Packed) -> Packed:
    return cell >> 24 & 255


@shared_helper
def sides_of(cell: Packed) -> Packed:
    """Both materials as one number. It indexes a flattened table [side B, side A]."""
    return cell >> 16


@shared_helper
def split_sides(sides: int) -> tuple[int, int]:
    """Side A and side B, from what `sides_of` gave."""
    return sides & 255, sides >> 8 & 255


@shared_helper
def form_of(cell: Packed) -> Packed:
    """The cell's type and rotation, as one number of 16 bits."""
    return cell & 0xFFFF


@shared_helper
def with_type(cell: Packed, tag: int) -> Packed:
    return cell & 0xFFFFFF00 | tag


@shared_helper
def with_rotation(cell: Packed, rotation: int) -> Packed:
    return cell & 0xFFFF00FF | rotation << 8


@shared_helper
def with_sides(cell: Packed, side_a: Packed, side_b: Packed) -> Packed:
    return form_of(cell) | side_a << 16 | side_b << 24


@shared_helper
def is_air(cell: Packed) -> Any:
    """Whether both sides are air."""
    return sides_of(cell) == 0


@shared_helper
def is_cube(cell: Packed) -> Any:
    """Whether one material, which may be air, fills the whole cell."""
    return (cell >> 16 ^ cell >> 24) & 255 == 0


@shared_helper
def is_same_cube(cell: int, other: int) -> Any:
    """Whether both are the same cube with the same tag, however they are turned."""
    return (with_rotation(cell ^ other, 0) == 0) & is_cube(other)


@shared_helper
def drawn_part(cell: int) -> int:
    """The cell as merged meshes see it: with the generators' tag, and with rotation 0 if it is a cube."""
    unshaped = cell & (0xFFFF0000 if is_cube(cell) else 0xFFFFFF00) | GENERATED_TYPE
    return cell if is_shaped(cell) else unshaped


AIR_CUBE = cube_of(AIR)
# The cube of each material id.
CUBES = np.array([cube_of(material) for material in range(MATERIAL_COUNT)], np.uint32)
