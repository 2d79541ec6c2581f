"""Puts what was built on one terrain onto another, and finds the builds that this may bury or undermine."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from chunkserve.formats.chunk_data import ChunkData
from chunkserve.terrain.generator import Generator
from chunkserve.voxels.arrays import Cells
from chunkserve.voxels.cell import sides_of
from chunkserve.voxels.coordinates import CHUNK_SHAPE, CHUNK_SIZE, Box, Grid, Vector, first_cell
from chunkserve.voxels.materials import mark_materials, material_table
from chunkserve.voxels.palette import MOTIONS, Palette
from chunkserve.voxels.size import chunk_of_key
from chunkserve.world.stored_chunks import cells_of_raw
from chunkserve_storage.contents import Batch, Record
from chunkserve_storage.keys import DATA

# A change of ground this near to a kept cell, along each axis, puts it at risk.
RISK_CELLS = 8
_AIR, _SEA, _GROUND = range(3)
# Chunks within one cube of this many a side are generated together, if they fill enough of their box.
_GROUP_CHUNKS = 8
_MAX_BOX_CHUNKS_EACH = 4

_Marks = NDArray[np.bool_]
_Slices = tuple[slice, slice, slice]


class Merge:
    """A three-way merge of a world's cells: the old terrain, the stored cells and the new terrain."""

    def __init__(self, old: Generator, new: Generator, palette: Palette) -> None:
        """Both generators use the ids of `palette`."""
        self._old, self._new = old, new
        is_sea = palette.motion == MOTIONS.index("source")
        kinds = np.where(palette.solid, _GROUND, np.where(is_sea, _SEA, _AIR)).astype(np.uint8)
        self._kind_by_sides = np.maximum.outer(kinds, kinds).ravel()
        # The keys of the chunks in which a kept cell is near a change of ground.
        self.at_risk: set[int] = set()
        # The keys of the chunks in which the new terrain changes a cell that is not kept.
        self.changed: set[int] = set()
        self._is_used = material_table()

    @property
    def used_ids(self) -> set[int]:
        """The materials of the stored cells so far."""
        return set(np.flatnonzero(self._is_used).tolist())

    def apply(self, batch: Batch) -> Batch:
        """Returns the batch as it is on the new terrain. A chunk that then equals that terrain is dropped."""
        stored = {record.key: record for record in batch.records}
        keys = {key & ~DATA for key in stored}
        for found in (self.at_risk, self.changed):
            found.difference_update(keys, (key & ~DATA for key in batch.dropped))
        records = [record for record in batch.records if record.key & DATA]
        for group in _groups({key: chunk_of_key(key) for key in sorted(keys)}):
            records += self._merge_group(group, stored)
        return batch._replace(
            records=records, dropped=[*batch.dropped, *keys - {each.key for each in records}]
        )

    def _merge_group(self, chunks: dict[int, Vector], stored: dict[int, Record]) -> Iterator[Record]:
        grid = _grid_around(list(chunks.values()))
        old, new = self._old.sample(grid), self._new.sample(grid)
        is_shifted = self._shifted_ground(old, new)
        for key, chunk in chunks.items():
            inside = _slices(grid, chunk, margin=0)
            # Whole chunks are compared as bytes, which is several times quicker.
            old_raw, new_raw, record = old[inside].tobytes(), new[inside].tobytes(), stored.get(key)
            stored_raw = record.raw if record else old_raw
            cells, old_cells, new_cells = map(cells_of_raw, (stored_raw, old_raw, new_raw))
            mark_materials(cells.reshape(-1), self._is_used)
            is_kept = cells != old_cells
            if data := stored.get(key | DATA):
                is_kept |= ChunkData(data.raw).marks().reshape(CHUNK_SHAPE)
            if is_shifted is not None and _is_near(is_kept, is_shifted[_slices(grid, chunk, RISK_CELLS)]):
                self.at_risk.add(key)
            raw = np.where(is_kept, cells, new_cells).tobytes()
            if is_changed := raw != stored_raw:
                self.changed.add(key)
            if raw != new_raw:
                yield record if record and not is_changed else Record.of(key, raw)

    def _shifted_ground(self, old: Cells, new: Cells) -> _Marks | None:
        """Returns where one of air, sea and ground turns into another, or None if that happens nowhere."""
        is_shifted: _Marks = old != new
        places = np.flatnonzero(is_shifted)
        old_kinds, new_kinds = (self._kind_by_sides[sides_of(cells.take(places))] for cells in (old, new))
        if not (differs := old_kinds != new_kinds).any():
            return None
        is_shifted.put(places, differs)
        return is_shifted


def _groups(chunks: dict[int, Vector], side_chunks: int = _GROUP_CHUNKS) -> Iterator[dict[int, Vector]]:
    """Yields the chunks by key, in groups that are cheaper to generate together than apart."""
    cubes: dict[Vector, dict[int, Vector]] = {}
    for key, (x, y, z) in chunks.items():
        cubes.setdefault((x // side_chunks, y // side_chunks, z // side_chunks), {})[key] = x, y, z
    for group in cubes.values():
        if _box_of(list(group.values())).chunk_count <= _MAX_BOX_CHUNKS_EACH * len(group):
            yield group
        else:
            yield from _groups(group, side_chunks // 2)


def _box_of(chunks: list[Vector]) -> Box:
    xs, ys, zs = zip(*chunks, strict=True)
    return Box(first_cell((min(xs), min(ys), min(zs))), Grid.of_chunk((max(xs), max(ys), max(zs))).box.max)


def _grid_around(chunks: list[Vector]) -> Grid:
    (x0, y0, z0), (x1, y1, z1), more = *_box_of(chunks), RISK_CELLS
    return Grid.of_box(Box((x0 - more, y0 - more, z0 - more), (x1 + more, y1 + more, z1 + more)))


def _slices(grid: Grid, chunk: Vector, margin: int) -> _Slices:
    """Returns where a chunk and a margin around it lie in the grid's cells."""
    x, y, z = (
        slice(first - origin - margin, first - origin + CHUNK_SIZE + margin)
        for first, origin in zip(first_cell(chunk), grid.origin_cell, strict=True)
    )
    return x, z, y


def _is_near(is_kept: _Marks, is_shifted: _Marks) -> bool:
    """Whether a kept cell is within RISK_CELLS of a shifted one. `is_shifted` has that margin."""
    if not is_shifted.any():
        return False
    for _ in range(3):
        # Along the first axis, each mark comes to stand for 2, 4, 8, 16 and then 17 cells.
        for step in (1, 2, 4, RISK_CELLS, 1):
            is_shifted = is_shifted[:-step] | is_shifted[step:]
        is_shifted = is_shifted.transpose(1, 2, 0).copy()
    return bool((is_shifted & is_kept).any())
