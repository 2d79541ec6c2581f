"""The order of a mesh's faces: like beside like, which takes a quarter off every compressed format."""

import numpy as np

from chunkserve.jit import routine
from chunkserve.meshing.bits import at
from chunkserve.meshing.masks import Words
from chunkserve.meshing.records import field_of
from chunkserve.voxels.faces import KIND, MATERIAL, Y

_FIELDS = Y, KIND, MATERIAL


@routine
def sorted_faces(faces: Words) -> Words:
    """By material, kind and height, and otherwise as they were found. `faces` is overwritten."""
    source, target = faces, np.empty(len(faces), np.int64)
    places = np.zeros((len(_FIELDS), 256), np.uint32)
    for face in faces:
        for turn in range(len(_FIELDS)):
            places[turn, at(field_of(face, _FIELDS[turn]))] += 1
    for turn in range(len(_FIELDS)):
        start = 0
        for value in range(256):
            start, places[turn, value] = start + places[turn, value], start
        for face in source:
            bucket = at(field_of(face, _FIELDS[turn]))
            free = places[turn, bucket]
            places[turn, bucket], target[free] = free + 1, face
        source, target = target, source
    return source
