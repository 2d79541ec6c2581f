"""Undoes entries, newest first. A cell is put back only if it still holds what the entry left."""

from collections import Counter, defaultdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from chunkserve.errors import Problem, Trimmed
from chunkserve.voxels.cell import AIR
from chunkserve.voxels.coordinates import CHUNK_SIZE, Vector
from chunkserve.voxels.palette import Palette
from chunkserve.world.authors import FALLING
from chunkserve.world.chunk_changes import ChunkChange
from chunkserve.world.draft import Draft
from chunkserve.world.history.pages import missing_entry, time_text
from chunkserve.world.history.reading import Selection
from chunkserve.world.history.requests import MAX_ROLLBACK_ENTRIES
from chunkserve.world.history.search import History
from chunkserve.world.receipts import Outcome
from chunkserve_storage.history import Series

MAX_ROLLBACK_CHUNKS = 4096
MAX_ROLLBACK_CELLS = MAX_ROLLBACK_CHUNKS * CHUNK_SIZE**3


class Rollback:
    """Of the entries that there are when it is made. Finding them takes no lock."""

    def __init__(self, history: History, selection: Selection) -> None:
        # How many entries of each it undoes.
        self.authors: Counter[str] = Counter()
        # Cells that the last `apply` left as they were, since they had been changed again.
        self.kept = 0
        self._changes: defaultdict[Vector, list[ChunkChange]] = defaultdict(list)
        self._change_count = self._cell_count = 0
        _refuse_trimmed(history, selection)
        for entry in history.entries(selection):
            self.authors[entry.author] += 1
            for change in entry.changes(selection.box):
                self._add(change)
        _refuse_trimmed(history, selection)  # a trim may have overtaken the search
        if selection.ids is not None and self.authors.total() < len(selection.ids):
            found = [entry.id for entry in history.entries(Selection(ids=selection.ids))]
            for entry_id in np.setdiff1d(selection.ids, found).tolist():
                raise missing_entry(history, entry_id)

    def apply(self, draft: Draft) -> None:
        self.kept, is_source = 0, _sources(draft.palette)
        for chunk, changes in self._changes.items():
            cells, is_kept = draft.chunk(chunk).reshape(-1), np.zeros(CHUNK_SIZE**3, bool)
            for _, indices, before, after in reversed(changes):
                found = cells[indices]
                holds = found == after
                if not holds.all():
                    holds |= _is_flooded(found, after, is_source)
                    is_kept[indices[~holds]] = True
                    indices, before = indices[holds], before[holds]
                cells[indices] = before
            self.kept += int(np.count_nonzero(is_kept))

    def document(self, outcome: Outcome) -> dict[str, Any]:
        return {"id": outcome.id, "revision": outcome.revision, "changed": outcome.changed, "kept": self.kept}

    def _add(self, change: ChunkChange) -> None:
        self._changes[change.chunk].append(change)
        self._change_count += 1
        self._cell_count += len(change.indices)
        for count, limit, what in (
            (len(self._changes), MAX_ROLLBACK_CHUNKS, "chunks"),
            (self._cell_count, MAX_ROLLBACK_CELLS, "cells"),
            (self._change_count, MAX_ROLLBACK_ENTRIES, "entries, each counted once for each of its chunks"),
        ):
            if count > limit:
                raise Problem(
                    f"the rollback passes the limit of {limit:,} {what}. Narrow it to a smaller box, "
                    "an author or a later `since`, and do it in parts, the newest first",
                    limit=limit,
                )


def _refuse_trimmed(history: History, selection: Selection) -> None:
    if selection.ids is None and (gaps := history.gaps(selection)):
        since = time_text(max(gap.latest_ms for gap in gaps) + 1)
        is_falling_only = selection.author is None and all(gap.series == Series.FALLING for gap in gaps)
        alternative = f", or an author, as only entries of {FALLING} are gone" if is_falling_only else ""
        raise Trimmed(
            f"the rollback reaches past the history that is kept. "
            f"Give `since` as {since} or later{alternative}",
            since=since,
        )


def _sources(palette: Palette) -> NDArray[np.bool_]:
    is_source = np.zeros(256, bool)
    is_source[[material.id for material in palette.materials if material.motion == "source"]] = True
    return is_source


def _is_flooded(
    found: NDArray[np.uint32], left: NDArray[np.uint32], is_source: NDArray[np.bool_]
) -> NDArray[np.bool_]:
    """Where only the sea has come into air that an entry left. A flooded trench must be undone too."""
    found_bytes, left_bytes = (np.ascontiguousarray(cells)[:, None].view(np.uint8) for cells in (found, left))
    was_air = left_bytes[:, 2:] == AIR
    are_sides_alike = (found_bytes[:, 2:] == left_bytes[:, 2:]) | (was_air & is_source[found_bytes[:, 2:]])
    is_empty_and_flooded = was_air.all(axis=1) & is_source[found_bytes[:, 2]]
    is_same_shape = (found_bytes[:, :2] == left_bytes[:, :2]).all(axis=1)
    return np.asarray(are_sides_alike.all(axis=1) & (is_same_shape | is_empty_and_flooded))
