"""A region's faces, parted by the glTF material that draws them."""

from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import NDArray

from chunkserve.jit import kernel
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


@kernel
def _part_faces(faces: Faces, numbers: MaterialNumbers) -> tuple[Faces, IntegerRows]:
    """Like faces lie side by side, so it moves whole runs of them."""
    planes, count = faces.shape
    # For each run: its first face, and twice its material's number, plus one for triangles.
    starts, buckets = np.empty(count + 1, np.int64), np.empty(count, np.int64)
    runs, materials, last_key = 0, 0, -1
    for face in range(count):
        material, kind, slope = word(faces[MATERIAL, face]), word(faces[KIND, face]), word(faces[SLOPE, face])
        if material << 16 | kind << 8 | slope != last_key:
            last_key = material << 16 | kind << 8 | slope
            number = word(numbers[at(material), at(slope if slope else kind // SHAPES)])
            starts[runs], buckets[runs] = face, 2 * number + (kind % SHAPES != WHOLE)
            runs, materials = runs + 1, max(materials, number + 1)
    starts[runs] = count
    places = np.zeros(2 * materials, np.int64)
    for run in range(runs):
        places[buckets[run]] += starts[run + 1] - starts[run]
    rows = np.empty((materials, 4), np.int64)
    used = start = 0
    for material in range(materials):
        rectangles, triangles = places[2 * material], places[2 * material + 1]
        rows[used, 0], rows[used, 1], rows[used, 2], rows[used, 3] = material, start, rectangles, triangles
        places[2 * material], places[2 * material + 1] = start, start + rectangles
        used += rectangles + triangles > 0
        start += rectangles + triangles
    ordered = np.empty((planes, count), np.uint8)
    for run in range(runs):
        source, target, length = starts[run], places[buckets[run]], starts[run + 1] - starts[run]
        places[buckets[run]] += length
        for plane in range(planes):
            for face in range(length):
                ordered[plane, at(target + face)] = faces[plane, at(source + face)]
    return ordered, rows[:used]
