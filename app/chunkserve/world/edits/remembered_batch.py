"""Lets a batch do its work in a trial, so that the write lock is held only to copy the result."""

from chunkserve.voxels.coordinates import Grid, Vector
from chunkserve.world.edits.batch import EditBatch
from chunkserve.world.edits.changes import ChangedCells
from chunkserve.world.edits.draft import Draft


class RememberedBatch:
    """A batch whose ops run again only if one of its chunks has changed since they last ran."""

    def __init__(self, batch: EditBatch, chunks: set[Vector]) -> None:
        """`chunks` are all that the batch reads or writes."""
        self._batch = batch
        self._boxes = [Grid.of_chunk(chunk).box for chunk in chunks]
        self._stamps: list[bytes] | None = None
        self._changes = ChangedCells()

    def apply(self, draft: Draft) -> None:
        if (stamps := draft.stamps_before(self._boxes)) != self._stamps:
            self._batch.apply(draft)
            self._stamps, self._changes = stamps, draft.changes()
            return
        changes = self._changes.chunks
        draft.stacked_chunks([draft.snapshot.size.key_of(change.chunk) for change in changes])  # in one read
        for change in changes:
            draft.put_change(change)
