"""The order of a mesh's faces: like beside like, which takes a quarter off every compressed format."""

import numpy as np

from chunkserve.jit import routine
from chunkserve.meshing.bits import at
from chunkserve.meshing.lanes import bytes_of
from chunkserve.meshing.lines import Words
from chunkserve.voxels.faces import FACE_BYTES

# Neighbours are mostly alike, and each would wait for the other's count. So parts are sorted side by side.
PARTS = 4


@routine
def sort_faces(faces: Words, count: int, field: int, target: Words) -> None:
    """The first `count` by one field, and otherwise as they are. Both arrays need PARTS words to spare."""
    each = (count + PARTS - 1) // PARTS
    for index in range(count, PARTS * each):
        faces[at(index)] = -1
    fields, places = bytes_of(faces)[field:], np.empty((PARTS, 256), np.int64)
    for part in range(PARTS):
        for value in range(256):
            places[part, value] = 0
    for index in range(each):
        for part in range(PARTS):
            places[part, fields[at(FACE_BYTES * (part * each + index))]] += 1
    start = 0
    for value in range(256):
        for part in range(PARTS):
            start, places[part, value] = start + places[part, value], start
    for index in range(each):
        for part in range(PARTS):
            face = part * each + index
            value = fields[at(FACE_BYTES * face)]
            free = places[part, value]
            places[part, value], target[at(free)] = free + 1, faces[at(face)]
