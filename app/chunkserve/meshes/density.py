"""Chooses the regions that a view leaves out when players have built more faces than anybody can draw."""

import numpy as np
from numpy.typing import NDArray

from chunkserve.voxels.arrays import Integers

# The most faces that the built regions of one view may have together.
MAX_BUILT_FACES = 2_000_000
# Far more than a region of any landscape has. A formula can give them, though, and in every region.
_MAX_NATURAL_FACES = 65_536


def counts_as_built(face_count: int, is_edited: bool) -> bool:
    return is_edited or face_count > _MAX_NATURAL_FACES


def over_budget(face_counts: Integers, budget: int = MAX_BUILT_FACES) -> NDArray[np.bool_]:
    """Returns the fewest regions to leave out. Of two that are equally dense, the later one goes first."""
    is_over = np.zeros(len(face_counts), np.bool_)
    if face_counts.sum() > budget:
        order = face_counts.argsort(kind="stable")
        is_over[order] = face_counts[order].cumsum() > budget
    return is_over
