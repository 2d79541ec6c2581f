"""Moves a world's loose cells, one tick and at most one commit at a time.

A tick is planned outside the write lock. Its transaction only swaps cells, and skips any move that an edit
has overtaken, so an edit never waits for planning, is never undone, and never makes a tick start over.
Sources make cells, so where the plan finds that one flows, that is worked out again under the lock.
The commit has one entry of history for each cause.
"""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from chunkserve.falling.cell_moves import Moves, apply_moves, only_straight_from
from chunkserve.falling.occupancy import SOURCE, weights_of
from chunkserve.falling.tick import Schedule, plan_moves
from chunkserve.falling.tracing import FreeCells, trace_flood, trace_moves
from chunkserve.falling.wetting import flow_tables_of
from chunkserve.simulation.awake import MAX_URGENT_CHANGES, AwakeChunks
from chunkserve.simulation.causes import Causes
from chunkserve.simulation.checkpoint import Checkpoint, motions_of
from chunkserve.simulation.flood import flooded, would_flood
from chunkserve.simulation.pinning import pinned
from chunkserve.voxels.arrays import Integers
from chunkserve.world.edits.authors import FALLING
from chunkserve.world.edits.draft import Draft
from chunkserve.world.snapshot import Snapshot
from chunkserve.world.world import OpenWorld
from chunkserve_storage.documents import CHECKPOINT_DOCUMENT

# A restart reads about this many chunks at most, however many are edited.
CHECKPOINT_CHUNKS = 2048
# What was moving when the last simulator stopped is in the last few commits, so those are read first.
RECENT_REVISIONS = 32
_MAX_LISTED_CHUNKS = 32_768


class Tick(NamedTuple):
    """What one tick did."""

    moved_cells: int = 0
    changed_chunks: int = 0


class _Plan(NamedTuple):
    moves: Moves
    # Those that the moves touch.
    slots: Integers
    free: FreeCells
    flooding_keys: list[int]
    checkpoint: Checkpoint | None


class Simulator:
    """Runs the ticks of one world, on one thread. With two simulators, cells would fall twice as fast."""

    def __init__(self, world: OpenWorld) -> None:
        self._world = world
        self._tick_number = 0
        self._has_deferred = False
        self._resume()

    @property
    def is_idle(self) -> bool:
        """Whether a tick would do nothing. It does no I/O."""
        caught_up = self._world.store.revision() <= self._revision
        return caught_up and self._chunks.all_asleep

    @property
    def is_only_searching(self) -> bool:
        """Whether a tick would only go on reading chunks that a restart or an import left unread."""
        return self._world.store.revision() <= self._revision and self._chunks.has_only_backlog

    def rest(self) -> None:
        """Frees what a large fall has left in memory."""
        self._chunks.held.forget_all_if_full(is_at_rest=True)

    def tick(self) -> Tick:
        """Runs one tick. After an error nothing is lost, and the next tick tries again."""
        if self.is_idle:
            return Tick()
        snapshot = self._world.snapshot()
        if motions_of(snapshot.palette) != self._motions:
            self._resume()
        self._follow_edits(snapshot)
        plan = self._world.read(self._plan)
        tick = self._commit(plan) if len(plan.moves) or plan.flooding_keys or plan.checkpoint else Tick()
        if self._chunks.all_asleep:
            self._causes.forget(self._revision)
        return tick

    def _plan(self, snapshot: Snapshot) -> _Plan:
        """Plans a tick. No chunk falls asleep before the last read, which may fail."""
        chunks = self._chunks
        chunks.read_changes(snapshot)
        turn = chunks.next_flooding()
        flow = flow_tables_of(snapshot.palette)
        flooding_keys = [key for key in turn if would_flood(snapshot, flow, key)]
        schedule, loose_cells = chunks.schedule(snapshot)
        checkpoint = self._due_checkpoint(schedule)
        chunks.end_flooding(turn)
        # Idle ticks do not count, so the dice do not depend on how long a server has been up.
        self._tick_number += loose_cells > 0
        free = chunks.held.planes[: None if loose_cells else 0, SOURCE].copy()
        moves, slots = plan_moves(chunks.held.planes, schedule, self._tick_number, loose_cells)
        return _Plan(moves, slots, free, flooding_keys, checkpoint)

    def _resume(self) -> None:
        store, snapshot = self._world.store, self._world.snapshot()
        checkpoint = Checkpoint.load(store, snapshot.palette, snapshot.revision)
        chunks = AwakeChunks(snapshot.size, weights_of(snapshot.palette))
        if checkpoint:
            unknown_keys = list(store.changes_since(checkpoint.revision).chunk_keys())
            chunks.note_changes(unknown_keys, urgent=False)
            chunks.wake(checkpoint.awake)
        else:
            chunks.suspect(all_keys := snapshot.edits.keys())
            unknown_keys = all_keys[:CHECKPOINT_CHUNKS].tolist()  # enough to make a checkpoint due
        recent_revision = max(checkpoint.revision if checkpoint else 0, snapshot.revision - RECENT_REVISIONS)
        # After a restore every chunk is recent, and listing them all would hold up requests.
        may_list = checkpoint or len(snapshot.edits) <= _MAX_LISTED_CHUNKS
        recent_keys = store.changes_since(recent_revision).chunk_keys() if may_list else []
        if len(recent_keys) <= MAX_URGENT_CHANGES:
            chunks.note_changes(recent_keys)
        self._chunks, self._revision, self._motions = chunks, snapshot.revision, motions_of(snapshot.palette)
        self._causes = Causes(self._world.history, chunks.held.weights)
        self._changed_since_checkpoint = set(unknown_keys)

    def _follow_edits(self, snapshot: Snapshot) -> Collection[int]:
        """Takes note of the chunks that others changed, up to this snapshot at least, and returns them."""
        if snapshot.revision <= self._revision:
            return ()
        changed_keys = self._world.store.changes_since(self._revision).chunk_keys()
        self._chunks.note_changes(changed_keys)
        self._changed_since_checkpoint.update(changed_keys)
        self._revision = snapshot.revision
        return changed_keys

    def _moves_after(self, plan: _Plan, changed_keys: Collection[int]) -> Moves:
        """A move to the side rests on more cells than its two, so near a later edit it waits a tick.

        It never waits twice in a row, or steady editing would stop it.
        """
        held, moves = self._chunks.held, plan.moves
        if changed_keys and not self._has_deferred:
            moves = only_straight_from(moves, held.around[held.slots_of(changed_keys)].ravel())
        self._has_deferred = len(moves) < len(plan.moves)
        return moves

    def _due_checkpoint(self, schedule: Schedule) -> Checkpoint | None:
        if len(self._changed_since_checkpoint) < CHECKPOINT_CHUNKS or self._chunks.has_unread:
            return None
        awake = sorted({*self._chunks.awake_keys, *schedule.keys.tolist()})
        return Checkpoint(revision=self._revision, motions=self._motions, awake=awake)

    def _commit(self, plan: _Plan) -> Tick:
        held = self._chunks.held
        moving_keys = held.keys_in(plan.slots).tolist()
        keys = list(dict.fromkeys(moving_keys + plan.flooding_keys))

        def move_cells(draft: Draft) -> tuple[int, NDArray[np.uint32], Snapshot]:
            # Under the lock, so that the next revision is known to hold this tick and nothing else.
            moves = self._moves_after(plan, self._follow_edits(draft.snapshot))
            self._causes.follow(draft.snapshot.revision)
            trace = self._causes.begin_tick(keys)
            chunks, moved_cells = draft.stacked_chunks(keys), 0
            flow = flow_tables_of(draft.palette)
            for key in plan.flooding_keys:
                number, (cells, flooded_cells) = keys.index(key), flooded(draft.snapshot, flow, key)
                trace_flood(trace, number, chunks[number], cells)
                chunks[number] = cells
                moved_cells += flooded_cells
            if moving_keys:
                with pinned(draft.snapshot, keys, chunks):
                    moved_cells += apply_moves(moves, plan.slots, held.weights, chunks)
                trace_moves(trace, moves, plan.slots, held.around, plan.free)
            draft.split_by_cause(self._causes.end_tick(keys, trace))
            if plan.checkpoint:
                draft.put_document(CHECKPOINT_DOCUMENT, plan.checkpoint.model_dump_json().encode())
            return moved_cells, chunks, draft.snapshot

        try:
            self._causes.follow(self._revision)  # most of it before the lock
            self._revision, (moved_cells, chunks, snapshot) = self._world.transact(move_cells, author=FALLING)
        except Exception:
            self._chunks.note_changes(keys)  # planning has spoiled their planes
            raise
        self._causes.note_commit(self._revision)
        if plan.checkpoint:
            self._changed_since_checkpoint.clear()
        self._changed_since_checkpoint.update(keys)
        self._chunks.note_moves(snapshot, keys, chunks)
        return Tick(moved_cells, len(keys))
