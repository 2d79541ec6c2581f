"""The world as of one revision: stored ground over generated ground, and the one way to read cells."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from chunkserve.terrain.generator import Generator
from chunkserve.voxels.arrays import IntegerRows, WritableCells
from chunkserve.voxels.cell import AIR
from chunkserve.voxels.coordinates import CHUNK_SHIFT, CHUNK_SIZE, Box, Grid, Vector, first_cell
from chunkserve.voxels.materials import material_table
from chunkserve.voxels.palette import Palette
from chunkserve.voxels.size import WorldSize
from chunkserve.voxels.volume import Profile, Volume, empty_cells
from chunkserve.world.edit_index import EditIndex, as_bytes
from chunkserve.world.index_runs import BRICK_SHIFT, ChunkBox, Digests
from chunkserve.world.overlap import lay_over
from chunkserve.world.stored_chunks import MAX_PRELOADED_CHUNKS, StoredChunks
from chunkserve.world.summaries.brick_layout import BRICK_CELLS, bricks_of_keys, slots_in, slots_of
from chunkserve.world.summaries.bricks import Brick, Bricks, ListedBrick
from chunkserve.world.summaries.painting import paint_summaries, paint_tag_runs
from chunkserve.world.summaries.summary import (
    BRICK_CHUNKS,
    UNEDITED_SLOT,
    lossy_slots,
    mark_summarized_materials,
    summarize_layers,
)


@dataclass(frozen=True, slots=True)
class Snapshot(Volume):
    revision: int
    palette: Palette
    # A hash of all that shapes answers apart from edits: seed, generator, settings and palette.
    fingerprint: bytes
    generator: Generator
    edits: EditIndex
    stored_chunks: StoredChunks
    bricks: Bricks

    @property
    def size(self) -> WorldSize:  # type: ignore[override]
        return self.generator.size

    def unedited(self) -> "Snapshot":
        """Reads the same where a stamp is all zeros, and is spared looking for edits."""
        return replace(self, edits=EditIndex(self.size)) if len(self.edits) else self

    def classify(self, grid: Grid) -> Profile:
        return self._with_stored(self.generator.classify(grid), grid.box)

    def classify_box(self, box: Box) -> Profile:
        return self._with_stored(self.generator.classify_box(box), box)

    def fill(self, grid: Grid, out: WritableCells) -> None:
        """Edited chunks are read from their own files or rows."""
        box = grid.box
        chunks, digests = self.edits.chunks_in(box)
        if len(chunks) < box.chunk_count:
            self.generator.fill(grid, out)
        self._lay_over(grid, out, chunks, digests)

    def sample_shapes(self, grid: Grid) -> WritableCells:
        """As `sample`, but stored cells may lack their tag, and whole cubes their rotation. Far quicker."""
        x0, y0, z0, x1, y1, z1 = box = _chunk_box(grid.box)
        (bricks, stored_chunks), out = self._bricks_touching(box), empty_cells(grid)
        if stored_chunks < (x1 + 1 - x0) * (y1 + 1 - y0) * (z1 + 1 - z0):
            self.generator.fill(grid, out)
        for listed, brick, _ in bricks:
            slot = paint_summaries(brick.words, brick.table, _origin_in(listed, grid), grid.step, out)
            if slot != UNEDITED_SLOT:
                raise brick.failures[slot]
        return out

    def sample_in_bulk(self, grid: Grid) -> WritableCells:
        """As `sample`, for a large grid with a step of 1. It reads only chunks whose sketch is lossy."""
        out = self.sample_shapes(grid)
        for listed, brick, inside in self._bricks_touching(_chunk_box(grid.box))[0]:
            paint_tag_runs(brick.words, brick.table, _origin_in(listed, grid), out)
            wanted, lossy = slots_in(inside), lossy_slots(brick.words, brick.table).tolist()
            if slots := [slot for slot in lossy if wanted >> slot & 1]:
                brick_box = Grid(first_cell(listed.first_chunk), (BRICK_CELLS,) * 3).box
                chunks, digests = self.edits.chunks_in(brick_box)
                is_lossy = np.isin(slots_of(chunks), slots)
                self._lay_over(grid, out, chunks[is_lossy], digests[is_lossy])
        return out

    def chunk(self, chunk: Vector) -> bytes:
        return self.sample(Grid.of_chunk(chunk)).tobytes()

    def stamp(self, box: Box) -> bytes:
        """Changes if, and only if, the content of an edited chunk in the box does. All zeros for none."""
        return self.stamps(np.array([(*box.min, *box.max)], np.int64)).tobytes()

    def stamps(self, boxes: IntegerRows) -> Digests:
        return self.edits.stamps(boxes)

    def used_materials(self) -> set[int]:
        """The ids in stored cells. It reads every brick, and raises if a chunk has no sketch."""
        is_used = material_table()
        for _, brick in self._bricks_at(bricks_of_keys(self.edits.keys())):
            for failure in brick.failures.values():
                raise failure
            mark_summarized_materials(brick.words, is_used)
        return set(np.flatnonzero(is_used).tolist()) - {AIR}

    def store_bricks(self, places: Iterable[Vector]) -> None:
        for place, brick in self._bricks_at(places):
            if not brick.is_stored:
                self.bricks.store(place, brick.words)

    def _lay_over(self, grid: Grid, out: WritableCells, chunks: IntegerRows, digests: Digests) -> None:
        for start in range(0, len(chunks), MAX_PRELOADED_CHUNKS):
            some = slice(start, start + MAX_PRELOADED_CHUNKS)
            some_chunks, some_digests = chunks[some].tolist(), as_bytes(digests[some])
            keys = list(map(self.size.key_of, some_chunks))
            self.stored_chunks.preload(dict(zip(keys, some_digests, strict=True)))
            for chunk, key, digest in zip(some_chunks, keys, some_digests, strict=True):
                lay_over(grid, out, chunk, self.stored_chunks.get(key, digest))

    def _bricks_at(self, places: Iterable[Vector]) -> Iterator[tuple[Vector, Brick]]:
        for x, y, z in places:
            for listed in self.bricks.listed(self.edits, self.revision, self.fingerprint, (x, z, x, z)):
                if listed.place[1] == y:
                    yield listed.place, self.bricks.get(self.edits, listed, self.palette.buries)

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
        if not (bricks := self._bricks_touching(chunk_box := _chunk_box(box))[0]):
            return generated
        layers = chunk_box[4] + 1 - chunk_box[1]
        counts, heights = np.zeros(layers, np.int64), np.zeros((3, layers), np.uint16)
        for _, brick, inside in bricks:
            summarize_layers(brick.table, inside, counts, heights)
        low_y, height, air, buried = generated
        rows = int.from_bytes(heights.tobytes(), "little") >> low_y % CHUNK_SIZE
        row_bits = layers * CHUNK_SIZE
        # Where every chunk of a layer is stored, what the generator would have put there does not count.
        replaced, not_air, not_buried = rows & (1 << height) - 1, rows >> row_bits, rows >> 2 * row_bits
        return Profile(low_y, height, (air | replaced) & ~not_air, (buried | replaced) & ~not_buried)


def _chunk_box(box: Box) -> ChunkBox:
    ((x0, y0, z0), (x1, y1, z1)), shift = box, CHUNK_SHIFT
    return x0 >> shift, y0 >> shift, z0 >> shift, x1 >> shift, y1 >> shift, z1 >> shift


def _origin_in(listed: ListedBrick, grid: Grid) -> Vector:
    """The grid's, as counted from the brick's first cell."""
    (x0, y0, z0), (x, y, z) = grid.origin_cell, listed.first_chunk
    return x0 - x * CHUNK_SIZE, y0 - y * CHUNK_SIZE, z0 - z * CHUNK_SIZE
