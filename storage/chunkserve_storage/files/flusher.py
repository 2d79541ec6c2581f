"""Moves what was committed from the journal on to the files."""

import logging
import time
from collections.abc import Collection
from pathlib import Path

from chunkserve_storage.background import Background
from chunkserve_storage.churn import Churn
from chunkserve_storage.disk import naming_disk_errors
from chunkserve_storage.files.edited import EditedFiles
from chunkserve_storage.files.folder import write_document
from chunkserve_storage.files.history import FileHistory
from chunkserve_storage.files.inventory import Inventory
from chunkserve_storage.files.journal import Journal
from chunkserve_storage.locks import FairLock
from chunkserve_storage.store import Commit, Replaced, StoreError

# Commits wait for one slice of a flush at most, so a slow disk gets smaller slices.
SLICE_CHUNKS = 128
_MIN_SLICE_CHUNKS = 16
_SLICE_SECONDS = 0.04

logger = logging.getLogger("chunkserve.storage")


class Flusher:
    """Writes a folder's pending chunks, documents and history to their files."""

    def __init__(
        self, folder: Path, journal: Journal, history: FileHistory, write_lock: FairLock, delay_seconds: float
    ) -> None:
        self._folder = folder
        self._journal = journal
        self._history = history
        self._write_lock = write_lock
        self._files = EditedFiles(folder, journal.anchor.check)
        self._inventory = Inventory(folder, journal.anchor.check)
        self._background = Background("flush", self._flush_or_try_later, delay_seconds=delay_seconds)
        self._churn: Churn[int] = Churn()
        self._is_failing = False

    def resume(self) -> None:
        """Takes up what an earlier process has left."""
        if self._inventory.needs_rewriting():
            self._flush_or_try_later()
        elif (
            self._journal.pending_count() or self._journal.pending_documents() or self._history.has_pending()
        ):
            self._background.wake()

    def follow(self, commit: Commit) -> None:
        """Called under the write lock, with what was just committed."""
        self._churn.note_commit(commit.changed_digests)
        self._background.wake()
        try:
            # At once: people edit documents by hand, and a later edit would replace a damaged file.
            if commit.documents:
                self.write_documents()
            if commit.set_aside:
                self._write_chunks(dict.fromkeys(commit.set_aside))
            # So that a folder which loses its journal in a crash knows which edits went with it.
            self._inventory.append(commit.changed_digests, sync=False)
        except (OSError, StoreError) as error:
            if self._journal.anchor.holds():
                logger.warning("a commit is in the journal only, for now: %s", error)

    def flush(self, *, but_keys: Collection[int] = ()) -> None:
        """Bring the files up to date with all that was committed before the call."""
        with naming_disk_errors(self._folder), self._journal.anchor.blaming():
            if self._journal.pending_documents() or self._inventory.needs_rewriting():
                with self._write_lock.held():
                    self.write_documents()
                    self._mend_inventory()
            last_key, slice_chunks = -1, _MIN_SLICE_CHUNKS
            while self._journal.pending_frames(after_key=last_key, limit=1, but_keys=but_keys):
                with self._write_lock.held():
                    started = time.monotonic()
                    last_key = self.write_slice(slice_chunks, after_key=last_key, but_keys=but_keys)
                    is_slow = time.monotonic() - started > _SLICE_SECONDS
                wanted = slice_chunks // 2 if is_slow else slice_chunks + _MIN_SLICE_CHUNKS
                slice_chunks = min(max(wanted, _MIN_SLICE_CHUNKS), SLICE_CHUNKS)
            self._history.flush()

    def stop(self) -> None:
        self._background.close()

    def write_slice(self, chunk_count: int, *, after_key: int = -1, but_keys: Collection[int] = ()) -> int:
        """Needs the write lock. Returns the last key that it wrote."""
        frames = self._journal.pending_frames(after_key=after_key, limit=chunk_count, but_keys=but_keys)
        self._write_chunks(frames)
        return max(frames, default=after_key)

    def write_documents(self) -> None:
        """Needs the write lock."""
        for name, content in self._journal.pending_documents().items():
            write_document(self._folder, name, content, self._journal.anchor.check)
            self._journal.mark_flushed(document_names=[name])

    def _write_chunks(self, frames: dict[int, bytes | None]) -> None:
        self._files.write({key: frame for key, frame in frames.items() if frame})
        self._files.remove(key for key, frame in frames.items() if frame == b"")
        for key, frame in frames.items():
            if frame is None:
                self._files.set_aside(key)
        self._mend_inventory()
        self._inventory.append(self._journal.digests(frames), sync=True)
        self._journal.mark_flushed(keys=frames)

    def _mend_inventory(self) -> None:
        if self._inventory.needs_rewriting():
            self._inventory.rewrite(self._journal.index())

    def _flush_or_try_later(self) -> None:
        if churning_keys := self._churn.start_round():
            self._background.wake()
        try:
            self.flush(but_keys=churning_keys)
            self._is_failing = False
        except Replaced:
            pass  # no later try could succeed
        except StoreError as error:
            if not self._is_failing:
                logger.warning("edits stay in the journal until their files can be written: %s", error)
            self._is_failing = True
            self._background.wake()
