"""What turns one mesh's faces into another's. docs/stream.md has the layout."""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from chunkserve.compiler.bits import at, word
from chunkserve.compiler.jit import helper, kernel
from chunkserve.voxels.arrays import Integers
from chunkserve.voxels.faces import Faces

Bytes = Annotated[NDArray[np.uint8], 1]

# For numbers below 2²⁸, which is more than a region can have faces.
_MAX_VARINT_BYTES = 4
_NOWHERE = -1
_SCATTER = 0x1E3779B97F4A7C15


@helper
def _hash(faces: Faces, face: int) -> int:
    mixed = 0
    for plane in range(len(faces)):
        mixed = (mixed + word(faces[plane, at(face)])) * _SCATTER
    return mixed >> 32


@helper
def _are_same(old: Faces, old_face: int, new: Faces, new_face: int) -> bool:
    difference = 0
    for plane in range(len(new)):
        difference |= word(old[plane, at(old_face)] ^ new[plane, at(new_face)])
    return difference == 0


@helper
def _pair(old: Faces, new: Faces, slots: Integers, to_new: Integers, to_old: Integers) -> None:
    """Finds where each face is in the other mesh. `slots` is an empty hash table."""
    mask = len(slots) - 1
    for face in range(old.shape[1]):
        slot = _hash(old, face) & mask
        while slots[slot] != _NOWHERE:
            slot = slot + 1 & mask
        slots[slot] = face
    for face in range(new.shape[1]):
        slot = _hash(new, face) & mask
        while slots[slot] != _NOWHERE:
            found = slots[slot]
            if to_new[found] == _NOWHERE and _are_same(old, found, new, face):
                to_new[found], to_old[face] = face, found
                break
            slot = slot + 1 & mask


@helper
def _write_varint(value: int, out: Bytes, cursor: int) -> int:
    while value >= 128:
        out[cursor] = value & 127 | 128
        value, cursor = value >> 7, cursor + 1
    out[cursor] = value
    return cursor + 1


@kernel
def encode_patch(old: Faces, new: Faces) -> Bytes:
    """Encodes the patch from the old faces to the new. Both must have the same planes."""
    old_count, new_count, slot_count = old.shape[1], new.shape[1], 1
    while slot_count <= 2 * old_count:
        slot_count *= 2
    # One past the last face is nowhere too.
    to_new, to_old = np.full(old_count + 1, _NOWHERE), np.full(new_count + 1, _NOWHERE)
    _pair(old, new, np.full(slot_count, _NOWHERE), to_new, to_old)

    # Between two splices a face is kept.
    splices = np.empty((min(old_count, new_count) + 1, 3), np.int64)
    added = np.empty(new_count, np.int64)
    old_face = new_face = splice_count = added_count = 0
    while True:
        kept = dropped = 0
        while to_new[old_face] == new_face:
            old_face, new_face, kept = old_face + 1, new_face + 1, kept + 1
        if old_face == old_count and new_face == new_count:
            break
        added_before = added_count
        while to_new[old_face] != new_face and (old_face < old_count or new_face < new_count):
            # How far ahead each one's twin is. If both have one, the face that moved farther gives way.
            old_ahead, new_ahead = to_new[old_face] - new_face, to_old[new_face] - old_face
            if old_face < old_count and (old_ahead < 0 or old_ahead >= new_ahead >= 0):
                old_face, dropped = old_face + 1, dropped + 1
            else:
                added[added_count] = new_face
                new_face, added_count = new_face + 1, added_count + 1
        splices[splice_count, 0], splices[splice_count, 1] = kept, dropped
        splices[splice_count, 2] = added_count - added_before
        splice_count += 1

    out = np.empty(_MAX_VARINT_BYTES * (1 + 3 * splice_count) + len(new) * added_count, np.uint8)
    cursor = _write_varint(splice_count, out, 0)
    for splice in range(splice_count):
        for column in range(3):
            cursor = _write_varint(splices[splice, column], out, cursor)
    for plane in range(len(new)):
        for index in range(added_count):
            out[cursor] = new[plane, added[index]]
            cursor += 1
    return out[:cursor]
