"""A region's faces, parted by the glTF material that draws them."""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from chunkserve.compiler.bits import at, word
from chunkserve.compiler.jit import helper, kernel
from chunkserve.voxels.arrays import IntegerRows, Integers
from chunkserve.voxels.faces import FIRST_QUARTER, KIND, MATERIAL, OUTLINES, SLOPE, WHOLE, Faces

# [palette id, normal that the face is shaded by]: the number of a glTF material.
MaterialNumbers = Annotated[NDArray[np.uint16], 2]
# The columns of a primitive. Its rectangles come first, and then its triangles.
MATERIAL_NUMBER, START, FIRST_TRIANGLE, STOP = range(4)
# This many faces are unpacked and parted in about a tenth of a millisecond.
MAX_QUICK_FACES = 16_384


@helper
def _find_runs(
    faces: Faces, numbers: MaterialNumbers, starts: Integers, buckets: Integers
) -> tuple[int, int, bool]:
    """Writes each run of like faces: its start, and twice its material's number, plus one for triangles.

    Returns how many runs and materials there are, and whether any face has a vertex at its centre.
    """
    runs, materials, last_key, has_quarters = 0, 0, -1, False
    for face in range(faces.shape[1]):
        material, kind, slope = word(faces[MATERIAL, face]), word(faces[KIND, face]), word(faces[SLOPE, face])
        if material << 16 | kind << 8 | slope != last_key:
            last_key = material << 16 | kind << 8 | slope
            number = word(numbers[at(material), at(slope if slope else kind // OUTLINES)])
            starts[at(runs)], buckets[at(runs)] = face, 2 * number + (kind % OUTLINES != WHOLE)
            runs, materials = runs + 1, max(materials, number + 1)
            has_quarters |= kind % OUTLINES >= FIRST_QUARTER
    starts[runs] = faces.shape[1]
    return runs, materials, has_quarters


@helper
def _move_runs(faces: Faces, starts: Integers, buckets: Integers, cursors: Integers, ordered: Faces) -> None:
    """Copies each run to its bucket. Runs that stay side by side are copied as one."""
    source = 0
    for run in range(len(buckets)):
        if run + 1 == len(buckets) or buckets[run + 1] != buckets[run]:
            target, length = cursors[at(buckets[run])], starts[run + 1] - source
            for plane in range(len(faces)):
                for face in range(length):
                    ordered[plane, at(target + face)] = faces[plane, at(source + face)]
            cursors[at(buckets[run])], source = target + length, source + length


@kernel
def part_faces(faces: Faces, numbers: MaterialNumbers) -> tuple[Faces, IntegerRows, int]:
    """The faces in a new order, a primitive for each material that has any, and the parts of a sample.

    Those are 1, or 2 if a face has a vertex at its centre.
    """
    planes, count = faces.shape
    starts, buckets = np.empty(count + 1, np.int64), np.empty(count, np.int64)
    runs, materials, has_quarters = _find_runs(faces, numbers, starts, buckets)
    cursors, rows = np.empty(2 * materials, np.int64), np.empty((materials, 4), np.int64)
    for bucket in range(len(cursors)):
        cursors[bucket] = 0
    for run in range(runs):
        cursors[at(buckets[run])] += starts[run + 1] - starts[run]
    used = start = 0
    for material in range(materials):
        first_triangle = start + cursors[2 * material]
        stop = first_triangle + cursors[2 * material + 1]
        rows[used, MATERIAL_NUMBER], rows[used, START] = material, start
        rows[used, FIRST_TRIANGLE], rows[used, STOP] = first_triangle, stop
        cursors[2 * material], cursors[2 * material + 1] = start, first_triangle
        used, start = used + (stop > start), stop
    ordered = np.empty((planes, count), np.uint8)
    _move_runs(faces, starts, buckets[:runs], cursors, ordered)
    return ordered, rows[:used], 1 + has_quarters
