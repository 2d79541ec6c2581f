"""Undoes entries, newest first. A cell is put back only if it still holds what the entry left.

That includes its data. What the entries set off is undone with them, and `conserving` mends what that leaves.

A rollback that is too large for one commit is done in parts. Each chunk is in one part, with all its changes,
so the cells end up as one commit would have left them.
"""

import bisect
import itertools
from array import array
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from chunkserve.errors import Problem, Trimmed
from chunkserve.voxels.arrays import Integers
from chunkserve.voxels.cell import AIR, MATERIAL_COUNT, form_of, is_air, is_shaped, side_a_of
from chunkserve.voxels.cell_bytes import sides_in
from chunkserve.voxels.centering import centered_boxes
from chunkserve.voxels.coordinates import CHUNK_CELLS, Vector
from chunkserve.voxels.palette import MOTIONS, Palette
from chunkserve.world.edits.authors import FALLING
from chunkserve.world.edits.chunk_changes import ChunkChange
from chunkserve.world.edits.draft import Draft
from chunkserve.world.edits.editor import Change
from chunkserve.world.edits.receipts import Outcome
from chunkserve.world.history.conserving import Touched, settle_surplus, surplus_of
from chunkserve.world.history.effects import stage_effects
from chunkserve.world.history.entries import Entry, meeting
from chunkserve.world.history.pages import missing_entry, time_text
from chunkserve.world.history.reading import Selection
from chunkserve.world.history.search import History
from chunkserve.world.history.staging import StagedChanges, StagedChunk
from chunkserve_storage.history import Series
from chunkserve_storage.keys import KEY_BITS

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
    # Cells that were left as they were, since they had been changed again, or to conserve matter.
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
    """The undoing of the entries that there are when it is made, and of all their effects."""

    def __init__(self, history: History, selection: Selection) -> None:
        # How many entries of each it undoes.
        self.authors: Counter[str] = Counter()
        self._history = history
        self._box = selection.box
        self._staged = StagedChanges(history.size)
        # The ids of the selected entries that can have effects, in rising order.
        self._causes = array("q")
        # That of the effects outside the box, which stay.
        self._surplus = np.zeros(MATERIAL_COUNT, np.int64)
        try:
            # Effects are staged up to this id.
            self._last_id = history.newest_id()
            self._staged.add(self._find(selection._replace(until=self._last_id)))
            if self._causes:
                self._stage_effects(self._effects(self._causes[0], self._last_id))
            is_whole = len(list(itertools.islice(_first_keys(self._staged.chunks(), WHOLE_LIMITS), 2))) == 1
            self._first_keys = [0] if is_whole else list(_first_keys(self._staged.chunks(), PART_LIMITS))
        except BaseException:
            self.close()
            raise

    def run(self, commit: Callable[[Change], Outcome]) -> Undone:
        """Gives each part to `commit`, which may also just try it."""
        undone, part = Undone(), None
        for first_key, end_key in itertools.pairwise([*self._first_keys, 1 << KEY_BITS]):
            surplus_before = self._catch_up if part is None else part.surplus_after
            part = _Part(self._staged, first_key, end_key - 1, surplus_before)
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

    def _find(self, selection: Selection) -> Iterator[tuple[int, ChunkChange]]:
        history, found_count = self._history, 0
        _refuse_trimmed(history, selection)
        for entry in history.entries(selection):
            found_count += 1
            if entry.author != FALLING:
                self._causes.append(entry.id)
            elif entry.cause and self._is_cause(entry.cause):
                continue  # it comes as an effect
            self.authors[entry.author] += 1
            yield from zip(itertools.repeat(entry.id), entry.changes(selection.box))
        _refuse_trimmed(history, selection)  # a trim may have overtaken the search
        if selection.ids is not None and found_count < len(selection.ids):
            found = [entry.id for entry in history.entries(Selection(ids=selection.ids))]
            for entry_id in np.setdiff1d(selection.ids, found).tolist():
                raise missing_entry(history, entry_id)

    def _is_cause(self, entry_id: int) -> bool:
        return bisect.bisect_left(self._causes, entry_id) < bisect.bisect_right(self._causes, entry_id)

    def _effects(self, after: int, until: int) -> Iterator[Entry]:
        causes = np.frombuffer(self._causes, np.int64)
        return self._history.entries(Selection(after=after, until=until, author=FALLING, causes=causes))

    def _stage_effects(self, entries: Iterable[Entry]) -> None:
        boxes = None if self._box is None else centered_boxes(self._box, self._history.size)

        def changes() -> Iterator[tuple[int, ChunkChange]]:
            for entry in entries:
                self.authors[entry.author] += 1
                self._last_id = max(self._last_id, entry.id)
                for change in entry.changes():
                    if boxes is None:
                        yield entry.id, change
                        continue
                    is_inside = meeting(boxes, positions := change.positions(), positions)
                    self._surplus += surplus_of(change.part(~is_inside))
                    if is_inside.any():
                        yield entry.id, change.part(is_inside)

        stage_effects(self._staged, changes())

    def _catch_up(self, draft: Draft) -> Integers:
        """Stages what has fallen since the search, as far as the draft shows it. Returns the surplus."""
        if self._causes:
            effects = self._effects(self._last_id, self._history.newest_id())
            self._stage_effects(entry for entry in effects if entry.revision <= draft.snapshot.revision)
        return self._surplus


class _Part:
    """The undoing of the chunks from one key to another, in one commit."""

    def __init__(
        self,
        staged: StagedChanges,
        first_key: int,
        last_key: int,
        surplus_before: Callable[[Draft], Integers],
    ) -> None:
        self._staged = staged
        self._keys = first_key, last_key
        self._surplus_before = surplus_before
        # By the last `apply`.
        self.kept = 0
        self._surplus: Integers = np.zeros(MATERIAL_COUNT, np.int64)

    def surplus_after(self, _: Draft) -> Integers:
        return self._surplus

    def apply(self, draft: Draft) -> None:
        self.kept, self._surplus = 0, self._surplus_before(draft).copy()
        with_effects: dict[Vector, Touched] = {}
        for chunk, changes in itertools.groupby(
            self._staged.newest_first(*self._keys), lambda row: row[0].chunk
        ):
            touched = self._undo(draft, chunk, changes)
            if touched.is_effect.any():
                with_effects[chunk] = touched
            else:
                self.kept += int(np.count_nonzero(touched.is_kept))
        self._surplus = settle_surplus(draft, self._surplus, with_effects)
        self.kept += sum(int(np.count_nonzero(touched.is_kept)) for touched in with_effects.values())

    def _undo(self, draft: Draft, chunk: Vector, changes: Iterable[tuple[ChunkChange, bool]]) -> Touched:
        cells, touched = draft.chunk(chunk).reshape(-1), Touched()
        has_data = bool(draft.data.keys_with_data([draft.snapshot.size.key_of(chunk)]))
        for change, is_effect in changes:
            found = cells[change.indices]
            holds = found == change.after
            if not holds.all():
                holds |= _is_flooded(found, change.after, _sources(draft.palette))
            if has_data := has_data or bool(change.data):
                holds &= draft.data.is_as_left_by(change)
            touched.is_kept[change.indices[~holds]] = True
            (touched.is_effect if is_effect else touched.is_cause)[change.indices] = True
            if is_effect and not holds.all():
                self._surplus += surplus_of(change.part(~holds))
            draft.put_change(change.part(holds), undo=True)
        return touched


def _first_keys(chunks: Iterable[StagedChunk], limits: tuple[int, int, int]) -> Iterator[int]:
    """The key from which each run of chunks within the limits goes up to the next. The first is 0."""
    yield 0
    sums = [0, 0, 0]
    for key, change_count, cell_count in chunks:
        counts = [1, change_count, cell_count]
        sums = [total + count for total, count in zip(sums, counts, strict=True)]
        if sums[0] > 1 and any(total > limit for total, limit in zip(sums, limits, strict=True)):
            yield key
            sums = counts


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
