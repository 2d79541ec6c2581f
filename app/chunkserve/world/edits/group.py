"""The changes that share one commit."""

from collections.abc import Iterator

from chunkserve.formats.chunk_data import ChunkData
from chunkserve.voxels.arrays import Cells
from chunkserve.voxels.boxes import CellBoxes
from chunkserve.world.edits.changes import ChangedCells
from chunkserve.world.history.records import NewEntry
from chunkserve.world.history.segments import new_segments
from chunkserve.world.index_runs import Digests
from chunkserve.world.snapshot import Snapshot
from chunkserve.world.stored_chunks import cells_of_raw
from chunkserve_storage.keys import DATA, is_data_key
from chunkserve_storage.store import Commit, Damaged, Store

_WRITTEN = b"written in group"


class CommitGroup:
    """Collects the chunks and the entries of several changes into one commit."""

    def __init__(self, store: Store, snapshot: Snapshot, newest_id: int | None = None) -> None:
        """`newest_id` is that of the stored history, if the caller knows it."""
        self.store = store
        self.snapshot = snapshot
        self.commit = Commit()
        # Each counts once for each change to it.
        self.changed_chunk_count = 0
        self._entries: list[NewEntry] = []
        self._data: dict[int, ChunkData] = {}
        self._newest_stored_id = newest_id

    def has_written(self, key: int) -> bool:
        return key in self.commit.raws or key in self.commit.reverted

    def whole_chunks(self, keys: list[int]) -> Iterator[tuple[Cells, Cells]]:
        """Yields each chunk as the changes so far have left it, and as the generator makes it."""
        for key, (cells, generated) in zip(keys, self.snapshot.whole_chunks(keys), strict=True):
            if raw := self.commit.raws.get(key):
                cells = cells_of_raw(raw)
            elif key in self.commit.reverted:
                cells = generated
            elif isinstance(cells, Damaged):
                raise cells
            yield cells, generated

    @property
    def has_data(self) -> bool:
        return bool(self._data) or len(self.snapshot.data_index) > 0

    def keys_with_data(self, keys: list[int]) -> set[int]:
        """It may also return chunks whose data the changes so far have removed."""
        return self.snapshot.keys_with_data(keys) | self._data.keys() & keys

    def chunk_data(self, key: int) -> ChunkData:
        return self._data.get(key) or self.snapshot.chunk_data(key)

    def stamps(self, boxes: CellBoxes) -> Digests:
        """Stamps of cells and data together, unlike any of the snapshot's for a box that was written in."""
        keys = [key & ~DATA for key in (*self.commit.raws, *self.commit.reverted)]
        of_cells = self.snapshot.edits.updated(dict.fromkeys(keys, _WRITTEN)).stamps(boxes)
        return of_cells + self.snapshot.data_index.stamps(boxes)

    def put_chunk(self, key: int, cells: Cells, generated: Cells) -> None:
        is_generated = (raw := cells.tobytes()).startswith(generated.data)  # equal, with no copy to compare
        self._put(key, b"" if is_generated else raw)

    def put_data(self, key: int, record: ChunkData) -> None:
        self._data[key] = record
        self._put(key | DATA, record.raw)

    def next_id(self) -> int:
        if self._newest_stored_id is None:
            self._newest_stored_id = self.store.history.newest_id()
        return self._newest_stored_id + len(self._entries) + 1

    def add_entry(self, author: str, cells: ChangedCells, cause: int = 0) -> None:
        self._entries.append(NewEntry(self.next_id(), author, cells, cause))
        self.changed_chunk_count += len(cells.parts)

    def finish(self) -> Commit:
        self.commit.history = new_segments(self._entries, self.snapshot.revision + 1)
        self._entries.clear()
        # Readers of the new revision then find these without asking the store.
        for key, raw in self.commit.raws.items():
            if is_data_key(key):
                self.snapshot.stored_chunks.hold_data(self.commit.digests[key], self._data[key & ~DATA])
            else:
                self.snapshot.stored_chunks.hold(self.commit.digests[key], raw)
        return self.commit

    def _put(self, key: int, raw: bytes) -> None:
        if raw:
            self.commit.reverted.discard(key)
            self.commit.raws[key] = raw
        else:
            self.commit.raws.pop(key, None)
            self.commit.reverted.add(key)
