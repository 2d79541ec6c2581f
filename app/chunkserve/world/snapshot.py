"""The world as of one revision: stored ground over generated ground, and the one way to read cells."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache

import numpy as np

from chunkserve.formats.chunk_data import NO_DATA, ChunkData
from chunkserve.runtime import budget
from chunkserve.runtime.cache import Section
from chunkserve.terrain.generator import Generator
from chunkserve.voxels.arrays import Cells, IntegerRows, WritableCells
from chunkserve.voxels.boxes import CellBoxes, ChunkBox, cell_boxes, cell_boxes_of_chunks, chunk_box
from chunkserve.voxels.cell import AIR, CELL_BYTES, USE_COUNT
from chunkserve.voxels.coordinates import CHUNK_BYTES, CHUNK_CELLS, CHUNK_SIZE, Box, Grid, Vector
from chunkserve.voxels.palette import Palette
from chunkserve.voxels.size import WorldSize, chunk_of_key
from chunkserve.voxels.volume import Detail, Profile, Volume, empty_cells
from chunkserve.world.change_log import ChangeLog
from chunkserve.world.edit_index import UNEDITED, EditIndex, as_bytes
from chunkserve.world.index_runs import BRICK_SHIFT, Digests
from chunkserve.world.overlap import lay_over
from chunkserve.world.stored_chunks import MAX_PRELOADED_CHUNKS, StoredChunks, Superseded, cells_of_raw
from chunkserve.world.summaries.brick_layout import brick_keys_of, chunks_of_slots, slots_in
from chunkserve.world.summaries.bricks import Brick, Bricks, ListedBrick
from chunkserve.world.summaries.painting import paint_summaries
from chunkserve.world.summaries.summary import (
    BRICK_CHUNKS,
    UNEDITED_SLOT,
    mark_summarized_materials,
    summarize_layers,
)
from chunkserve_storage.store import Damaged

# From this many edited chunks on, an exact read is quicker from their summaries.
BULK_CHUNKS = 64


@dataclass(frozen=True, slots=True)
class Snapshot(Volume):
    """The world at one revision. It never changes, so any thread may read it with no lock."""

    revision: int
    palette: Palette
    # A hash of all that shapes answers apart from edits: seed, generator, settings and palette.
    fingerprint: bytes
    generator: Generator
    edits: EditIndex
    # The chunks whose cells have data, and its digests. It is apart from `edits`, so that no stamp has it.
    data_index: EditIndex
    stored_chunks: StoredChunks
    bricks: Bricks
    changes: ChangeLog
    _generated_chunks: Section[Cells] = field(default_factory=budget.CHUNKS.section)

    @property
    def size(self) -> WorldSize:  # type: ignore[override]
        return self.generator.size

    def unedited(self) -> "Snapshot":
        """Returns the snapshot without its edits. Where a stamp is zero it reads the same, and faster."""
        return replace(self, edits=EditIndex(self.size)) if len(self.edits) else self

    def narrow_changes(self, watched: CellBoxes) -> None:
        """Calls `ChangeLog.narrow`. It may read the store."""
        with suppress(Superseded, Damaged):
            self.changes.narrow(watched, lambda edits, grid: replace(self, edits=edits).sample(grid))

    def classify(self, grid: Grid) -> Profile:
        return self._with_stored(self.generator.classify(grid), grid.box)

    def classify_box(self, box: Box) -> Profile:
        return self._with_stored(self.generator.classify_box(box), box)

    def sample(self, grid: Grid, detail: Detail = Detail.EXACT) -> WritableCells:
        if not len(self.edits):
            return self.generator.sample(grid, detail)
        cells = empty_cells(grid)
        if detail is Detail.EXACT:
            self.fill(grid, cells)
        else:  # a mesh has classified its ground, so the summaries are at hand
            self._fill_from_summaries(grid, cells, is_exact=Detail.DRAWN not in detail)
        return cells

    def fill(self, grid: Grid, out: WritableCells) -> None:
        box = grid.box
        chunks, digests = self.edits.chunks_in(box)
        if len(chunks) >= BULK_CHUNKS:
            self._fill_from_summaries(grid, out, is_exact=True)
            return
        if len(chunks) < box.chunk_count:
            self.generator.fill(grid, out)
        self._lay_chunks(grid, out, chunks, digests)

    def fill_chunk(self, chunk: Vector, stamp: bytes, out: WritableCells) -> None:
        """A quicker `fill`, for those who have the chunk's stamp and have classified its ground."""
        if stamp == UNEDITED:
            self.generator.fill(Grid.of_chunk(chunk), out)
        else:
            self._fill_from_summaries(Grid.of_chunk(chunk), out, is_exact=True)

    def whole_chunks(self, keys: list[int]) -> Iterator[tuple[Cells | Damaged, Cells]]:
        """Yields each chunk as it is now, and as the generator makes it. Others share these arrays.

        A damaged chunk comes as its error, so that the caller can go on with the rest.
        """
        edited = {
            key: digest for key, digest in self.edits.digests_by_key(keys).items() if digest != UNEDITED
        }
        edited_keys = [key for key in keys if key in edited]
        stored = self._stored(edited_keys, [edited[key] for key in edited_keys])
        for key in keys:
            generated = self._generated_chunk(key)
            yield next(stored) if key in edited else generated, generated

    def chunk(self, chunk: Vector) -> bytes:
        return self.sample(Grid.of_chunk(chunk)).tobytes()

    def keys_with_data(self, keys: list[int]) -> set[int]:
        digests = self.data_index.digests_by_key(keys) if len(self.data_index) else {}
        return {key for key, digest in digests.items() if digest != UNEDITED}

    def chunk_data(self, key: int) -> ChunkData:
        """Returns the data on a chunk's cells, private members included."""
        digest = self.data_index.digests_by_key([key])[key]
        return NO_DATA if digest == UNEDITED else self.stored_chunks.get_data(key, digest)

    def stamp(self, box: Box) -> bytes:
        """Returns the sum of the digests of the edited chunks in a box, which is all zeros if it has none."""
        return self.stamps(cell_boxes([box])).tobytes()

    def stamps(self, boxes: CellBoxes) -> Digests:
        return self.edits.stamps(boxes)

    def chunk_stamps(self, chunks: IntegerRows) -> dict[Vector, bytes]:
        stamps = as_bytes(self.stamps(cell_boxes_of_chunks(chunks)))
        return dict(zip(map(tuple, chunks.tolist()), stamps, strict=True))

    def used_materials(self) -> set[int]:
        """Returns the materials in stored cells, and FIRST_SHAPE_USE plus each shape. It reads all bricks."""
        is_used = np.zeros(USE_COUNT, np.uint8)
        for _, brick in self._bricks_at(brick_keys_of(self.edits.keys())):
            for failure in brick.failures.values():
                raise failure
            mark_summarized_materials(brick.words, is_used)
        return set(np.flatnonzero(is_used).tolist()) - {AIR}

    def store_bricks(self, brick_keys: Iterable[int]) -> None:
        for position, brick in self._bricks_at(brick_keys):
            if not brick.is_stored:
                self.bricks.store(position, brick.words)

    def _fill_from_summaries(self, grid: Grid, out: WritableCells, *, is_exact: bool) -> None:
        box = grid.box
        bricks, edited_count = self._bricks_touching(chunk_box(box))
        if edited_count < box.chunk_count:
            self.generator.fill(grid, out)
        lossy: list[Vector] = []
        for listed, brick, inside in bricks:
            origin_cell = _origin_in(listed, grid)
            slot = paint_summaries(brick.words, brick.table, origin_cell, grid.step, is_exact, out)
            if slot != UNEDITED_SLOT:
                raise brick.failures[slot]
            if is_exact and brick.lossy_slots:
                lossy += chunks_of_slots(brick.lossy_slots & slots_in(inside), listed.first_chunk)
        if lossy:
            chunks = np.array(lossy)
            self._lay_chunks(grid, out, chunks, self.stamps(cell_boxes_of_chunks(chunks)))

    def _lay_chunks(self, grid: Grid, out: WritableCells, chunks: IntegerRows, digests: Digests) -> None:
        """Lays edited chunks over the grid's cells, each from its own file."""
        if listed := chunks.tolist():
            stored = self._stored(list(map(self.size.key_of, listed)), as_bytes(digests))
            for chunk, cells in zip(listed, stored, strict=True):
                if isinstance(cells, Damaged):
                    raise cells
                lay_over(grid, out, chunk, cells)

    def _stored(self, keys: list[int], digests: list[bytes]) -> Iterator[Cells | Damaged]:
        """Yields edited chunks in the order of their keys. It asks the store for many at a time."""
        for start in range(0, len(keys), MAX_PRELOADED_CHUNKS):
            some = slice(start, start + MAX_PRELOADED_CHUNKS)
            pairs = list(zip(keys[some], digests[some], strict=True))
            if len(pairs) > 1:
                self.stored_chunks.preload(dict(pairs))
            for key, digest in pairs:
                try:
                    yield self.stored_chunks.get(key, digest)
                except Damaged as damage:
                    yield damage

    def _generated_chunk(self, key: int) -> Cells:
        if (cells := self._generated_chunks.get(key)) is None:
            cells = self.generator.sample(Grid.of_chunk(chunk_of_key(key)))
            if is_uniform := (cells == (first := cells.item(0))).all():
                cells = _uniform_chunk(first)
            self._generated_chunks.put(key, cells, 0 if is_uniform else CHUNK_BYTES)
        return cells

    def _bricks_at(self, brick_keys: Iterable[int]) -> Iterator[tuple[Vector, Brick]]:
        for key in brick_keys:
            x, y, z = (chunk >> BRICK_SHIFT for chunk in chunk_of_key(key))
            for listed in self.bricks.listed(self.edits, self.revision, self.fingerprint, (x, z, x, z)):
                if listed.position[1] == y:
                    yield listed.position, self.bricks.get(self.edits, listed, self.palette.buries)

    def _bricks_touching(self, box: ChunkBox) -> tuple[list[tuple[ListedBrick, Brick, ChunkBox]], int]:
        """Those with edited chunks in the box, each with the box as counted from it, and how many chunks."""
        if not len(edits := self.edits):
            return [], 0
        (x0, y0, z0, x1, y1, z1), shift = box, BRICK_SHIFT
        span, found, chunk_count = (x0 >> shift, z0 >> shift, x1 >> shift, z1 >> shift), [], 0
        for listed in self.bricks.listed(edits, self.revision, self.fingerprint, span):
            x, y, z = listed.first_chunk
            if y0 - BRICK_CHUNKS < y <= y1:
                brick = listed.found() or self.bricks.get(edits, listed, self.palette.buries)
                inside = x0 - x, y0 - y, z0 - z, x1 - x, y1 - y, z1 - z
                if slots := brick.edited_slots & slots_in(inside):
                    found.append((listed, brick, inside))
                    chunk_count += slots.bit_count()
        return found, chunk_count

    def _with_stored(self, generated: Profile, box: Box) -> Profile:
        if not (bricks := self._bricks_touching(chunks := chunk_box(box))[0]):
            return generated
        layers = chunks[4] + 1 - chunks[1]
        counts, heights = np.zeros(layers, np.int64), np.zeros((3, layers), np.uint16)
        for _, brick, inside in bricks:
            summarize_layers(brick.table, inside, counts, heights)
        low_y, height, air, buried = generated
        rows = int.from_bytes(heights.tobytes(), "little") >> low_y % CHUNK_SIZE
        row_bits = layers * CHUNK_SIZE
        # Where every chunk of a layer is stored, what the generator would have put there does not count.
        replaced, not_air, not_buried = rows & (1 << height) - 1, rows >> row_bits, rows >> 2 * row_bits
        return Profile(low_y, height, (air | replaced) & ~not_air, (buried | replaced) & ~not_buried)


@lru_cache(maxsize=16)
def _uniform_chunk(packed: int) -> Cells:
    """Returns a chunk that repeats one cell. One array for all air or all rock stays in the CPU's cache."""
    return cells_of_raw(packed.to_bytes(CELL_BYTES, "little") * CHUNK_CELLS)


def _origin_in(listed: ListedBrick, grid: Grid) -> Vector:
    """The grid's, as counted from the brick's first cell."""
    (x0, y0, z0), (x, y, z) = grid.origin_cell, listed.first_chunk
    return x0 - x * CHUNK_SIZE, y0 - y * CHUNK_SIZE, z0 - z * CHUNK_SIZE
