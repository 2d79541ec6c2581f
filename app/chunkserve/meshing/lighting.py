"""Gives faces their light, and cuts those over which it changes into rectangles over which it does not.

While a face is being cut, each of its cells has a key: a byte of `Light.levels` for each corner.
"""

import numpy as np
from numpy.typing import NDArray

from chunkserve.jit import helper, kernel
from chunkserve.meshing.bits import at, word
from chunkserve.meshing.flood import Light
from chunkserve.voxels.faces import (
    EDGE_U,
    EDGE_V,
    FACING,
    FULL_LIGHT,
    HEIGHT,
    KIND,
    LAMP,
    LIGHT_BITS,
    LIT_FACE_BYTES,
    OFFSET,
    SHAPES,
    SIDES,
    SKY,
    WHOLE,
    WIDTH,
    WIDTH_MASK,
    Faces,
    X,
    Y,
    Z,
)

_Vector = tuple[int, int, int]
_Words = NDArray[np.int64]

_SIDE = WIDTH_MASK + 2  # corners along the longest face
_EVERY_CORNER = 0x01010101
_TAKEN = -1
# A diagonal faces the other prism of its own cell.
_TO_FACED_CELL = FACING * (np.arange(len(FACING)) < SIDES)[:, None]
# The columns of a piece: the face that it was cut from, its place and size in that, and its key.
_FACE, _U, _V, _WIDTH, _HEIGHT, _KEY = range(6)


def _connected_cells() -> NDArray[np.uint8]:
    """[dark cells, start]: those that light reaches within the eight at a corner, as bits 4·x + 2·z + y."""
    start = 1 << np.arange(8)
    reached, passing = np.tile(start, (256, 1)), ~np.arange(256)[:, None] | start
    for _ in range(7):
        for shift, lower in ((1, 0x55), (2, 0x33), (4, 0x0F)):
            reached |= ((reached & lower) << shift | reached >> shift & lower) & passing
    return reached.astype(np.uint8)


_CONNECTED = _connected_cells()


@helper
def _moved(start: _Vector, direction: int, u: int, v: int) -> _Vector:
    return (
        start[0] + u * EDGE_U[at(direction), 0] + v * EDGE_V[at(direction), 0],
        start[1] + u * EDGE_U[at(direction), 1] + v * EDGE_V[at(direction), 1],
        start[2] + u * EDGE_U[at(direction), 2] + v * EDGE_V[at(direction), 2],
    )


@helper
def _plus(cell: _Vector, table: NDArray[np.int64], direction: int) -> _Vector:
    return cell[0] + table[direction, 0], cell[1] + table[direction, 1], cell[2] + table[direction, 2]


@helper
def _level(light: Light, cell: _Vector) -> int:
    return word(light.levels[at(cell[0]), at(cell[2]), at(cell[1])])


@helper
def _corner_level(light: Light, corner: _Vector, faced: _Vector) -> int:
    """The mean over the cells at a corner that are open to the faced one: none leaks through an edge."""
    x, y, z = corner[0] - 1, corner[1] - 1, corner[2] - 1
    dark = 0
    for column in range(4):
        dark |= (light.dark[at(x + (column >> 1)), at(z + (column & 1))] >> y & 3) << 2 * column
    cells = word(_CONNECTED[at(dark), at(4 * (faced[0] - x) + 2 * (faced[2] - z) + faced[1] - y)])
    sky = lamp = count = 0
    for cell in range(8):
        level = _level(light, (x + (cell >> 2), y + (cell & 1), z + (cell >> 1 & 1))) & -(cells >> cell & 1)
        sky, lamp, count = (
            sky + (level & FULL_LIGHT),
            lamp + (level >> LIGHT_BITS),
            count + (cells >> cell & 1),
        )
    halves = np.uint32(2 * count)
    return word(np.uint32(2 * sky + count) // halves | np.uint32(2 * lamp + count) // halves << LIGHT_BITS)


@helper
def _find_graded_corners(light: Light, corners: _Words) -> None:
    """Elsewhere the cells that are open to each other have one level: full sky or none."""
    for x in range(1, corners.shape[0]):
        for z in range(1, corners.shape[1]):
            here, behind = light.graded[at(x)], light.graded[at(x - 1)]
            cells = here[at(z)] | here[at(z - 1)] | behind[at(z)] | behind[at(z - 1)]
            corners[at(x), at(z)] = cells | cells << 1


@helper
def _touches(corners: _Words, first: _Vector, last: _Vector) -> bool:
    """Whether the box of these two corners has any of `corners`."""
    found = 0
    for x in range(min(first[0], last[0]), max(first[0], last[0]) + 1):
        for z in range(min(first[2], last[2]), max(first[2], last[2]) + 1):
            found |= corners[at(x), at(z)]
    return found >> min(first[1], last[1]) & (2 << abs(last[1] - first[1])) - 1 != 0


@helper
def _find_keys(
    light: Light,
    graded: _Words,
    cell: _Vector,
    direction: int,
    width: int,
    height: int,
    smooth: bool,
    keys: _Words,
) -> bool:
    """Fills `keys` [v, u], and says whether all the light is the same."""
    faced, first_corner = _plus(cell, _TO_FACED_CELL, direction), _plus(cell, OFFSET, direction)
    if not _touches(graded, first_corner, _moved(first_corner, direction, width, height)):
        keys[0, 0] = _level(light, faced) * _EVERY_CORNER
        return True
    lowest, highest = 255, 0
    for v in range(height + smooth):
        for u in range(width + smooth):
            ahead = _moved(faced, direction, min(u, width - 1), min(v, height - 1))
            corner = _moved(first_corner, direction, u, v)
            if smooth and graded[at(corner[0]), at(corner[2])] >> corner[1] & 1:
                level = _corner_level(light, corner, ahead)
            else:
                level = _level(light, ahead)
            keys[at(v), at(u)] = level * _EVERY_CORNER
            lowest, highest = min(lowest, level), max(highest, level)
    if smooth and lowest != highest:
        for v in range(height):
            for u in range(width):
                near = keys[at(v), at(u)] & 0xFF | keys[at(v), at(u + 1)] & 0xFF00
                keys[at(v), at(u)] = (
                    near | keys[at(v + 1), at(u + 1)] & 0xFF0000 | keys[at(v + 1), at(u)] & 0xFF000000
                )
    return lowest == highest


@helper
def _repeats(keys: _Words, v: int, u: int, width: int, key: int) -> bool:
    differences = 0
    for along in range(u, u + width):
        differences |= keys[at(v), at(along)] ^ key
    return differences == 0


@helper
def _cut(keys: _Words, face: int, width: int, height: int, pieces: NDArray[np.int64], count: int) -> int:
    """A piece grows only along an edge on which its light is level; stretching any other would smear it."""
    for v in range(height):
        for u in range(width):
            key, wide, high = keys[at(v), at(u)], 1, 1
            if key == _TAKEN:
                continue
            if (key ^ key >> 8) & 0xFF00FF == 0:
                while u + wide < width and keys[at(v), at(u + wide)] == key:
                    wide += 1
            if (key ^ key >> 24) & 0xFF | (key ^ key >> 8) & 0xFF00 == 0:
                while v + high < height and _repeats(keys, v + high, u, wide, key):
                    high += 1
            for row in range(v, v + high):
                for along in range(u, u + wide):
                    keys[at(row), at(along)] = _TAKEN
            _put(pieces, count, (face, u, v, wide, high, key))
            count += 1
    return count


@helper
def _put(pieces: NDArray[np.int64], count: int, piece: tuple[int, int, int, int, int, int]) -> None:
    for column in range(len(piece)):
        pieces[at(count), column] = piece[column]


@helper
def _write(faces: Faces, piece: NDArray[np.int64], lit: Faces, index: int) -> None:
    face = at(piece[_FACE])
    for field in range(SKY):
        lit[field, at(index)] = faces[field, face]
    moved = _moved((0, 0, 0), faces[KIND, face] // SHAPES, piece[_U], piece[_V])
    for axis in range(3):
        lit[X + axis, at(index)] += moved[axis]
    lit[WIDTH, at(index)] = faces[WIDTH, face] & ~WIDTH_MASK | piece[_WIDTH]
    lit[HEIGHT, at(index)] = piece[_HEIGHT]
    for pair in range(2):
        first, second = piece[_KEY] >> 16 * pair & 255, piece[_KEY] >> 16 * pair + 8 & 255
        lit[SKY + pair, at(index)] = first & FULL_LIGHT | (second & FULL_LIGHT) << LIGHT_BITS
        lit[LAMP + pair, at(index)] = first >> LIGHT_BITS | second & ~FULL_LIGHT


@kernel
def light_faces(faces: Faces, light: Light, smooth: bool, lift: int) -> tuple[Faces, int]:
    """The faces with light, and the triangle count. `light` is of the grid that was meshed with `lift`.

    Pieces keep their face's ambient occlusion, which is level along any edge that can be cut.
    """
    area = 0
    for face in range(faces.shape[1]):
        area += word(faces[WIDTH, face] & WIDTH_MASK) * faces[HEIGHT, face]
    # Only the pages that get written take memory.
    pieces, keys = np.empty((area, _KEY + 1), np.int64), np.empty((_SIDE, _SIDE), np.int64)
    graded, count = np.empty(light.graded.shape, np.int64), 0
    _find_graded_corners(light, graded)
    for face in range(faces.shape[1]):
        cell = word(faces[X, face]) + 1, word(faces[Y, face]) + 1 - lift, word(faces[Z, face]) + 1
        width, height = word(faces[WIDTH, face] & WIDTH_MASK), word(faces[HEIGHT, face])
        if _find_keys(light, graded, cell, word(faces[KIND, face] // SHAPES), width, height, smooth, keys):
            _put(pieces, count, (face, word(0), word(0), width, height, keys[0, 0]))
            count += 1
        else:
            count = _cut(keys, face, width, height, pieces, count)

    lit, triangles = np.empty((LIT_FACE_BYTES, count), np.uint8), count
    for index in range(count):
        _write(faces, pieces[index], lit, index)
        triangles += lit[KIND, index] % SHAPES == WHOLE
    return lit, triangles


def in_full_daylight(faces: Faces) -> Faces:
    lit = np.zeros((LIT_FACE_BYTES, faces.shape[1]), np.uint8)
    lit[:SKY], lit[SKY:LAMP] = faces, FULL_LIGHT | FULL_LIGHT << LIGHT_BITS
    return lit
