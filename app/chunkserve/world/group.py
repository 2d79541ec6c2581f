"""The changes that share one commit."""

from functools import cached_property

import numpy as np

from chunkserve.runtime.cache import Section
from chunkserve.voxels.arrays import Cells, IntegerRows
from chunkserve.voxels.coordinates import CHUNK_BYTES, CHUNK_SHAPE, Grid
from chunkserve.voxels.size import chunk_of_key
from chunkserve.world.changes import ChangedCells
from chunkserve.world.edit_index import UNEDITED
from chunkserve.world.history.records import NewEntry
from chunkserve.world.history.segments import new_segments
from chunkserve.world.index_runs import Digests
from chunkserve.world.snapshot import Snapshot
from chunkserve_storage.store import Commit, Store

_WRITTEN = b"written in group"


class Group:
    def __init__(self, store: Store, snapshot: Snapshot, generated_cache: Section[Cells]) -> None:
        self.store = store
        self.snapshot = snapshot
        self.commit = Commit()
        # Each counts once for each change to it.
        self.changed_chunk_count = 0
        self._generated_cache = generated_cache
        self._entries: list[NewEntry] = []
        self._digests: dict[int, bytes] = {}

    def has_written(self, key: int) -> bool:
        return key in self.commit.raws or key in self.commit.reverted

    def edited_cells(self, key: int) -> Cells | None:
        """As the changes so far have left the chunk. None if it is the generator's."""
        if raw := self.commit.raws.get(key):
            return np.frombuffer(raw, "<u4").reshape(CHUNK_SHAPE)
        if (digest := self._digests.get(key)) is None:
            _, digests = self.snapshot.edits.chunks_in(Grid.of_chunk(chunk_of_key(key)).box)
            digest = digests.tobytes() or UNEDITED
        return (
            None if key in self.commit.reverted or digest == UNEDITED else self.snapshot.raws.get(key, digest)
        )

    def look_up(self, keys: list[int]) -> None:
        """Makes `edited_cells` far quicker for these."""
        digests = self.snapshot.edits.digests_of(np.array(keys, np.int64))
        self._digests.update(zip(keys, digests.view(f"V{len(UNEDITED)}").ravel().tolist(), strict=True))

    def stamps(self, boxes: IntegerRows) -> Digests:
        """As the snapshot's, but unlike any of those for a box that the changes so far have written in."""
        written = dict.fromkeys([*self.commit.raws, *self.commit.reverted], _WRITTEN)
        return self.snapshot.edits.updated(written).stamps(boxes)

    def generated_cells(self, key: int) -> Cells:
        if (cells := self._generated_cache.get(key)) is None:
            cells = self.snapshot.generator.sample(Grid.of_chunk(chunk_of_key(key)))
            self._generated_cache.put(key, cells, CHUNK_BYTES)
        return cells

    def put_chunk(self, key: int, cells: Cells, generated: Cells) -> None:
        if (raw := cells.tobytes()).startswith(generated.data):  # equal, with no copy to compare
            self.commit.raws.pop(key, None)
            self.commit.reverted.add(key)
        else:
            self.commit.reverted.discard(key)
            self.commit.raws[key] = raw

    def next_id(self) -> int:
        return self._newest_stored_id + len(self._entries) + 1

    def add_entry(self, author: str, cells: ChangedCells) -> None:
        self._entries.append(NewEntry(self.next_id(), author, cells))
        self.changed_chunk_count += len(cells.chunks)

    def finish(self) -> Commit:
        self.commit.history = new_segments(self._entries, self.snapshot.revision + 1)
        self._entries.clear()
        return self.commit

    @cached_property
    def _newest_stored_id(self) -> int:
        return self.store.history.newest_id()
