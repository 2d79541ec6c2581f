"""The store for one machine: batches commit to a journal, and move on to one file for each chunk."""

import logging
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from chunkserve_storage.damage import checked_raw
from chunkserve_storage.disk import MIB, free_bytes, make_folder, naming_disk_errors, replace_quickly
from chunkserve_storage.files.edited import EditedFiles
from chunkserve_storage.files.folder import document_path, documents_in, write_document
from chunkserve_storage.files.journal import Journal
from chunkserve_storage.formats import WORLD_DOCUMENT, upgraded
from chunkserve_storage.locks import FairLock, FileLock
from chunkserve_storage.store import Changes, Commit, Damaged, DiskFull, Index, Store, StoreError

MIN_FREE_BYTES = 256 * MIB
FLUSH_SECONDS = 1.0
# Commits wait for one slice of a flush at most.
FLUSH_SLICE_CHUNKS = 128
# Past this a commit flushes first, which bounds the journal and the time that a clean stop takes.
MAX_PENDING_CHUNKS = 2048

logger = logging.getLogger("chunkserve.storage")


class FileStore(Store):
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._run_folder = folder / "run"
        self._derived_folder = folder / "derived"
        make_folder(self._run_folder, in_world=True)
        self._write_lock = FairLock(self._run_folder / "write.lock")
        self._leases: dict[str, FileLock] = {}
        self._leasing = threading.Lock()
        self._files = EditedFiles(folder)
        self._journal = Journal(folder, self._run_folder)
        self._board = self._journal.board
        self._adopt_unlisted_files()
        self._upgrade_world_document()
        self._closing = threading.Event()
        self._flusher = threading.Thread(target=self._flush_until_closed, name="flush", daemon=True)
        self._flusher.start()

    def __str__(self) -> str:
        return str(self.folder)

    def revision(self) -> int:
        return self._board.revision()

    def get(self, key: int) -> bytes | None:
        with naming_disk_errors(self.folder), self._journal.chunk(key) as (digest, frame):
            if digest is None:
                return None
            frame = frame or self._files.frame(key)
        return checked_raw(key, frame, digest)

    def get_version(self, key: int, digest: bytes) -> bytes | None:
        # A file with the right digest needs no word from the journal, nor a wait for its lock.
        with suppress(Damaged, OSError):
            return checked_raw(key, self._files.frame(key), digest)
        return super().get_version(key, digest)

    def document(self, name: str) -> bytes | None:
        if (pending := self._journal.documents().get(name)) is not None:
            return pending
        path = document_path(self.folder, name)
        with naming_disk_errors(self.folder):
            return path.read_bytes() if path.exists() else None

    def document_names(self) -> list[str]:
        return sorted(self._journal.documents())

    def receipt(self, name: str) -> bytes | None:
        return self._journal.receipt(name)

    def derived(self, name: str) -> bytes | None:
        with suppress(OSError):
            return (self._derived_folder / name).read_bytes()
        return None

    def put_derived(self, name: str, content: bytes) -> None:
        with suppress(OSError):
            if free_bytes(self.folder) >= 2 * MIN_FREE_BYTES:
                make_folder(self._derived_folder, in_world=True)
                replace_quickly(f"{self._derived_folder}/{name}", content)

    def index(self) -> Index:
        return self._journal.index()

    def changes_since(self, revision: int | None) -> Changes:
        posted = None if revision is None else self._board.changes_since(revision)
        return posted or self._journal.changes_since(revision)

    def commit(self, prepare: Callable[[], Commit]) -> int:
        with self._write_lock.held():
            # Reading the journal also brings the board up to date for `prepare`.
            pending_count = self._journal.pending_count()
            batch = prepare()
            if batch.makes_revision or batch.receipts:
                with naming_disk_errors(self.folder):
                    self._append(batch, pending_count)
            return self.revision()

    def try_lease(self, name: str) -> bool:
        with self._leasing, naming_disk_errors(self.folder):
            if name not in self._leases:
                self._leases[name] = FileLock(self._run_folder / f"{name}.lease")
            return self._leases[name].try_keep()

    def flush(self) -> None:
        """Bring the files up to date with all that was committed before the call."""
        if any(content is not None for content in self._journal.documents().values()):
            with self._write_lock.held(), naming_disk_errors(self.folder):
                self._flush_documents()
        last_key = -1
        while self._journal.pending_frames(after_key=last_key, limit=1):
            with self._write_lock.held(), naming_disk_errors(self.folder):
                last_key = self._flush_slice(after_key=last_key)

    def close(self) -> None:
        if self._closing.is_set():
            return
        self._closing.set()
        self._flusher.join()
        try:
            self.flush()
            if self._files.saved_revision() != self.revision():
                with self._write_lock.held(), naming_disk_errors(self.folder):
                    self._files.save_revision(self.revision())
        except StoreError as error:
            logger.error("the latest edits are in the journal only, so keep it: %s", error)
        for lease in self._leases.values():
            lease.close()
        self._journal.close()
        self._write_lock.close()

    def _append(self, batch: Commit, pending_count: int) -> None:
        for name in batch.documents:
            document_path(self.folder, name)
        if (free := free_bytes(self.folder)) < MIN_FREE_BYTES:
            raise DiskFull(
                f"the world's disk has {free // MIB} MiB free, and edits need {MIN_FREE_BYTES // MIB} MiB"
            )
        for _ in range(MAX_PENDING_CHUNKS, pending_count, FLUSH_SLICE_CHUNKS):
            self._flush_slice(after_key=-1)
        self._journal.append(batch)
        try:
            # At once: people edit documents by hand, and a later edit would replace a damaged file.
            if batch.documents:
                self._flush_documents()
            if batch.set_aside:
                for key in batch.set_aside:
                    self._files.set_aside(key)
                self._journal.mark_flushed(keys=batch.set_aside)
        except (OSError, StoreError) as error:
            logger.warning("a committed batch is in the journal only, for now: %s", error)

    def _flush_slice(self, *, after_key: int) -> int:
        """Returns the last key that it flushed."""
        frames = self._journal.pending_frames(after_key=after_key, limit=FLUSH_SLICE_CHUNKS)
        self._files.write({key: frame for key, frame in frames.items() if frame is not None})
        for key, frame in frames.items():
            if frame is None:
                self._files.set_aside(key)
        self._journal.mark_flushed(keys=frames)
        return max(frames, default=after_key)

    def _flush_documents(self) -> None:
        for name, content in self._journal.documents().items():
            if content is not None:
                write_document(self.folder, name, content)
                self._journal.mark_flushed(document_names=[name])

    def _flush_until_closed(self) -> None:
        failing = False
        while not self._closing.wait(FLUSH_SECONDS):
            try:
                self.flush()
                failing = False
            except StoreError as error:
                if not failing:
                    logger.warning("edits stay in the journal until their files can be written: %s", error)
                failing = True

    def _upgrade_world_document(self) -> None:
        """At every start, since a kill may have come first, or its owner may have put an old copy back."""

        def changed() -> bytes | None:
            stored = self.document(WORLD_DOCUMENT) or b""
            current = upgraded({WORLD_DOCUMENT: stored})[WORLD_DOCUMENT]
            return None if current == stored else current

        if changed():
            with self._write_lock.held():
                self._flush_documents()
                if current := changed():
                    write_document(self.folder, WORLD_DOCUMENT, current)

    def _adopt_unlisted_files(self) -> None:
        """Files are the truth, so list any that the journal lacks: all of them, if it is new."""
        present = self._files.present_keys()
        if self._journal.documents() and present <= self._journal.accounted_keys():
            return
        with self._write_lock.held():
            unlisted = self._files.present_keys() - self._journal.accounted_keys()
            digests = {key: self._files.digest(key) for key in sorted(unlisted)}
            if not self._journal.documents():
                revision = max(self._files.saved_revision(), int(bool(digests)))
                self._journal.adopt(revision, digests, documents_in(self.folder))
            elif digests:
                self._journal.adopt(self.revision() + 1, digests, ())
