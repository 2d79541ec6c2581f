"""What the kept worlds hold. Their stored hashes depend on this file, so only add to it."""

import hashlib

from chunkserve.voxels.coordinates import Grid

FLUSHED = {
    (-1, -2048, 4096): {"type": 200, "rotation": 23, "side_a": 3, "side_b": 0},
    (5, 0, 5): {"type": 1, "rotation": 0, "side_a": 22, "side_b": 22},
}
JOURNALED = {
    (6, 0, 5): {"type": 0, "rotation": 4, "side_a": 6, "side_b": 255},
    (2048, 2047, -17): {"type": 1, "rotation": 0, "side_a": 24, "side_b": 24},
}
# The ops that each author adds in the world `furnished`.
FURNISHED = {
    "ada": [
        {
            "op": "set",
            "at": [1, 0, 1],
            "cell": {"material": "brick", "shape": "table"},
            "data": {"items": ["axe"]},
        },
        {
            "op": "set",
            "at": [-9, 0, 1],
            "cell": {"material": "sign", "shape": "panel", "rotation": 7},
            "data": {"text": "Größe"},
        },
    ],
    "bo": [
        {"op": "data", "at": [1, 0, 1], "data": {"owner": "bo"}},
        {"op": "data", "at": [40, -90, 0], "data": {"ore": 0.5}},
    ],
}
WHOLE_WORLD = (-2048, -2048, -2048), (2047, 2047, 2047)


def terrain_hashes(snapshot):
    """For each of eight strips of the world, a hash of eight tall columns of chunks, edits included."""
    hashes = []
    for x in range(0, 4096, 528):
        columns = (snapshot.sample(Grid((x, -256, z), (16, 512, 16))) for z in range(0, 4096, 528))
        hashes.append(hashlib.sha256(b"".join(cells.tobytes() for cells in columns)).hexdigest()[:16])
    return hashes
