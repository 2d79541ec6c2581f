"""Undoes entries, newest first. A cell is put back only if it still holds what the entry left.

That includes its data.

A rollback that is too large for one commit is done in parts. Each chunk is in one part, with all its changes,
so the cells end up as one commit would have left them.
"""

import itertools
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from chunkserve.errors import Problem, Trimmed
from chunkserve.voxels.cell import AIR, form_of, is_air, is_shaped, side_a_of
from chunkserve.voxels.cell_bytes import sides_in
from chunkserve.voxels.coordinates import CHUNK_CELLS
from chunkserve.voxels.palette import MOTIONS, Palette
from chunkserve.world.edits.authors import FALLING
from chunkserve.world.edits.chunk_changes import ChunkChange
from chunkserve.world.edits.draft import Draft
from chunkserve.world.edits.editor import Change
from chunkserve.world.edits.receipts import Outcome
from chunkserve.world.history.pages import missing_entry, time_text
from chunkserve.world.history.reading import Selection
from chunkserve.world.history.search import History
from chunkserve.world.history.staging import StagedChanges, StagedChunk
from chunkserve_storage.history import Series

# The most chunks, changes of a chunk, and cells that are undone in one commit.
WHOLE_LIMITS = (4096, 100_000, 4096 * CHUNK_CELLS)
# Those of one part of a larger rollback. They are small, as players' edits wait for a part.
PART_LIMITS = (512, 8192, 512 * CHUNK_CELLS)


@dataclass
class Undone:
    """What the parts of a rollback add up to."""

    # Of the rollback's own entries.
    ids: list[int] = field(default_factory=list)
    revision: int = 0
    changed: int = 0
    # Cells that were left as they were, since they had been changed again.
    kept: int = 0
    removed: Counter[str] = field(default_factory=Counter)
    placed: Counter[str] = field(default_factory=Counter)

    def add(self, outcome: Outcome, kept: int) -> None:
        self.ids += [outcome.id] if outcome.id else []
        self.revision = outcome.revision
        self.changed += outcome.changed
        self.kept += kept
        self.removed.update(outcome.removed)
        self.placed.update(outcome.placed)

    def document(self) -> dict[str, Any]:
        """As the library and HTTP give it."""
        last_id = self.ids[-1] if self.ids else None
        document = {"id": last_id, "revision": self.revision, "changed": self.changed, "kept": self.kept}
        return document | ({"ids": self.ids} if len(self.ids) > 1 else {})


class Rollback:
    """The undoing of the entries that there are when it is made. Finding them takes no lock."""

    def __init__(self, history: History, selection: Selection) -> None:
        # How many entries of each it undoes.
        self.authors: Counter[str] = Counter()
        self._staged = StagedChanges(history.size)
        try:
            self._staged.add(self._find(history, selection))
            is_whole = len(list(itertools.islice(_key_ranges(self._staged.chunks(), WHOLE_LIMITS), 2))) == 1
            self._key_ranges = list(
                _key_ranges(self._staged.chunks(), WHOLE_LIMITS if is_whole else PART_LIMITS)
            )
        except BaseException:
            self.close()
            raise

    def run(self, commit: Callable[[Change], Outcome]) -> Undone:
        """Gives each part to `commit`, which may also just try it."""
        undone = Undone()
        for first_key, last_key in self._key_ranges:
            part = _Part(self._staged, first_key, last_key)
            try:
                undone.add(commit(part.apply), part.kept)
            except Problem as problem:
                if undone.ids:
                    done = f"the rollback stopped part way, after {undone.changed:,} cells"
                    problem.detail = f"{done}. Of the next part: {problem.detail}"
                    problem.members["ids"] = undone.ids
                raise
        return undone

    def close(self) -> None:
        self._staged.close()

    def _find(self, history: History, selection: Selection) -> Iterator[ChunkChange]:
        _refuse_trimmed(history, selection)
        for entry in history.entries(selection):
            self.authors[entry.author] += 1
            yield from entry.changes(selection.box)
        _refuse_trimmed(history, selection)  # a trim may have overtaken the search
        if selection.ids is not None and self.authors.total() < len(selection.ids):
            found = [entry.id for entry in history.entries(Selection(ids=selection.ids))]
            for entry_id in np.setdiff1d(selection.ids, found).tolist():
                raise missing_entry(history, entry_id)


@dataclass
class _Part:
    staged: StagedChanges
    first_key: int
    last_key: int
    # By the last `apply`.
    kept: int = 0

    def apply(self, draft: Draft) -> None:
        self.kept, is_source = 0, _sources(draft.palette)
        staged_changes = self.staged.newest_first(self.first_key, self.last_key)
        for chunk, changes in itertools.groupby(staged_changes, lambda change: change.chunk):
            cells, is_kept = draft.chunk(chunk).reshape(-1), np.zeros(CHUNK_CELLS, bool)
            has_data = bool(draft.data.keys_with_data([draft.snapshot.size.key_of(chunk)]))
            for change in changes:
                found = cells[change.indices]
                holds = found == change.after
                if not holds.all():
                    holds |= _is_flooded(found, change.after, is_source)
                if has_data := has_data or bool(change.data):
                    holds &= draft.data.is_as_left_by(change)
                is_kept[change.indices[~holds]] = True
                draft.put_change(change.part(holds), undo=True)
            self.kept += int(np.count_nonzero(is_kept))


def _key_ranges(chunks: Iterable[StagedChunk], limits: tuple[int, int, int]) -> Iterator[tuple[int, int]]:
    """The first and last key of each run of chunks within the limits. There is always at least one run."""
    first_key, last_key, sums = 0, -1, [0, 0, 0]
    for key, change_count, cell_count in chunks:
        counts = [1, change_count, cell_count]
        sums = [total + count for total, count in zip(sums, counts, strict=True)]
        if sums[0] > 1 and any(total > limit for total, limit in zip(sums, limits, strict=True)):
            yield first_key, last_key
            first_key, sums = key, counts
        last_key = key
    yield first_key, last_key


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
    return np.asarray(palette.motion == MOTIONS.index("source"))


def _is_flooded(
    found: NDArray[np.uint32], left: NDArray[np.uint32], is_source: NDArray[np.bool_]
) -> NDArray[np.bool_]:
    """Where only the sea has come into air that an entry left. A flooded trench must be undone too."""
    found_sides, left_sides = sides_in(found), sides_in(left)
    are_sides_alike = (found_sides == left_sides) | ((left_sides == AIR) & is_source[found_sides])
    is_empty_and_flooded = is_air(left) & is_source[side_a_of(found)] & ~is_shaped(found)
    is_same_form = form_of(found) == form_of(left)
    return np.asarray(are_sides_alike.all(axis=1) & (is_same_form | is_empty_and_flooded))
