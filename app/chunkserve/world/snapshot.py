"""The world as of one revision: stored ground over generated ground, and the one way to read cells."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from chunkserve.terrain.generator import Generator
from chunkserve.voxels.arrays import IntegerRows, WritableCells
from chunkserve.voxels.cell import AIR
from chunkserve.voxels.coordinates import CHUNK_SIZE, Box, Grid, Vector, chunk_of
from chunkserve.voxels.palette import Palette
from chunkserve.voxels.size import WorldSize
from chunkserve.voxels.volume import Profile, Volume, empty_cells
from chunkserve.world.bricks import BRICK_CELLS, Brick, Bricks, box_of_brick, bricks_of_keys, slots_in
from chunkserve.world.edit_index import EditIndex
from chunkserve.world.index_runs import Digests
from chunkserve.world.overlap import lay_over, overlap
from chunkserve.world.sketches import (
    BRICK_CHUNKS,
    UNEDITED_SLOT,
    lossy_slots,
    mark_sketched_materials,
    paint_sketches,
    summarize_layers,
)
from chunkserve.world.stored_chunks import StoredChunks

# They keep bricks alive beyond the cache's budget.
_MOST_RECENT_BOXES, _MOST_BRICKS_IN_A_RECENT_BOX = 32, 8
_ALL_HEIGHTS = (1 << CHUNK_SIZE) - 1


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
    # By their first and last brick, those of the latest boxes: neighbouring reads mostly need the same.
    _recent_bricks: dict[tuple[int, ...], list[tuple[Vector, Brick]]] = field(
        default_factory=dict, init=False
    )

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
        for chunk, digest in zip(chunks.tolist(), digests, strict=True):
            lay_over(grid, out, chunk, self.raws.get(self.size.key_of(chunk), digest.tobytes()))

    def sample_shapes(self, grid: Grid) -> WritableCells:
        """As `sample`, but stored cells may lack their tag, and whole cubes their rotation. Far quicker."""
        box, (x0, y0, z0), out = grid.box, grid.origin_cell, empty_cells(grid)
        bricks = self._bricks_touching(box)
        if not bricks or sum(count for _, _, count in bricks) < box.chunk_count:
            self.generator.fill(grid, out)
        for (x, y, z), brick, _ in bricks:
            origin_cell = x0 - x * BRICK_CELLS, y0 - y * BRICK_CELLS, z0 - z * BRICK_CELLS
            if (
                slot := paint_sketches(brick.words, brick.table, origin_cell, grid.step, out)
            ) != UNEDITED_SLOT:
                raise brick.failures[slot]
        return out

    def sample_in_bulk(self, grid: Grid) -> WritableCells:
        """As `sample`, for a large grid. Only chunks whose sketches lost something are read one by one."""
        out = self.sample_shapes(grid)
        for place, brick, _ in self._bricks_touching(grid.box):
            slots = lossy_slots(brick.words, brick.table)
            x, z, y = np.unravel_index(slots, (BRICK_CHUNKS,) * 3)
            if lossy := set(
                map(tuple, (np.column_stack([x, y, z]) + np.multiply(place, BRICK_CHUNKS)).tolist())
            ):
                chunks, digests = self.edits.chunks_in(box_of_brick(place))
                for chunk, digest in zip(map(tuple, chunks.tolist()), digests, strict=True):
                    if chunk in lossy and overlap(grid, chunk):
                        lay_over(grid, out, chunk, self.raws.get(self.size.key_of(chunk), digest.tobytes()))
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
        for _, brick in self._every_brick():
            for failure in brick.failures.values():
                raise failure
            mark_sketched_materials(brick.words, is_used)
        return set(np.flatnonzero(is_used).tolist()) - {AIR}

    def store_bricks(self, places: Iterable[Vector]) -> None:
        for place, brick in self._bricks_at(places):
            self.bricks.store(place, brick.words)

    def sketch_all(self) -> None:
        """Spares the first readers of chunks that came with no sketches."""
        for _ in self._every_brick():
            pass

    def _every_brick(self) -> Iterator[tuple[Vector, Brick]]:
        return self._bricks_at(bricks_of_keys(self.edits.keys()))

    def _bricks_at(self, places: Iterable[Vector]) -> Iterator[tuple[Vector, Brick]]:
        for place in places:
            yield from self._bricks_in(box_of_brick(place))

    def _bricks_in(self, box: Box) -> Iterator[tuple[Vector, Brick]]:
        """With their unwrapped places."""
        places, stamps = self.edits.bricks_in(box)
        around = self.size.cells // BRICK_CELLS
        for (x, y, z), stamp in zip(places.tolist(), stamps, strict=True):
            wrapped, named = (x % around, y, z % around), stamp.tobytes() + self.fingerprint
            yield (x, y, z), self.bricks.get(self.edits, wrapped, named, self.palette.buries)

    def _bricks_touching(self, box: Box) -> list[tuple[Vector, Brick, int]]:
        """Those with edited chunks in the box, and how many."""
        if not len(self.edits):
            return []
        (x0, y0, z0), (x1, y1, z1), found = chunk_of(box.min), chunk_of(box.max), []
        span = tuple(chunk // BRICK_CHUNKS for chunk in (x0, y0, z0, x1, y1, z1))
        if (bricks := self._recent_bricks.get(span)) is None:
            bricks = list(self._bricks_in(box))
            if len(self._recent_bricks) >= _MOST_RECENT_BOXES:
                self._recent_bricks.clear()
            if len(bricks) <= _MOST_BRICKS_IN_A_RECENT_BOX and not any(brick.failures for _, brick in bricks):
                self._recent_bricks[span] = bricks
        for place, brick in bricks:
            x, y, z = place[0] * BRICK_CHUNKS, place[1] * BRICK_CHUNKS, place[2] * BRICK_CHUNKS
            if inside := brick.stored & slots_in((x0 - x, y0 - y, z0 - z), (x1 - x, y1 - y, z1 - z)):
                found.append((place, brick, inside.bit_count()))
        return found

    def _with_stored(self, generated: Profile, box: Box) -> Profile:
        if not (bricks := self._bricks_touching(box)):
            return generated
        (x0, y0, z0), (x1, y1, z1) = chunk_of(box.min), chunk_of(box.max)
        layers = np.full((y1 + 1 - y0, 3), (0, _ALL_HEIGHTS, _ALL_HEIGHTS), np.int64)
        for place, brick, _ in bricks:
            x, y, z = place[0] * BRICK_CHUNKS, place[1] * BRICK_CHUNKS, place[2] * BRICK_CHUNKS
            summarize_layers(brick.table, (x0 - x, y0 - y, z0 - z, x1 - x, y1 - y, z1 - z), layers)
        # Where every chunk of a layer is stored, what the generator would have put there does not count.
        layers[:, 0] = (layers[:, 0] == (x1 + 1 - x0) * (z1 + 1 - z0)) * _ALL_HEIGHTS
        replaced, air, buried = (
            int.from_bytes(bits.tobytes(), "little") >> box.min[1] % CHUNK_SIZE
            for bits in layers.T.astype("<u2")
        )
        replaced &= (1 << generated.height) - 1
        return generated._replace(
            air=(generated.air | replaced) & air, buried=(generated.buried | replaced) & buried
        )
