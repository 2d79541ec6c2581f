"""The world as of one revision: the one way to read cells."""

from dataclasses import dataclass

import numpy as np

from chunkserve.runtime import budget
from chunkserve.runtime.cache import Section
from chunkserve.terrain.generator import Generator, Relief
from chunkserve.voxels.arrays import Cells, IntegerRows, WritableCells
from chunkserve.voxels.coordinates import CHUNK_SHAPE, CHUNK_SIZE, Box, Grid, Vector, key_of
from chunkserve.voxels.palette import Palette
from chunkserve.world.edit_index import Digests, EditIndex
from chunkserve.world.overlap import overlap
from chunkserve_storage.store import Store


class Superseded(Exception):
    """A chunk changed before this snapshot had read it. Read again from a newer one."""

    def __init__(self, key: int) -> None:
        self.key = key


class StoredChunks:
    """Edited chunks by digest. A store keeps only the newest, so older snapshots live on these."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._held: Section[Cells] = budget.CHUNKS.section()

    def get(self, key: int, digest: bytes) -> Cells:
        cells = self._held.get(digest)
        if cells is not None:
            return cells
        raw = self._store.get_version(key, digest)
        if raw is None:
            raise Superseded(key)
        return self.hold(digest, raw)

    def hold(self, digest: bytes, raw: bytes) -> Cells:
        cells = np.frombuffer(raw, "<u4").reshape(CHUNK_SHAPE)
        self._held.put(digest, cells, len(raw))
        return cells


@dataclass(frozen=True, slots=True)
class Snapshot:
    revision: int
    palette: Palette
    # A hash of all that shapes answers apart from edits: seed, generator, settings and palette.
    fingerprint: bytes
    generator: Generator
    edits: EditIndex
    raws: StoredChunks

    def sample(self, grid: Grid) -> WritableCells:
        """Generated cells with the edited chunks laid over them, in a new array."""
        box = grid.box
        edited = self.edits.chunks_in(box).tolist()
        if edited and len(edited) == box.chunk_count:
            nx, ny, nz = grid.shape
            cells = np.empty((nx, nz, ny), np.uint32)  # nothing generated would show
        else:
            cells = self.generator.sample(grid)
        for x, y, z, number in edited:
            if shared := overlap(grid, (x, y, z)):
                in_grid, in_chunk = shared
                cells[in_grid] = self.raws.get(key_of((x, y, z)), self.edits.digest(number))[in_chunk]
        return cells

    def chunk(self, chunk: Vector) -> bytes:
        return self.sample(Grid.of_chunk(chunk)).tobytes()

    def relief(self, grid: Grid) -> Relief:
        """Holds for the cells of this grid."""
        return self._widened(self.generator.relief(grid), grid.box)

    def bounds(self, box: Box) -> Relief:
        """Looser than `relief`, but surveys nothing."""
        return self._widened(self.generator.bounds, box)

    def stamp(self, box: Box) -> bytes:
        """Changes if, and only if, the content of an edited chunk in the box does. All zeros for none."""
        return self.stamps(np.array([(*box.min, *box.max)], np.int64)).tobytes()

    def stamps(self, boxes: IntegerRows) -> Digests:
        return self.edits.stamps(boxes)

    def _widened(self, relief: Relief, box: Box) -> Relief:
        chunks = self.edits.chunks_in(box)
        if not len(chunks):
            return relief
        lowest, highest = int(chunks[:, 1].min()), int(chunks[:, 1].max())
        return Relief(
            min(relief.solid_below_y, lowest * CHUNK_SIZE), max(relief.air_from_y, (highest + 1) * CHUNK_SIZE)
        )
