"""What a world's folder holds, and how one is made."""

import os
import shlex
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from chunkserve_storage.disk import make_folder, no_check, replace_durably, staging_path, sync_folder
from chunkserve_storage.documents import SECRET_DOCUMENT, max_document_bytes
from chunkserve_storage.files import history, inventory, journal
from chunkserve_storage.files.edited import EditedFiles
from chunkserve_storage.formats import CONFIG, DOCUMENT_NAME, is_of_later_format
from chunkserve_storage.locks import FileLock
from chunkserve_storage.reading import read_limited
from chunkserve_storage.store import Contents, Index, StoreError

# Each is made first and renamed to world.toml last, so it marks a folder that holds only an unfinished world.
_CREATING = ".creating"
_RESTORING = ".restoring"
# Names the documents of an unfinished world, so that the next try removes those and no file of its owner.
_LISTING = ".documents"
# A new volume or a file manager puts these in a folder that its owner would call empty.
_NOT_CONTENT = {"lost+found", ".DS_Store"}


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
            _fill(folder / _CREATING, Contents(documents or create()))


def restore_world(folder: Path, contents: Contents) -> None:
    with _claim(folder) as is_vacant:
        if not is_vacant:
            raise StoreError(
                f"there is already a world in {folder.absolute()}, and a restore never overwrites one"
            )
        if (folder / _CREATING).exists():
            (folder / _CREATING).replace(folder / _RESTORING)
        _fill(folder / _RESTORING, contents)


def _refuse_unfinished_restore(folder: Path) -> None:
    # Format 1 had one mark for both, but only a restore made edited/.
    if (folder / _RESTORING).exists() or ((folder / _CREATING).exists() and (folder / "edited").exists()):
        raise StoreError(
            f"a restore into {folder.absolute()} has not finished; if it was interrupted, run "
            "`chunkserve restore` again, or empty the folder to start a new world"
        )


@contextmanager
def _claim(folder: Path) -> Iterator[bool]:
    """Keeps other creators out, and tells whether the folder is still without a world."""
    if folder.exists() and not folder.is_dir():
        raise StoreError(f"{folder} is a file, but a world needs a folder")
    make_folder(folder)
    with closing(FileLock(folder)) as lock, ExitStack() as stack:
        lock.prove()
        stack.enter_context(lock.held())
        names = {path.name for path in folder.iterdir()} - _NOT_CONTENT
        if names and not names & {CONFIG, _CREATING, _RESTORING}:
            raise StoreError(
                f"{folder} has no {CONFIG} but is not empty (it holds {min(names)!r}); "
                "a new world needs an empty folder"
            )
        yield CONFIG not in names


def _fill(mark: Path, contents: Contents) -> None:
    folder, was_marked = mark.parent, mark.exists()
    documents, raws, revision, segments, receipts = contents
    names = [document_path(folder, name).name for name in documents if name != CONFIG]
    edited = EditedFiles(folder)
    try:
        mark.touch()
        sync_folder(folder)
        _remove_unfinished(folder)
        replace_durably({folder / _LISTING: shlex.join(names).encode()})
        inventory.Inventory(folder).rewrite(Index.from_records(revision, edited.write_new(raws)))
        edited.save_revision(revision)
        history.write_history(folder, segments, lock_path=mark)
        journal.write_receipts(folder, receipts, lock_path=mark)
        for name in names:
            write_document(folder, name, documents[name])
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
