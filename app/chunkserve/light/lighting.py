"""Gives faces their light, and cuts those over which it changes into rectangles over which it does not.

A key is the light of four corners, as the fields SKY and LAMP hold it.
"""

import numpy as np
from numpy.typing import NDArray

from chunkserve.compiler.bits import at, trailing_zeros, word
from chunkserve.compiler.jit import helper, kernel
from chunkserve.compiler.lanes import LANES
from chunkserve.light.corners import LitGrid, cell_level, corner_level
from chunkserve.light.darkness import Slabs
from chunkserve.light.flood import flood
from chunkserve.light.walls import Walls
from chunkserve.meshing.records import field_of, position_of, position_steps, write_planes
from chunkserve.voxels.boxes import CellBox
from chunkserve.voxels.faces import (
    CORNERS,
    EDGE_U,
    EDGE_V,
    FACE_BYTES,
    FACING,
    FIRST_POSE,
    HEIGHT,
    INSIDE,
    KIND,
    LAMP,
    LIGHT_BITS,
    LIT_FACE_BYTES,
    OFFSET,
    OUTLINES,
    PARTS,
    SIDES,
    SKY,
    SLOPE,
    WHOLE,
    WIDTH,
    WIDTH_MASK,
    Faces,
    X,
    Y,
    Z,
)

_Words = NDArray[np.int64]

_SIDE = WIDTH_MASK + 2  # corners along the longest face
_EVERY_CORNER = 0x1111
_TAKEN = -1

# A diagonal faces the other prism of its own cell.
_FACED = FACING * (np.arange(len(FACING)) < SIDES)[:, None]
# For each direction: from a face's cell to the one that it faces, and to the first of the eight at its first
# corner; its edges; and from that corner to the least of its box, and what its height adds to the box.
_TO_FACED, _TO_EIGHT, _U, _V, _TO_LOW, _V_SIZE = range(6)
_STEPS = position_steps(
    np.stack([_FACED, OFFSET - 1, EDGE_U, EDGE_V, np.minimum(EDGE_V, 0), abs(EDGE_V)], axis=1)
)
# [whether at the end of the height, and of the width, direction]: which of a corner's eight is faced.
_FACED_OF_EIGHT = np.array(
    [[(_FACED - OFFSET + 1 - u * EDGE_U - v * EDGE_V) @ (4, 1, 2) for u in range(2)] for v in range(2)]
)


@helper
def _find_corners(cells: _Words, nz: int, corners: _Words) -> None:
    """Marks the corners beside any of `cells`."""
    for column in range(len(cells) - nz - 1):
        four = cells[column] | cells[at(column + 1)] | cells[at(column + nz)] | cells[at(column + nz + 1)]
        corners[column] = four | four >> 1


@helper
def _column_of(grid: LitGrid, position: int) -> int:
    return field_of(position, X) * grid.nz + field_of(position, Z)


@helper
def _has_marked(grid: LitGrid, marked: _Words, low: int, size: int) -> bool:
    """Returns whether a box has a marked corner. Most boxes have only the four columns at their edges."""
    first, nx, nz = _column_of(grid, low), field_of(size, X), field_of(size, Z)
    found = 0
    for row in (first, first + nx * grid.nz):
        found |= marked[at(row)] | marked[at(row + nz)]
    if nx | nz > 1:
        for x in range(nx + 1):
            for z in range(nz + 1):
                found |= marked[at(first + x * grid.nz + z)]
    return bool(found >> field_of(low, Y) & (2 << field_of(size, Y)) - 1)


@helper
def _index_of(grid: LitGrid, position: int) -> int:
    return _column_of(grid, position) * grid.ny + field_of(position, Y)


@helper
def _key_among_walls(grid: LitGrid, first: int, direction: int) -> int:
    """Returns one cell's key. Cells on the two sides of a wall differ at the corners that they share."""
    key, steps = 0, _STEPS[at(direction)]
    for corner in range(4):
        u, v = CORNERS[corner, 0], CORNERS[corner, 1]
        eight, which = first + u * steps[_U] + v * steps[_V], _FACED_OF_EIGHT[at(v), at(u), at(direction)]
        key |= corner_level(grid, _column_of(grid, eight), field_of(eight, Y), which) << LIGHT_BITS * corner
    return key


@helper
def _find_keys(
    grid: LitGrid, cell: int, direction: int, width: int, height: int, smooth: bool, keys: _Words
) -> bool:
    """Fills `keys` [v, u], and says whether the first holds for the whole face."""
    steps = _STEPS[at(direction)]
    faced, first = cell + steps[_TO_FACED], cell + steps[_TO_EIGHT]
    low, size = first + steps[_TO_LOW], width * steps[_U] + height * steps[_V_SIZE]
    if not _has_marked(grid, grid.graded, low, size):
        keys[0, 0] = cell_level(grid.levels, _index_of(grid, faced)) * _EVERY_CORNER
        return True
    if smooth and _has_marked(grid, grid.walled, low, size):
        for v in range(height):
            for u in range(width):
                keys[v, u] = _key_among_walls(grid, first + u * steps[_U] + v * steps[_V], direction)
        return width * height == 1
    any_bits, all_bits = 0, -1
    for v in range(height + smooth):
        for u in range(width + smooth):
            if smooth:
                eight = first + u * steps[_U] + v * steps[_V]
                which = word(_FACED_OF_EIGHT[at(v == height), at(u == width), at(direction)])
                column, y = _column_of(grid, eight), field_of(eight, Y)
                level = corner_level(grid, column, y, which)
            else:
                level = cell_level(grid.levels, _index_of(grid, faced + u * steps[_U] + v * steps[_V]))
            keys[v, u], any_bits, all_bits = level, any_bits | level, all_bits & level
    if any_bits == all_bits:
        keys[0, 0] *= _EVERY_CORNER
        return True
    for v in range(height):
        for u in range(width):
            key = 0
            for corner in range(4):
                level = keys[at(v + CORNERS[corner, 1] * smooth), at(u + CORNERS[corner, 0] * smooth)]
                key |= level << LIGHT_BITS * corner
            keys[v, u] = key
    return width * height == 1


@helper
def _repeats(keys: _Words, v: int, u: int, width: int, key: int) -> bool:
    along = u
    while along < u + width and keys[at(v), at(along)] == key:
        along += 1
    return along == u + width


@helper
def _cut(keys: _Words, face: int, slope: int, pieces: _Words, count: int) -> int:
    """Cuts a face into pieces, and returns their new count.

    A piece grows only along an edge on which its light is level, as stretching any other would smear it.

    Corners 0 to 3 are hexadecimal digits from the right: 0x7799 is level along u, and 0x9779 along v.
    """
    width, height = field_of(face, WIDTH) & WIDTH_MASK, field_of(face, HEIGHT)
    steps = _STEPS[at(field_of(face, KIND) // OUTLINES)]
    for v in range(height):
        for u in range(width):
            key, wide, high = keys[v, u], 1, 1
            if key == _TAKEN:
                continue
            if (key ^ key >> 4) & 0x0F0F0F0F == 0:
                while u + wide < width and keys[v, at(u + wide)] == key:
                    wide += 1
            if (key ^ key >> 12) & 0x000F000F | (key ^ key >> 4) & 0x00F000F0 == 0:
                while v + high < height and _repeats(keys, v + high, u, wide, key):
                    high += 1
            for taken in range(1, wide * high):
                keys[at(v + taken // wide), at(u + taken % wide)] = _TAKEN
            resized = face + (wide - width << 8 * WIDTH) + (high - height << 8 * HEIGHT)
            pieces[0, at(count)] = resized + u * steps[_U] + v * steps[_V]
            pieces[1, at(count)] = slope | key << 8
            count += 1
    return count


@helper
def _light_all(
    faces: Faces, grid: LitGrid, smooth: bool, lift: int, keys: _Words, pieces: _Words
) -> tuple[int, int]:
    """Writes two records for each piece, the second from SLOPE on. Counts the pieces and the triangles."""
    count = missing = 0
    for index in range(faces.shape[1]):
        face = 0
        for field in range(FACE_BYTES):
            face |= word(faces[field, index]) << 8 * field
        width, height, kind = field_of(face, WIDTH) & WIDTH_MASK, field_of(face, HEIGHT), field_of(face, KIND)
        cell, slope = face + position_of(1, 1, 1) - position_of(0, lift, 0), word(faces[SLOPE, index])
        direction, is_inside = kind // OUTLINES, False
        if kind >= FIRST_POSE:
            direction, width, height = trailing_zeros(field_of(face, PARTS)), 1, 1
            is_inside, missing = direction >= INSIDE, missing + 2
        else:
            missing += kind % OUTLINES != WHOLE
        if is_inside:
            keys[0, 0] = cell_level(grid.levels, _index_of(grid, cell)) * _EVERY_CORNER
        if is_inside or _find_keys(grid, cell, direction, width, height, smooth, keys):
            pieces[0, at(count)], pieces[1, at(count)] = face, slope | keys[0, 0] << 8
            count += 1
        else:
            count = _cut(keys, face, slope, pieces, word(count))
    return count, 2 * count - missing


@kernel
def light_faces(
    faces: Faces, slabs: Slabs, walls: Walls, ny: int, kept: CellBox, least_sky: int, smooth: bool, lift: int
) -> tuple[Faces, int]:
    """Returns the faces with light, and the triangle count. `lift` is the one that they were meshed with.

    Pieces keep their face's ambient occlusion, which is level along any edge that can be cut. A shape's
    record must name one part. It is never cut, and its triangles are not counted.
    """
    levels, dark, graded, placed = flood(slabs, walls, ny, kept, least_sky)
    (nx, nz), area = dark.shape, 0
    for face in range(faces.shape[1]):
        cells = word(faces[WIDTH, face] & WIDTH_MASK) * faces[HEIGHT, face]
        area += 1 if faces[KIND, face] >= FIRST_POSE else cells
    sides, marks = placed.reshape(placed.size), np.zeros((3, nx * nz), np.int64)
    grid = LitGrid(nz, ny, levels.reshape(levels.size), dark.reshape(dark.size), sides, marks[0], marks[1])
    graded_cells = graded.reshape(graded.size)
    for column in range(len(sides) // 3):
        marks[2, column] = sides[3 * column] | sides[3 * column + 1] | sides[3 * column + 2]
        graded_cells[column] |= marks[2, column]
    _find_corners(graded_cells, nz, grid.graded)
    _find_corners(marks[2, : len(sides) // 3], nz, grid.walled)
    # Only the pages that get written take memory.
    pieces, keys = np.empty((2, area + LANES), np.int64), np.empty((_SIDE, _SIDE), np.int64)
    count, triangles = _light_all(faces, grid, smooth, lift, keys, pieces)
    planes = np.empty(2 * FACE_BYTES * count + LANES, np.uint8)
    for half in range(2):
        write_planes(pieces[half], count, planes[half * FACE_BYTES * count :])
    return planes[: LIT_FACE_BYTES * count].reshape(LIT_FACE_BYTES, count), triangles


def in_full_daylight(faces: Faces) -> Faces:
    """Returns the faces with full sky and no lamp. It joins bytes, as NumPy would release the GIL."""
    count = faces.shape[1]
    light = b"\xff" * ((LAMP - SKY) * count) + bytes((LIT_FACE_BYTES - LAMP) * count)
    return np.frombuffer(faces.tobytes() + light, np.uint8).reshape(LIT_FACE_BYTES, count)
