"""The keys of `triangles` as vertices, each a row of 32-bit words.

    POSITION     x, y, z as bytes, in parts of a sample
    NORMAL       x, y, z as signed bytes, 127 long
    PAINT        two words from the caller's table
    UV           two floats, if there are UVs
    MATERIAL_ID  two floats, likewise
    the last     sky and lamp as bytes, 255 for full light, if the faces have them

As floats, the position is in cells and the normal has unit length. They then take three words each.
"""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from chunkserve.compiler.bits import at, word
from chunkserve.compiler.jit import helper, kernel
from chunkserve.formats.triangles import (
    EDGES,
    LIGHT_SHIFT,
    MATERIAL_SHIFT,
    NORMAL_SHIFT,
    OCCLUSION_SHIFT,
    TEXTURE_AXES,
    UV_BITS,
    UV_FROM_FACE,
    UV_MASK,
    UV_SHIFT,
    Keys,
    widen_bounds,
    write_indices,
    write_keys,
)
from chunkserve.voxels.arrays import Integers
from chunkserve.voxels.faces import FULL_LIGHT, LIGHT_BITS, SHADING_NORMALS, SKY, Faces

POSITION, NORMAL, PAINT, UV, MATERIAL_ID = 0, 1, 2, 4, 6
PLAIN_WORDS, TEXTURED_WORDS = 4, 8
# The words after the normal come this much later in a row of floats.
FLOAT_POSITION, FLOAT_NORMAL, FLOAT_SHIFT = 0, 3, 4
Vertices = Annotated[NDArray[np.uint32], 2]
Indices = Annotated[NDArray[np.uint32], 1]

# Linear colour is multiplied by this, by ambient occlusion in quarter steps.
BRIGHTNESS = 1 - 0.05 * np.arange(13)
# Indexed [material, levels short of full light, quarter steps of ambient occlusion, word].
Paints = Annotated[NDArray[np.uint32], 4]
BYTE_PER_LEVEL = 255 // FULL_LIGHT
# In place of the parts that a sample has.
AS_FLOATS = 0


_NORMALS = np.rint(127 * SHADING_NORMALS / np.linalg.norm(SHADING_NORMALS, axis=1)[:, None]) + 0
_BYTE_NORMALS = _NORMALS.astype(np.int64) % 256 @ 256 ** np.arange(3)
_FLOAT_NORMALS = (_NORMALS / np.linalg.norm(_NORMALS, axis=1)[:, None]).astype(np.float32).view(np.uint32)

# [direction, texture axis]: the way that it runs in the world, and the first axis along which it does.
_UV_VECTORS = np.einsum("daf,dfc->dac", TEXTURE_AXES[:, 0], EDGES)
_UV_AXES = np.argmax(_UV_VECTORS != 0, axis=2)
_UV_SIGNS = np.take_along_axis(_UV_VECTORS, _UV_AXES[..., None], 2)[..., 0]


@helper
def _bits_of(number: int, factor: np.float32) -> np.uint32:
    return np.float32(np.float32(number) * factor).view(np.uint32)


@helper
def row_words(faces: Faces, uv: int, parts: int) -> int:
    return (TEXTURED_WORDS if uv else PLAIN_WORDS) + (len(faces) > SKY) + FLOAT_SHIFT * (parts == AS_FLOATS)


@helper
def _paint(key: int, paints: Paints, dimming: int, row: NDArray[np.uint32]) -> None:
    paint = paints[at(key >> MATERIAL_SHIFT & 255), at(dimming), at(key >> OCCLUSION_SHIFT & 15)]
    row[PAINT], row[PAINT + 1] = paint[0], paint[1]


@helper
def _write_light(keys: Keys, paints: Paints, shift: int, rows: Vertices) -> None:
    for index in range(len(rows)):
        key, row = keys[index], rows[index]
        sky, lamp = key >> LIGHT_SHIFT & FULL_LIGHT, key >> LIGHT_SHIFT + LIGHT_BITS & FULL_LIGHT
        row[at(len(row) - 1)] = (sky | lamp << 8) * BYTE_PER_LEVEL
        _paint(key, paints, FULL_LIGHT - max(sky, lamp), row[shift:])


@helper
def _write_uvs(keys: Keys, uv: int, half: np.float32, shift: int, rows: Vertices) -> None:
    for index in range(len(rows)):
        key, row = keys[index], rows[index, shift:]
        for axis in range(2):
            if uv == UV_FROM_FACE:
                samples = key >> UV_SHIFT + UV_BITS * axis & UV_MASK
                halves = 1 if samples == UV_MASK else 2 * samples
            else:
                direction = at(key >> UV_SHIFT)
                halves = _UV_SIGNS[direction, axis] * (key >> 8 * _UV_AXES[direction, axis] & 255)
            row[UV + axis] = _bits_of(halves, half)
        row[MATERIAL_ID], row[MATERIAL_ID + 1] = _bits_of(key >> MATERIAL_SHIFT & 255, np.float32(1)), 0


@helper
def write_rows(keys: Keys, paints: Paints, uv: int, step: int, parts: int, rows: Vertices) -> None:
    """Writes a vertex for each key.

    `parts` of a sample are 1, or 2 if a face has a vertex at its centre, or AS_FLOATS.
    """
    half, shift = np.float32(step / 2), FLOAT_SHIFT * (parts == AS_FLOATS)
    for index in range(len(rows)):
        key, row, normal = keys[index], rows[index], at(keys[index] >> NORMAL_SHIFT & 255)
        if parts == AS_FLOATS:
            for axis in range(3):
                row[FLOAT_POSITION + axis] = _bits_of(key >> 8 * axis & 255, half)
                row[FLOAT_NORMAL + axis] = _FLOAT_NORMALS[normal, axis]
            _paint(key, paints, word(0), row[FLOAT_SHIFT:])
        else:
            row[POSITION], row[NORMAL] = (key & 0xFFFFFF) >> 2 - parts, _BYTE_NORMALS[normal]
            _paint(key, paints, word(0), row)
    if rows.shape[1] % 2:  # only light takes an odd word
        _write_light(keys, paints, shift, rows)
    if uv:
        _write_uvs(keys, uv, half, shift, rows)


@kernel
def make_vertices(
    faces: Faces, start: int, stop: int, paints: Paints, uv: int, step: int, parts: int
) -> tuple[Vertices, Integers]:
    """A vertex for each corner of the faces, with the least x, y and z and the greatest, in halves.

    There must be at least one face.
    """
    keys, bounds = np.empty(4 * (stop - start) + 1, np.int64), np.empty(6, np.int64)
    count = write_keys(faces, start, stop, uv, keys)
    rows = np.empty((count, row_words(faces, uv, parts)), np.uint32)
    write_rows(keys, paints, uv, step, parts, rows)
    for side in range(6):
        bounds[side] = 255 * (side < 3)
    widen_bounds(keys, count, bounds)
    return rows, bounds


@kernel
def make_indices(faces: Faces, start: int, stop: int, first_number: int) -> Indices:
    """The indices of the vertices that `make_vertices` gives for these faces."""
    numbers, indices = np.empty(4 * (stop - start), np.int64), np.empty(6 * (stop - start), np.uint32)
    for vertex in range(len(numbers)):
        numbers[vertex] = first_number + vertex
    return indices[: write_indices(faces, start, stop, numbers, indices)]
