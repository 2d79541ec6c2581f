"""The world as of one revision: stored ground over generated ground, and the one way to read cells."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from chunkserve.terrain.generator import Generator
from chunkserve.voxels.arrays import IntegerRows, WritableCells
from chunkserve.voxels.cell import AIR
from chunkserve.voxels.coordinates import CHUNK_SHIFT, CHUNK_SIZE, Box, Grid, Vector, chunk_of
from chunkserve.voxels.palette import Palette
from chunkserve.voxels.size import WorldSize
from chunkserve.voxels.volume import Profile, Volume, empty_cells
from chunkserve.world.bricks import (
    BRICK_CELLS,
    Brick,
    Bricks,
    box_of_brick,
    bricks_of_keys,
    slots_in,
    slots_of,
)
from chunkserve.world.edit_index import EditIndex, as_bytes
from chunkserve.world.index_runs import BRICK_SHIFT, ChunkBox, Digests
from chunkserve.world.overlap import lay_over
from chunkserve.world.sketch_painting import paint_marks, paint_sketches
from chunkserve.world.sketches import (
    BRICK_CHUNKS,
    UNEDITED_SLOT,
    lossy_slots,
    mark_sketched_materials,
    summarize_layers,
)
from chunkserve.world.stored_chunks import MOST_PRELOADED_CHUNKS, StoredChunks


@dataclass(frozen=True, slots=True)
class Snapshot(Volume):
    revision: int
    palette: Palette
    # A hash of all that shapes answers apart from edits: seed, generator, settings and palette.
    fingerprint: bytes
    generator: Generator
    edits: EditIndex
    raws: StoredChunks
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
        (x0, y0, z0), (nx, ny, nz), step = grid
        x1, y1, z1 = x0 + (nx - 1) * step, y0 + ny - 1, z0 + (nz - 1) * step
        box = (
            x0 >> CHUNK_SHIFT,
            y0 >> CHUNK_SHIFT,
            z0 >> CHUNK_SHIFT,
            x1 >> CHUNK_SHIFT,
            y1 >> CHUNK_SHIFT,
            z1 >> CHUNK_SHIFT,
        )
        bricks, stored_chunks = self._bricks_touching(box)
        out = empty_cells(grid)
        if stored_chunks < (box[3] + 1 - box[0]) * (box[4] + 1 - box[1]) * (box[5] + 1 - box[2]):
            self.generator.fill(grid, out)
        for (x, y, z), brick, _ in bricks:
            origin_cell = x0 - x * BRICK_CELLS, y0 - y * BRICK_CELLS, z0 - z * BRICK_CELLS
            if (slot := paint_sketches(brick.words, brick.table, origin_cell, step, out)) != UNEDITED_SLOT:
                raise brick.failures[slot]
        return out

    def sample_in_bulk(self, grid: Grid) -> WritableCells:
        """As `sample`, for a large grid with a step of 1. It reads only chunks whose sketch is lossy."""
        out, (x0, y0, z0) = self.sample_shapes(grid), grid.origin_cell
        for (x, y, z), brick, inside in self._bricks_touching(_chunk_box(grid.box))[0]:
            origin_cell = x0 - x * BRICK_CELLS, y0 - y * BRICK_CELLS, z0 - z * BRICK_CELLS
            paint_marks(brick.words, brick.table, origin_cell, out)
            wanted = slots_in(inside)
            if slots := [
                slot for slot in lossy_slots(brick.words, brick.table).tolist() if wanted >> slot & 1
            ]:
                chunks, digests = self.edits.chunks_in(box_of_brick((x, y, z)))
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
        is_used = np.zeros(256, np.uint8)
        for _, brick in self._bricks_at(bricks_of_keys(self.edits.keys())):
            for failure in brick.failures.values():
                raise failure
            mark_sketched_materials(brick.words, is_used)
        return set(np.flatnonzero(is_used).tolist()) - {AIR}

    def store_bricks(self, places: Iterable[Vector]) -> None:
        for place, brick in self._bricks_at(places):
            if not brick.is_stored:
                self.bricks.store(place, brick.words)

    def _lay_over(self, grid: Grid, out: WritableCells, chunks: IntegerRows, digests: Digests) -> None:
        for start in range(0, len(chunks), MOST_PRELOADED_CHUNKS):
            some = slice(start, start + MOST_PRELOADED_CHUNKS)
            some_chunks, some_digests = chunks[some].tolist(), as_bytes(digests[some])
            keys = list(map(self.size.key_of, some_chunks))
            self.raws.preload(dict(zip(keys, some_digests, strict=True)))
            for chunk, key, digest in zip(some_chunks, keys, some_digests, strict=True):
                lay_over(grid, out, chunk, self.raws.get(key, digest))

    def _bricks_at(self, places: Iterable[Vector]) -> Iterator[tuple[Vector, Brick]]:
        for x, y, z in places:
            for _, wrapped, stamp in self.bricks.listed(
                self.edits, self.revision, self.fingerprint, (x, z, x, z)
            ):
                if wrapped[1] == y:
                    yield wrapped, self.bricks.get(self.edits, wrapped, stamp, self.palette.buries)

    def _bricks_touching(self, box: ChunkBox) -> tuple[list[tuple[Vector, Brick, ChunkBox]], int]:
        """Those with edited chunks in the box, and how many chunks that makes.

        Each comes with its unwrapped place, and the box as counted from its first chunk.
        """
        if not len(edits := self.edits):
            return [], 0
        (x0, y0, z0, x1, y1, z1), shift = box, BRICK_SHIFT
        span, found, chunk_count = (x0 >> shift, z0 >> shift, x1 >> shift, z1 >> shift), [], 0
        for place, wrapped, stamp in self.bricks.listed(edits, self.revision, self.fingerprint, span):
            x, y, z = place[0] << shift, place[1] << shift, place[2] << shift
            if y0 - BRICK_CHUNKS < y <= y1:
                brick = self.bricks.get(edits, wrapped, stamp, self.palette.buries)
                inside = x0 - x, y0 - y, z0 - z, x1 - x, y1 - y, z1 - z
                if slots := brick.edited_slots & slots_in(inside):
                    found.append((place, brick, inside))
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
        rows, row_bits = (
            int.from_bytes(heights.tobytes(), "little") >> low_y % CHUNK_SIZE,
            layers * CHUNK_SIZE,
        )
        # Where every chunk of a layer is stored, what the generator would have put there does not count.
        replaced, not_air, not_buried = rows & (1 << height) - 1, rows >> row_bits, rows >> 2 * row_bits
        return Profile(low_y, height, (air | replaced) & ~not_air, (buried | replaced) & ~not_buried)


def _chunk_box(box: Box) -> ChunkBox:
    return *chunk_of(box.min), *chunk_of(box.max)
