"""A region's faces, parted by the glTF material that draws them."""

from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import NDArray

from chunkserve.jit import helper, kernel
from chunkserve.meshing.bits import at, word
from chunkserve.voxels.arrays import IntegerRows
from chunkserve.voxels.faces import KIND, MATERIAL, SHAPES, SLOPE, WHOLE, Faces

# [palette id, direction that the face is shaded by]: the number of a glTF material.
MaterialNumbers = Annotated[NDArray[np.uint16], 2]


class Primitive(NamedTuple):
    material: int
    start: int  # its rectangles come first, and then its triangles
    rectangles: int
    triangles: int

    @property
    def span(self) -> range:
        return range(self.start, self.start + self.rectangles + self.triangles)

    @property
    def index_count(self) -> int:
        return 6 * self.rectangles + 3 * self.triangles


def part_faces(faces: Faces, numbers: MaterialNumbers) -> tuple[Faces, list[Primitive]]:
    """The faces in a new order, and a primitive for each material that has any."""
    ordered, rows = _part_faces(faces, numbers)
    return ordered, list(map(Primitive._make, rows.tolist()))


@helper
def _bucket(faces: Faces, face: int, numbers: MaterialNumbers) -> np.uint64:
    kind = faces[KIND, face]
    direction = at(faces[SLOPE, face] if faces[SLOPE, face] else kind // SHAPES)
    return at(2 * numbers[faces[MATERIAL, face], direction] + (kind % SHAPES != WHOLE))


@kernel
def _part_faces(faces: Faces, numbers: MaterialNumbers) -> tuple[Faces, IntegerRows]:
    planes, count = faces.shape
    materials = 1
    for number in numbers.reshape(numbers.size):
        materials = max(materials, word(number) + 1)
    places = np.zeros(2 * materials, np.int64)
    for face in range(count):
        places[_bucket(faces, face, numbers)] += 1
    rows = np.empty((materials, 4), np.int64)
    used = start = 0
    for material in range(materials):
        rectangles, triangles = places[2 * material], places[2 * material + 1]
        rows[used, 0], rows[used, 1], rows[used, 2], rows[used, 3] = material, start, rectangles, triangles
        places[2 * material], places[2 * material + 1] = start, start + rectangles
        used += rectangles + triangles > 0
        start += rectangles + triangles
    targets = np.empty(count, np.uint32)
    for face in range(count):
        bucket = _bucket(faces, face, numbers)
        targets[face] = places[bucket]
        places[bucket] += 1
    ordered = np.empty((planes, count), np.uint8)
    for plane in range(planes):
        for face in range(count):
            ordered[plane, targets[face]] = faces[plane, face]
    return ordered, rows[:used]
