"""A batch of edits as users write it, its limits, and the change that it makes."""

import math
from collections.abc import Iterable, Iterator
from typing import Annotated

from pydantic import Field, StrictBool

from chunkserve.errors import Problem
from chunkserve.voxels.coordinates import CHUNK_CELLS, MAX_CELL_Y, MIN_CELL_Y, Box, Grid, Vector
from chunkserve.world.edits.draft import Draft
from chunkserve.world.edits.fields import Strict
from chunkserve.world.edits.ops import Copy, Op
from chunkserve.world.overlap import chunks_of

MAX_BATCH_BYTES = 1 << 20
MAX_OPS = 4096
MAX_CHUNKS = 1024
MAX_CELLS = MAX_CHUNKS * CHUNK_CELLS
# Each op counts the whole objects that it leaves, so that many small ops on large objects are bounded too.
MAX_WRITTEN_DATA_BYTES = 64 << 20


class EditBatch(Strict):
    """A list of ops that commit together or not at all."""

    ops: Annotated[list[Op], Field(max_length=MAX_OPS)]
    # Left out of a batch's digest unless it is true, as idempotency keys outlive an upgrade.
    partial: StrictBool = Field(
        False,
        description="Leave the cells that may not be changed, in place of refusing the batch.",
        exclude_if=lambda partial: not partial,
    )

    def written_boxes(self) -> Iterator[tuple[int, Box]]:
        """Each with the number of its op."""
        return enumerate(op.box for op in self.ops)

    def copied_boxes(self) -> Iterator[tuple[int, Box]]:
        return ((number, op.source) for number, op in enumerate(self.ops) if isinstance(op, Copy))

    def cell_count(self) -> int:
        """Summed over the ops. A sphere counts as the box around it."""
        return sum(math.prod(Grid.of_box(op.box).shape) for op in self.ops)

    def check_limits(self) -> set[Vector]:
        """Gives the chunks that it may change or copies from."""
        if (count := self.cell_count()) > MAX_CELLS:
            raise Problem(
                f"the batch covers {count:,} cells, and the limit is {MAX_CELLS:,}", limit=MAX_CELLS
            )
        written = _check_boxes(self.written_boxes(), "touches")
        return written | _check_boxes(self.copied_boxes(), "copies from")

    def apply(self, draft: Draft) -> int:
        """Counts the cells that end up changed."""
        draft.data.max_written_bytes = min(draft.data.max_written_bytes, MAX_WRITTEN_DATA_BYTES)
        draft.skipped = 0 if self.partial else None
        for number, op in enumerate(self.ops):
            try:
                op.apply(draft)
                draft.data.follow(op.box)
            except Problem as problem:
                problem.detail = f"ops.{number}: {problem.detail}"
                problem.members["op"] = number
                raise
        return len(draft.changes())


def _check_boxes(numbered_boxes: Iterable[tuple[int, Box]], verb: str) -> set[Vector]:
    chunks: set[Vector] = set()
    for number, box in numbered_boxes:
        if box.min[1] < MIN_CELL_Y or box.max[1] > MAX_CELL_Y:
            y = box.min[1] if box.min[1] < MIN_CELL_Y else box.max[1]
            raise Problem(
                f"ops.{number} reaches y = {y}, and the world's height is {MIN_CELL_Y} to {MAX_CELL_Y}",
                op=number,
            )
        for chunk in chunks_of(box):
            chunks.add(chunk)
            if len(chunks) > MAX_CHUNKS:
                raise Problem(
                    f"the batch {verb} more than the limit of {MAX_CHUNKS:,} chunks", limit=MAX_CHUNKS
                )
    return chunks
