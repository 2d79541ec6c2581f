"""The store for one machine: commits go to a journal, and move on to one file for each chunk."""

import logging
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from chunkserve_storage.damage import checked_raw
from chunkserve_storage.disk import (
    MIB,
    free_bytes,
    make_folder,
    naming_disk_errors,
    replace_quickly,
    spare_bytes,
)
from chunkserve_storage.documents import check_sizes
from chunkserve_storage.files.adopting import adopt_files
from chunkserve_storage.files.edited import EditedFiles
from chunkserve_storage.files.flusher import SLICE_CHUNKS, Flusher
from chunkserve_storage.files.folder import document_path, hide_secrets, holds_world, read_document
from chunkserve_storage.files.history import LOCK_PATH as HISTORY_LOCK_PATH
from chunkserve_storage.files.history import FileHistory
from chunkserve_storage.files.journal import Journal
from chunkserve_storage.locks import FairLock, FileLock
from chunkserve_storage.reading import TooLarge, read_limited
from chunkserve_storage.store import (
    Changes,
    Commit,
    Damaged,
    DiskFull,
    Index,
    Receipt,
    Replaced,
    Store,
    StoreError,
)

MIN_FREE_BYTES = 256 * MIB
FLUSH_SECONDS = 1.0
# Past this a commit flushes first, which bounds the journal and the time that a clean stop takes.
MAX_PENDING_CHUNKS = 2048
MAX_DERIVED_BYTES = 64 * MIB

logger = logging.getLogger("chunkserve.storage")


class FileStore(Store):
    """A world in a folder."""

    def __init__(
        self,
        folder: Path,
        *,
        is_read_only: bool = False,
        own_history_in: Path | None = None,
        own_journal_in: Path | None = None,
    ) -> None:
        """`own_journal_in` and `own_history_in` are where a read-only store has copies that it may change."""
        self.folder = folder
        self._is_read_only = is_read_only
        self._run_folder = (own_journal_in or folder) / "run"
        self._derived_folder = folder / "derived"
        self._leases: dict[str, FileLock] = {}
        self._leasing = threading.Lock()
        make_folder(self._run_folder, in_world=True)
        with ExitStack() as opened:
            self._write_lock = opened.enter_context(closing(FairLock(self._run_folder / "write.lock")))
            journal = Journal(own_journal_in or folder, is_read_only=is_read_only and not own_journal_in)
            self._journal = opened.enter_context(closing(journal))
            self._recent, self._anchor = journal.recent, journal.anchor
            self._files = EditedFiles(folder, self._anchor.check)
            history = FileHistory(
                journal,
                own_history_in or folder,
                self._run_folder.parent / HISTORY_LOCK_PATH,
                is_read_only=is_read_only and not own_history_in,
            )
            self.history = opened.enter_context(closing(history))
            self._flusher = Flusher(folder, journal, history, self._write_lock, FLUSH_SECONDS)
            adopt_files(folder, journal, self._write_lock, is_read_only=is_read_only)
            if not is_read_only:
                hide_secrets(folder)
                self._flusher.resume()
                opened.callback(self._leave_files_whole)
            self._opened = opened.pop_all()

    def __str__(self) -> str:
        return str(self.folder)

    def revision(self) -> int:
        return self._recent.revision()

    def is_current(self, revision: int) -> bool:
        return revision >= self._recent.revision() and self._anchor.held_just_now()

    def is_replaced(self) -> bool:
        return not self._anchor.held_just_now()

    def is_removed(self) -> bool:
        return self.is_replaced() and not holds_world(self.folder)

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

    def frames(self, keys: Iterable[int]) -> Iterator[tuple[int, bytes]]:
        for key in keys:
            try:
                frame = self._files.frame(key)
            except (Damaged, OSError):
                continue
            yield key, frame

    def document(self, name: str) -> bytes | None:
        if (pending := self._journal.pending_documents().get(name)) is not None:
            return pending
        path = document_path(self.folder, name)
        with naming_disk_errors(self.folder):
            return read_document(path) if path.exists() else None

    def document_names(self) -> list[str]:
        return self._journal.document_names()

    def receipt(self, name: str) -> bytes | None:
        return self._journal.receipt(name)

    def receipts(self, earliest_expiry: int, *, limit: int) -> list[Receipt]:
        return self._journal.receipts(earliest_expiry, limit)

    def derived(self, name: str) -> bytes | None:
        with suppress(OSError, TooLarge):
            return read_limited(f"{self._derived_folder}/{name}", MAX_DERIVED_BYTES)
        return None

    def put_derived(self, name: str, content: bytes) -> None:
        with suppress(OSError):
            if (
                not self._is_read_only
                and spare_bytes(self.folder, 2 * MIN_FREE_BYTES)
                and self._anchor.holds()
            ):
                make_folder(self._derived_folder, in_world=True)
                replace_quickly(f"{self._derived_folder}/{name}", content)

    def index(self) -> Index:
        return self._journal.index()

    def changes_since(self, revision: int) -> Changes:
        self._anchor.check()
        return self._recent.changes_since(revision) or self._journal.changes_since(revision)

    def commit(self, prepare: Callable[[], Commit]) -> int:
        with self._write_lock.held():
            # Reading the journal also brings the recent commits up to date for `prepare`.
            pending_count = self._journal.pending_count()
            commit = prepare()
            if commit.makes_revision or commit.documents or commit.receipts:
                with naming_disk_errors(self.folder), self._anchor.blaming():
                    self._append(commit, pending_count)
            return self.revision()

    def make_room(self) -> None:
        with suppress(StoreError):  # the commit will name the cause, if it matters
            if self._journal.pending_count() > MAX_PENDING_CHUNKS // 4:
                self.flush()

    def try_lease(self, name: str) -> bool:
        with self._leasing, naming_disk_errors(self.folder):
            self._anchor.check()
            if name not in self._leases:
                lease = FileLock(self._run_folder / f"{name}.lease")
                self._leases[name] = self._opened.enter_context(closing(lease))
            return self._leases[name].try_keep()

    def flush(self) -> None:
        """Bring the files up to date with all that was committed before the call."""
        self._flusher.flush()

    def close(self) -> None:
        self._opened.close()

    def _leave_files_whole(self) -> None:
        self._flusher.stop()
        try:
            self._flusher.flush()
            with naming_disk_errors(self.folder):
                # Now, so that the next start need not look into what this process has written.
                adopt_files(self.folder, self._journal, self._write_lock)
                if self._files.saved_revision() != self.revision():
                    with self._write_lock.held():
                        self._files.save_revision(self.revision())
        except Replaced:
            pass  # the journal has gone with the world, or has been moved to where its owner wants it
        except StoreError as error:
            logger.error("the latest edits are in the journal only, so keep it: %s", error)

    def _append(self, commit: Commit, pending_count: int) -> None:
        check_sizes(commit.documents)
        for name in commit.documents:
            document_path(self.folder, name)
        if (free := free_bytes(self.folder)) < MIN_FREE_BYTES:
            raise DiskFull(
                f"the world's disk has {free // MIB} MiB free, and edits need {MIN_FREE_BYTES // MIB} MiB"
            )
        for _ in range(MAX_PENDING_CHUNKS, pending_count, SLICE_CHUNKS):
            self._flusher.write_slice(SLICE_CHUNKS)
        self._journal.append(commit)
        if commit.makes_revision or commit.documents:
            self._flusher.follow(commit)
