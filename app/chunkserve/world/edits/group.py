"""The changes that share one commit."""

from functools import lru_cache

from chunkserve.runtime.cache import Section
from chunkserve.voxels.arrays import Cells, IntegerRows
from chunkserve.voxels.coordinates import CHUNK_BYTES, CHUNK_CELLS, Grid
from chunkserve.voxels.size import chunk_of_key
from chunkserve.world.edit_index import UNEDITED
from chunkserve.world.edits.changes import ChangedCells
from chunkserve.world.history.records import NewEntry
from chunkserve.world.history.segments import new_segments
from chunkserve.world.index_runs import Digests
from chunkserve.world.snapshot import Snapshot
from chunkserve.world.stored_chunks import cells_of_raw
from chunkserve_storage.store import Commit, Store

_WRITTEN = b"written in group"


class CommitGroup:
    def __init__(
        self, store: Store, snapshot: Snapshot, generated_cache: Section[Cells], newest_id: int | None = None
    ) -> None:
        """`newest_id` is that of the stored history, if the caller knows it."""
        self.store = store
        self.snapshot = snapshot
        self.commit = Commit()
        # Each counts once for each change to it.
        self.changed_chunk_count = 0
        self._generated_cache = generated_cache
        self._entries: list[NewEntry] = []
        self._newest_stored_id = newest_id
        self._digests: dict[int, bytes] = {}

    def has_written(self, key: int) -> bool:
        return key in self.commit.raws or key in self.commit.reverted

    def chunk_and_generated(self, key: int) -> tuple[Cells, Cells]:
        """The chunk as the changes so far have left it, and as the generator makes it."""
        digest = self._digests.get(key) or self.snapshot.edits.digests_by_key([key])[key]
        generated = self._generated_cells(key)
        if raw := self.commit.raws.get(key):
            return cells_of_raw(raw), generated
        is_edited = digest != UNEDITED and key not in self.commit.reverted
        return self.snapshot.stored_chunks.get(key, digest) if is_edited else generated, generated

    def look_up(self, keys: list[int]) -> None:
        """Makes `chunk_and_generated` far quicker for these."""
        self._digests |= self.snapshot.edits.digests_by_key(keys)

    def stamps(self, boxes: IntegerRows) -> Digests:
        """As the snapshot's, but unlike any of those for a box that the changes so far have written in."""
        written = dict.fromkeys([*self.commit.raws, *self.commit.reverted], _WRITTEN)
        return self.snapshot.edits.updated(written).stamps(boxes)

    def put_chunk(self, key: int, cells: Cells, generated: Cells) -> None:
        if (raw := cells.tobytes()).startswith(generated.data):  # equal, with no copy to compare
            self.commit.raws.pop(key, None)
            self.commit.reverted.add(key)
        else:
            self.commit.reverted.discard(key)
            self.commit.raws[key] = raw

    def next_id(self) -> int:
        if self._newest_stored_id is None:
            self._newest_stored_id = self.store.history.newest_id()
        return self._newest_stored_id + len(self._entries) + 1

    def add_entry(self, author: str, cells: ChangedCells) -> None:
        self._entries.append(NewEntry(self.next_id(), author, cells))
        self.changed_chunk_count += len(cells.parts)

    def finish(self) -> Commit:
        self.commit.history = new_segments(self._entries, self.snapshot.revision + 1)
        self._entries.clear()
        return self.commit

    def _generated_cells(self, key: int) -> Cells:
        if (cells := self._generated_cache.get(key)) is None:
            cells = self.snapshot.generator.sample(Grid.of_chunk(chunk_of_key(key)))
            if is_uniform := (cells == (first := cells.item(0))).all():
                cells = _uniform_chunk(first)
            self._generated_cache.put(key, cells, 0 if is_uniform else CHUNK_BYTES)
        return cells


@lru_cache(maxsize=16)
def _uniform_chunk(packed: int) -> Cells:
    """Most generated chunks are all air or all rock. One array for them all stays in the CPU's cache."""
    return cells_of_raw(packed.to_bytes(4, "little") * CHUNK_CELLS)
