"""Files are the truth, so the journal takes in any that it lacks: all of them, if it is new."""

import logging
import time
from contextlib import suppress
from pathlib import Path

from chunkserve_storage.chunk_files import keys_in_subfolder
from chunkserve_storage.files import inventory
from chunkserve_storage.files.edited import EditedFiles
from chunkserve_storage.files.folder import documents_in
from chunkserve_storage.files.journal import Journal
from chunkserve_storage.locks import FairLock
from chunkserve_storage.store import StoreError

# The coarsest times that a file system keeps.
CLOCK_GRAIN_NS = 2_000_000_000

logger = logging.getLogger("chunkserve.storage")


def adopt_files(folder: Path, journal: Journal, write_lock: FairLock, *, is_read_only: bool = False) -> None:
    """Looks only into the subfolders that have changed since the last time."""
    files, now_ns, listed_ns = EditedFiles(folder), time.time_ns(), journal.listed_ns()
    is_new = _is_new(journal)
    changed = files.subfolders_changed_since(0 if is_new or listed_ns > now_ns else listed_ns)
    if is_new or any(journal.unaccounted(keys_in_subfolder(subfolder)) for subfolder in changed):
        with write_lock.held():
            _adopt(folder, journal, changed, is_read_only)
    if changed and not is_read_only:
        # A full disk must not keep a world from opening.
        with suppress(StoreError):
            journal.mark_listed(now_ns - CLOCK_GRAIN_NS)


def _is_new(journal: Journal) -> bool:
    # A release that reads format 1 rebuilds a lost journal before it refuses the folder. It misses the
    # wide keys, and takes the inventory for a document.
    names = journal.document_names()
    return not names or inventory.FILE_NAME in names


def _adopt(folder: Path, journal: Journal, subfolders: list[Path], is_read_only: bool) -> None:
    files, listing = EditedFiles(folder), inventory.Inventory(folder, journal.anchor.check)
    is_new = _is_new(journal)
    expected = listing.digests() if is_new else {}
    unaccounted = (
        key for subfolder in subfolders for key in journal.unaccounted(keys_in_subfolder(subfolder))
    )
    found = {key: files.digest(key) for key in unaccounted if not expected or key not in expected}
    if expected is None and found:
        logger.warning("%s has no journal and no inventory, so its chunk files are taken as they are", folder)
    if found and not is_read_only and listing.is_whole():
        listing.append(found, sync=True)
    if is_new:
        digests = (expected or {}) | found
        journal.adopt(max(files.saved_revision(), int(bool(digests))), digests, documents_in(folder))
    elif found:
        journal.adopt(journal.recent.revision() + 1, found)
