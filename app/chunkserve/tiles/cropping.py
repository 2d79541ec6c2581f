"""Crops a coarse mesh to an export's area. What reached past its children would vanish as they replace it."""

import numpy as np

from chunkserve.formats.mesh import Mesh, PlacedMesh
from chunkserve.service.resource import short_hash
from chunkserve.voxels.coordinates import Box
from chunkserve.voxels.faces import EDGE_U, EDGE_V, HEIGHT, KIND, OUTLINES, WIDTH, WIDTH_MASK, X, Z


def cropped(placed: PlacedMesh, box: Box) -> PlacedMesh:
    """Keeps the samples whose centres are in the box. At levels 2 and 3 all faces are sides of cubes."""
    region, mesh = placed
    faces = mesh.faces().copy()
    u, v = EDGE_U[faces[KIND] // OUTLINES], EDGE_V[faces[KIND] // OUTLINES]
    # For each face: its first sample, and the one past its last.
    first = faces[X : Z + 1].T.astype(np.int64)
    past = first + np.maximum((faces[WIDTH, :, None] & WIDTH_MASK) * u + faces[HEIGHT, :, None] * v, 1)
    low, high = (np.add(box, [[0], [1]]) - region.origin_cell + region.step // 2) // region.step
    if (first >= low).all() and (past <= high).all():
        return placed
    first = np.maximum(first, low)
    extent = np.minimum(past, high) - first
    faces[X : Z + 1] = first.T
    faces[WIDTH] = faces[WIDTH] - (faces[WIDTH] & WIDTH_MASK) + (extent * u).sum(axis=1)
    faces[HEIGHT] = (extent * v).sum(axis=1)
    faces = faces.compress((extent > 0).all(axis=1), axis=1)
    etag = short_hash(mesh.etag + faces.tobytes())
    return PlacedMesh(region, Mesh.pack(etag, faces, 2 * faces.shape[1], planes=mesh.planes))
