"""What a world's folder holds, and how one is made."""

import os
import shlex
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from chunkserve_storage.contents import Batch
from chunkserve_storage.disk import make_folder, no_check, replace_durably, staging_path, sync_folder
from chunkserve_storage.documents import SECRET_DOCUMENT, max_document_bytes
from chunkserve_storage.files import history, inventory, journal
from chunkserve_storage.files.edited import EditedFiles
from chunkserve_storage.files.new_files import NewFiles
from chunkserve_storage.files.segment_table import put_segment
from chunkserve_storage.formats import CONFIG, DOCUMENT_NAME, NEVER_OVERWRITES, is_of_later_format
from chunkserve_storage.locks import FileLock
from chunkserve_storage.reading import read_limited
from chunkserve_storage.store import Index, StoreError

# Each is made first and renamed to world.toml last, so it marks a folder that holds only an unfinished world.
_CREATING = ".creating"
_RESTORING = ".restoring"
# Names the documents of an unfinished world, so that the next try removes those and no file of its owner.
_LISTING = ".documents"
# A new volume or a file manager puts these in a folder that its owner would call empty.
_NOT_CONTENT = {"lost+found", ".DS_Store"}
# Each takes a descriptor until all are synced.
_DOCUMENTS_AT_ONCE = 64


def ensure_world(folder: Path, create: Callable[[], Mapping[str, bytes]] | None) -> None:
    if (path := folder / CONFIG).exists():
        # A journal would say so itself. Making one could spoil what a later release keeps here.
        if not (folder / journal.FILE_NAME).exists() and is_of_later_format(read_document(path)):
            raise StoreError(f"{path} was written by a newer release of chunkserve: upgrade it")
        return
    _refuse_unfinished_restore(folder)
    if create is None:
        raise StoreError(
            f"there is no world in {folder.absolute()}; name yours with --world DIR, "
            "or make one with `chunkserve init`"
        )
    # Made before the folder is, so that a refusal by `create` leaves nothing behind.
    documents = None if folder.exists() else create()
    with _claim(folder) as is_vacant:
        if is_vacant:
            _refuse_unfinished_restore(folder)
            _fill(folder / _CREATING, [Batch(0, documents=documents or create())])


def restore_world(folder: Path, batches: Iterable[Batch]) -> None:
    is_new = not folder.exists()
    with _claim(folder):
        refuse_if_used(folder)
        try:
            if (folder / _CREATING).exists():
                (folder / _CREATING).replace(folder / _RESTORING)
            _fill(folder / _RESTORING, batches)
        except Exception:
            if is_new:
                with suppress(OSError):
                    folder.rmdir()
            raise


def refuse_if_used(folder: Path) -> None:
    if not _is_vacant(folder):
        raise StoreError(f"there is already a world in {folder.absolute()}, and {NEVER_OVERWRITES}")


def holds_world(folder: Path) -> bool:
    """Whether the folder has a world, or one that is being made."""
    return any(os.access(folder / name, os.F_OK) for name in (_CREATING, _RESTORING, CONFIG))


def _refuse_unfinished_restore(folder: Path) -> None:
    # Format 1 had one mark for both, but only a restore made edited/.
    if (folder / _RESTORING).exists() or ((folder / _CREATING).exists() and (folder / "edited").exists()):
        raise StoreError(
            f"a restore or a clone into {folder.absolute()} has not finished; if it was interrupted, run "
            "`chunkserve restore` again or repeat the clone, or empty the folder to start a new world"
        )


@contextmanager
def _claim(folder: Path) -> Iterator[bool]:
    """Keeps other creators out, and tells whether the folder is still without a world."""
    if not folder.exists():
        make_folder(folder)
    _refuse_file(folder)
    with closing(FileLock(folder)) as lock:
        lock.prove()
        with lock.held():
            yield _is_vacant(folder)


def _refuse_file(folder: Path) -> None:
    if not folder.is_dir():
        raise StoreError(f"{folder} is a file, but a world needs a folder")


def _is_vacant(folder: Path) -> bool:
    """Raises if it holds anything but a world, or what is left of an unfinished one."""
    _refuse_file(folder)
    names = {path.name for path in folder.iterdir()} - _NOT_CONTENT
    if names and not names & {CONFIG, _CREATING, _RESTORING}:
        raise StoreError(
            f"{folder} has no {CONFIG} but is not empty (it holds {min(names)!r}); "
            "a new world needs an empty folder"
        )
    return CONFIG not in names


def _fill(mark: Path, batches: Iterable[Batch]) -> None:
    folder, was_marked = mark.parent, mark.exists()
    try:
        mark.touch()
        sync_folder(folder)
        _remove_unfinished(folder)
        documents = _write_batches(mark, batches)
        replace_durably({mark: documents[CONFIG]}, in_world=True)
    except Exception:
        # An interruption is not cleaned up after: nobody has been told that there is no world.
        _remove_unfinished(folder)
        if not was_marked:
            mark.unlink(missing_ok=True)
        raise
    mark.rename(folder / CONFIG)
    sync_folder(folder)
    (folder / _LISTING).unlink()


def _write_batches(mark: Path, batches: Iterable[Batch]) -> Mapping[str, bytes]:
    """Writes all but `world.toml`, and returns the documents. The mark serves as the databases' lock."""
    folder, files, revision = mark.parent, NewFiles(mark.parent), 0
    documents: Mapping[str, bytes] = {}
    with (
        closing(history.open_archive(folder, lock_path=mark)) as archive,
        closing(journal.NewJournal(folder, lock_path=mark)) as new_journal,
    ):
        for batch in batches:
            files.write(batch.records, batch.dropped)
            if batch.segments:
                with archive.writing() as database:
                    for segment in batch.segments:
                        put_segment(database, segment)
                    database.commit()
            if batch.receipts:
                new_journal.add_receipts(batch.receipts)
            revision, documents = batch.revision, batch.documents or documents
        _write_documents(folder, {name: content for name, content in documents.items() if name != CONFIG})
        records = b"".join(key.to_bytes(8, "big") + digest for key, digest in files.digests.items())
        inventory.Inventory(folder).rewrite(Index.from_records(revision, records))
        EditedFiles(folder).save_revision(revision)
        new_journal.finish(max(revision, bool(records)), files.digests, [CONFIG, *documents_in(folder)])
        files.sync()
    return documents


def _write_documents(folder: Path, documents: Mapping[str, bytes]) -> None:
    paths = {document_path(folder, name): content for name, content in documents.items()}
    replace_durably({folder / _LISTING: shlex.join(documents).encode()})
    if (secret := paths.pop(folder / SECRET_DOCUMENT, None)) is not None:
        write_document(folder, SECRET_DOCUMENT, secret)
    items = list(paths.items())
    for start in range(0, len(items), _DOCUMENTS_AT_ONCE):
        replace_durably(dict(items[start : start + _DOCUMENTS_AT_ONCE]), in_world=True)


def _remove_unfinished(folder: Path) -> None:
    EditedFiles(folder).remove_all()
    listing = folder / _LISTING
    names = shlex.split(read_document(listing).decode()) if listing.exists() else []
    documents = [document_path(folder, name) for name in names]
    databases = [path for name in (journal.FILE_NAME, history.FILE_NAME) for path in folder.glob(f"{name}*")]
    for path in (
        *documents,
        *(Path(staging_path(path)) for path in documents),
        *databases,
        folder / inventory.FILE_NAME,
        listing,
    ):
        path.unlink(missing_ok=True)


def hide_secrets(folder: Path) -> None:
    """Git and some archives drop modes. A group that alone was given access keeps it."""
    for path in (folder / SECRET_DOCUMENT, folder / journal.FILE_NAME):
        with suppress(OSError):
            if path.stat().st_mode & 0o007:
                path.chmod(0o600)


def document_path(folder: Path, name: str) -> Path:
    if not _is_document_name(name):
        raise StoreError(f"{name!r} cannot be the name of a world's document")
    return folder / name


def read_document(path: Path) -> bytes:
    return read_limited(path, max_document_bytes(path.name))


def write_document(folder: Path, name: str, content: bytes, check: Callable[[], None] = no_check) -> None:
    mode = 0o600 if name == SECRET_DOCUMENT else 0o666
    replace_durably({document_path(folder, name): content}, mode=mode, in_world=True, check=check)


def documents_in(folder: Path) -> list[str]:
    with os.scandir(folder) as entries:
        return [entry.name for entry in entries if entry.is_file() and _is_document_name(entry.name)]


def _is_document_name(name: str) -> bool:
    is_reserved = name.startswith((journal.FILE_NAME, history.FILE_NAME)) or name == inventory.FILE_NAME
    return bool(DOCUMENT_NAME.fullmatch(name)) and not is_reserved
