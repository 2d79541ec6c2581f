"""Keeps a rollback from making or losing powder or liquid, where it can take back only a part of a fall."""

from collections.abc import Iterator, Mapping

import numpy as np
from numpy.typing import NDArray

from chunkserve.voxels.arrays import Integers
from chunkserve.voxels.cell import AIR, MATERIAL_COUNT, is_cube, side_a_of
from chunkserve.voxels.coordinates import CHUNK_CELLS, Vector
from chunkserve.voxels.palette import MOTIONS, Palette
from chunkserve.world.edits.chunk_changes import ChunkChange
from chunkserve.world.edits.draft import Draft
from chunkserve.world.edits.skipping import take_back


class Touched:
    """What a rollback has done with each cell of one chunk."""

    def __init__(self) -> None:
        self.is_kept, self.is_effect, self.is_cause = np.zeros((3, CHUNK_CELLS), bool)


def surplus_of(left: ChunkChange) -> Integers:
    """By material: how many cubes too many there are if a fall is undone, but for these cells of it."""
    after, before = (
        np.bincount(_cube_materials(cells), minlength=MATERIAL_COUNT) for cells in (left.after, left.before)
    )
    return after - before


def settle_surplus(draft: Draft, surplus: Integers, touched: Mapping[Vector, Touched]) -> Integers:
    """Leaves as many more cells of the fall as make up for the surplus, and returns what remains of that.

    Some remains where the causes had placed or removed that material themselves.
    """
    is_conserved = _conserved(draft.palette)
    if not (surplus := surplus * is_conserved).any():
        return surplus
    if not (changes := list(_undone_effects(draft, touched))):
        return surplus
    now = _cube_materials(np.concatenate([change.before for change in changes]))
    undone = _cube_materials(np.concatenate([change.after for change in changes]))
    heights = np.concatenate([change.positions()[:, 1] for change in changes])
    # These go last, as the cause itself, such as a hole in a wall, would stay with them.
    is_cause = np.concatenate([touched[change.chunk].is_cause[change.indices] for change in changes])
    is_swap, is_left = is_conserved[now] & is_conserved[undone], now == undone
    is_kept = np.zeros(len(now), bool)
    # A cell that holds one such material in place of another passes the surplus on to that.
    while True:
        is_candidate = ~is_left & ~is_kept & ((surplus[undone] > 0) | (surplus[now] < 0))
        if not is_candidate.any():
            break
        first = is_candidate.argmax()
        material = undone[first] if surplus[undone[first]] > 0 else now[first]
        amount = surplus[material]
        rows = np.flatnonzero(is_candidate & ((undone if amount > 0 else now) == material))
        # What there is of it should lie low, so that it stays at rest.
        order = np.lexsort((-np.sign(amount) * heights[rows], is_swap[rows], is_cause[rows]))
        is_kept[rows := rows[order[: abs(amount)]]] = True
        np.add.at(surplus, now[rows], 1)
        np.add.at(surplus, undone[rows], -1)
        surplus *= is_conserved
    ends = np.cumsum([len(change.indices) for change in changes])
    for change, is_part in zip(changes, np.split(is_kept, ends[:-1]), strict=True):
        take_back(draft, change.part(is_part))
        touched[change.chunk].is_kept[change.indices[is_part]] = True
    return surplus


def _undone_effects(draft: Draft, touched: Mapping[Vector, Touched]) -> Iterator[ChunkChange]:
    size = draft.snapshot.size
    for change in draft.changes().chunks:
        if (chunk := size.wrap_chunk(change.chunk)) in touched:
            yield change.part(touched[chunk].is_effect[change.indices])._replace(chunk=chunk)


def _conserved(palette: Palette) -> NDArray[np.bool_]:
    return np.isin(palette.motion, [MOTIONS.index("powder"), MOTIONS.index("liquid")])


def _cube_materials(cells: NDArray[np.uint32]) -> Integers:
    """Only whole cubes move, so any other cell counts as air."""
    return np.where(is_cube(cells), side_a_of(cells), AIR).astype(np.int64)
