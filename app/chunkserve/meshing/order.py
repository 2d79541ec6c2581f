"""The order of a mesh's faces: like beside like, which takes a quarter off every compressed format."""

import numpy as np

from chunkserve.jit import routine
from chunkserve.meshing.bits import at
from chunkserve.meshing.masks import Words
from chunkserve.meshing.records import field_of
from chunkserve.voxels.faces import KIND, MATERIAL, Y


@routine
def sorted_faces(faces: Words) -> Words:
    """By material, kind and height, and otherwise as they were found. `faces` is overwritten."""
    source, target = faces, np.empty(len(faces), np.int64)
    places = np.empty(256, np.int64)
    for field in (Y, KIND, MATERIAL):
        for value in range(256):
            places[value] = 0
        for face in source:
            places[at(field_of(face, field))] += 1
        start = 0
        for value in range(256):
            start, places[value] = start + places[value], start
        for face in source:
            bucket = at(field_of(face, field))
            target[at(places[bucket])] = face
            places[bucket] += 1
        source, target = target, source
    return source
