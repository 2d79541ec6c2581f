"""The box around a mesh, found without making its vertices."""

from chunkserve.compiler.bits import at, word
from chunkserve.compiler.jit import helper, kernel
from chunkserve.voxels.faces import (
    EDGE_U,
    EDGE_V,
    FIRST_POSE,
    HEIGHT,
    KIND,
    OFFSET,
    OUTLINES,
    WIDTH,
    WIDTH_MASK,
    Faces,
    X,
)


@helper
def _span(faces: Faces, axis: int) -> tuple[int, int]:
    low, high = 255, 0
    for face in range(faces.shape[1]):
        if faces[KIND, face] >= FIRST_POSE:
            low, high = min(low, word(faces[X + axis, face])), max(high, word(faces[X + axis, face]) + 1)
            continue
        direction = at(faces[KIND, face] // OUTLINES)
        start = word(faces[X + axis, face]) + word(OFFSET[direction, axis])
        u = word((faces[WIDTH, face] & WIDTH_MASK) * EDGE_U[direction, axis])
        v = word(faces[HEIGHT, face] * EDGE_V[direction, axis])
        low, high = min(low, start + min(u + v, 0)), max(high, start + max(u + v, 0))
    return low, high


@kernel
def bounds_of_faces(faces: Faces) -> tuple[int, int, int, int, int, int]:
    """The least x, y and z of the faces' rectangles, and the greatest, in samples."""
    (x0, x1), (y0, y1), (z0, z1) = _span(faces, 0), _span(faces, 1), _span(faces, 2)
    return x0, y0, z0, x1, y1, z1
