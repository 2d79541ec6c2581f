"""What all generators share."""

import functools
import hashlib

import numpy as np
from numpy.typing import NDArray

from chunkserve.voxels.coordinates import CHUNK_SIZE, MAX_CELL_Y, MIN_CELL_Y, Box
from chunkserve.voxels.volume import Volume


class Generator(Volume):
    """Terrain as a pure function of wrapped position. It knows no palette."""

    # What it takes for buried, which the palette must keep hiding and solid, and the others that it places.
    ground_materials: frozenset[int]
    other_materials: frozenset[int] = frozenset()

    @functools.cached_property
    def heights_with_faces(self) -> tuple[int, int]:
        """Anywhere in the world and at any level, first included."""
        last, margin = self.size.cells - 1, 2 * CHUNK_SIZE
        box = Box((0, MIN_CELL_Y - margin, 0), (last, MAX_CELL_Y + margin, last))
        return self.classify_box(box).with_faces(CHUNK_SIZE)


def seeded_bytes(seed: int, purpose: str, count: int) -> NDArray[np.uint8]:
    """Random bytes that no library upgrade can change."""
    return np.frombuffer(hashlib.shake_128(f"{purpose} {seed}".encode()).digest(count), np.uint8)


def seeded_word(seed: int, purpose: str) -> int:
    return int(seeded_bytes(seed, purpose, 4).view("<u4")[0])
