"""Finds the regions that lie so deep under cover that they have no sky light, without reading their cells."""

import itertools

import numpy as np
from numpy.typing import NDArray

from chunkserve.lod.boxes import PADDED, placed_boxes, within_heights
from chunkserve.lod.regions import REACH_CHUNKS, SPAN_CHUNKS, STEP, Regions
from chunkserve.lod.view import ViewOptions
from chunkserve.meshes.cover import COVER_BYTES, Cover
from chunkserve.meshes.stacks import Footing
from chunkserve.runtime import budget
from chunkserve.runtime.builds import BUILDS
from chunkserve.voxels.coordinates import CHUNK_SIZE, MAX_CELL_Y, MIN_CELL_Y, Vector
from chunkserve.voxels.faces import FULL_LIGHT
from chunkserve.voxels.volume import Volume
from chunkserve.voxels.wrapping import wrapped
from chunkserve.world.edit_index import UNEDITED, as_bytes
from chunkserve.world.snapshot import Snapshot
from chunkserve_storage.store import Damaged

# A footprint, and then its neighbours.
_AROUND = sorted(itertools.product((-1, 0, 1), repeat=2), key=any)
_WHOLE_HEIGHT = PADDED.copy()
_WHOLE_HEIGHT[:, 1], _WHOLE_HEIGHT[:, 4] = MIN_CELL_Y, MAX_CELL_Y


async def dropped_regions(
    snapshot: Snapshot, regions: Regions, player_chunk: Vector, view: ViewOptions
) -> NDArray[np.bool_]:
    """Marks those of a view's regions that the option `caves` drops."""
    is_dropped = np.zeros(len(regions), bool)
    if not view.drops_caves or snapshot.palette.least_sky:
        return is_dropped
    distances = abs(regions[:, 1:] - player_chunk).max(axis=1) - np.take(REACH_CHUNKS, regions[:, 0])
    stamps = snapshot.stamps(placed_boxes(regions, PADDED))
    rows, _ = within_heights(regions, stamps, *snapshot.generator.heights_with_faces)
    rows = rows[distances[rows] > view.caves]
    # For each footprint, the row of each region by its y.
    stacks: dict[Footing, dict[int, int]] = {}
    for row, (level, x, y, z) in zip(rows.tolist(), regions[rows].tolist(), strict=True):
        stacks.setdefault((level, x, z), {})[y] = row
    covers, (x, player_y, z) = _Covers(snapshot), player_chunk
    if not stacks or await BUILDS.run(lambda: covers.is_deep((0, x, z), player_y)):
        return is_dropped

    def mark(footing: Footing) -> None:
        is_deep, rows_by_y = False, stacks[footing]
        # From the top down, as all that lies under a deep region is deep too.
        for y in sorted(covers.with_faces(footing, list(rows_by_y)), reverse=True):
            is_dropped[rows_by_y[y]] = is_deep = is_deep or covers.is_deep(footing, y)

    await BUILDS.map(mark, list(stacks), cost=1 + covers.count_new(list(stacks)))
    return is_dropped


class _Covers:
    """The covers of a snapshot. Each is cached under the stamp of its columns."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._found: dict[Footing, tuple[Cover, Volume]] = {}

    def count_new(self, footings: list[Footing]) -> int:
        return sum(budget.LIGHT.get(key) is None for key in self._keys(footings))

    def with_faces(self, footing: Footing, ys: list[int]) -> list[int]:
        """Leaves out the regions that are buried, as there is no need to drop them."""
        (cover, volume), step, reach = self._at(footing), STEP[footing[0]], REACH_CHUNKS[footing[0]]
        try:
            low_y, _, _, buried = cover.profile(
                volume, max((min(ys) - reach) * CHUNK_SIZE - step, MIN_CELL_Y - 1)
            )
        except Damaged:
            return []
        height = (2 * reach + 1) * CHUNK_SIZE + 2 * step
        return [
            y for y in ys if ~buried >> max((y - reach) * CHUNK_SIZE - step - low_y, 0) & (1 << height) - 1
        ]

    def is_deep(self, footing: Footing, y: int) -> bool:
        (level, x, z), palette = footing, self._snapshot.palette
        low_y, span = (
            max((y + REACH_CHUNKS[level] + 1) * CHUNK_SIZE + FULL_LIGHT, MIN_CELL_Y),
            SPAN_CHUNKS[level],
        )
        try:
            for dx, dz in _AROUND:
                cover, volume = self._at((level, x + dx * span, z + dz * span))
                if not cover.closes(volume, palette, low_y, -dx, -dz):
                    return False
        except Damaged:
            return False
        return True

    def _at(self, footing: Footing) -> tuple[Cover, Volume]:
        if footing not in self._found:
            [key] = self._keys([footing])
            if (cover := budget.LIGHT.get(key)) is None:
                budget.LIGHT.put(key, cover := Cover(*key[:3]), COVER_BYTES)
            self._found[footing] = cover, self._snapshot.generator if key[3] == UNEDITED else self._snapshot
        return self._found[footing]

    def _keys(self, footings: list[Footing]) -> list[tuple[int, int, int, bytes, bytes]]:
        snapshot, size, stamps = self._snapshot, self._snapshot.size.chunks, [UNEDITED] * len(footings)
        if len(snapshot.edits):
            regions = np.array([(level, x, 0, z) for level, x, z in footings])
            stamps = as_bytes(snapshot.stamps(placed_boxes(regions, _WHOLE_HEIGHT)))
        return [
            (level, wrapped(x, size), wrapped(z, size), stamp, snapshot.fingerprint)
            for (level, x, z), stamp in zip(footings, stamps, strict=True)
        ]
