"""The changes that share one commit."""

from collections.abc import Iterator

from chunkserve.voxels.arrays import Cells
from chunkserve.voxels.boxes import CellBoxes
from chunkserve.world.edits.changes import ChangedCells
from chunkserve.world.history.records import NewEntry
from chunkserve.world.history.segments import new_segments
from chunkserve.world.index_runs import Digests
from chunkserve.world.snapshot import Snapshot
from chunkserve.world.stored_chunks import cells_of_raw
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

    def stamps(self, boxes: CellBoxes) -> Digests:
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

    def add_entry(self, author: str, cells: ChangedCells, cause: int = 0) -> None:
        self._entries.append(NewEntry(self.next_id(), author, cells, cause))
        self.changed_chunk_count += len(cells.parts)

    def finish(self) -> Commit:
        self.commit.history = new_segments(self._entries, self.snapshot.revision + 1)
        self._entries.clear()
        return self.commit
