"""What a world's folder holds, and how one is made."""

import itertools
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path

from chunkserve_storage.chunk_files import encode
from chunkserve_storage.disk import make_folder, replace_durably, sync_folder
from chunkserve_storage.files import journal
from chunkserve_storage.files.edited import EditedFiles
from chunkserve_storage.formats import WORLD_DOCUMENT, upgraded
from chunkserve_storage.locks import FileLock
from chunkserve_storage.store import StoreError

SECRET_DOCUMENT = "secret"

_DOCUMENT_NAME = re.compile(r"\w[\w.-]*", re.ASCII)
_FILES_AT_ONCE = 128
# Made first and renamed to world.toml last, so it marks a folder that holds only an unfinished world.
_CREATING = ".creating"
# A new volume or a file manager puts these in a folder that its owner would call empty.
_NOT_CONTENT = {"lost+found", ".DS_Store"}


def ensure_world(folder: Path, create: Callable[[], Mapping[str, bytes]] | None) -> None:
    if (folder / WORLD_DOCUMENT).exists():
        return
    if create is None:
        raise StoreError(
            f"there is no world in {folder.absolute()}; name yours with --world DIR, "
            "or make one with `chunkserve init`"
        )
    # Made before the folder is, so that a refusal by `create` leaves nothing behind.
    documents = None if folder.exists() else create()
    with _claim(folder) as is_vacant:
        if is_vacant:
            _fill(folder, documents or create(), (), revision=0)


def restore_world(
    folder: Path, documents: Mapping[str, bytes], raws: Iterable[tuple[int, bytes]], revision: int
) -> None:
    with _claim(folder) as is_vacant:
        if not is_vacant:
            raise StoreError(
                f"there is already a world in {folder.absolute()}, and a restore never overwrites one"
            )
        _fill(folder, documents, raws, revision)


@contextmanager
def _claim(folder: Path) -> Iterator[bool]:
    """Keeps other creators out, and tells whether the folder is still without a world."""
    if folder.exists() and not folder.is_dir():
        raise StoreError(f"{folder} is a file, but a world needs a folder")
    make_folder(folder)
    with closing(FileLock(folder)) as lock, lock.held():
        names = {path.name for path in folder.iterdir()} - _NOT_CONTENT
        if names and not names & {WORLD_DOCUMENT, _CREATING}:
            raise StoreError(
                f"{folder} has no {WORLD_DOCUMENT} but is not empty (it holds {min(names)!r}); "
                "a new world needs an empty folder"
            )
        yield WORLD_DOCUMENT not in names


def _fill(
    folder: Path, documents: Mapping[str, bytes], raws: Iterable[tuple[int, bytes]], revision: int
) -> None:
    others = {document_path(folder, name): name for name in documents if name != WORLD_DOCUMENT}
    creating, edited = folder / _CREATING, EditedFiles(folder)
    try:
        creating.touch()
        sync_folder(folder)
        edited.remove_all()
        frames = ((key, encode(raw)) for key, raw in raws)
        while some_frames := dict(itertools.islice(frames, _FILES_AT_ONCE)):
            edited.write(some_frames)
        edited.save_revision(revision)
        for name in others.values():
            write_document(folder, name, documents[name])
        replace_durably({creating: upgraded(documents)[WORLD_DOCUMENT]}, in_world=True)
    except BaseException:
        edited.remove_all()
        for path in (*others, creating):
            path.unlink(missing_ok=True)
        raise
    creating.rename(folder / WORLD_DOCUMENT)
    sync_folder(folder)


def document_path(folder: Path, name: str) -> Path:
    if not _is_document_name(name):
        raise StoreError(f"{name!r} cannot be the name of a world's document")
    return folder / name


def write_document(folder: Path, name: str, content: bytes) -> None:
    mode = 0o600 if name == SECRET_DOCUMENT else 0o666
    replace_durably({document_path(folder, name): content}, mode=mode, in_world=True)


def documents_in(folder: Path) -> list[str]:
    with os.scandir(folder) as entries:
        return [entry.name for entry in entries if entry.is_file() and _is_document_name(entry.name)]


def _is_document_name(name: str) -> bool:
    return bool(_DOCUMENT_NAME.fullmatch(name)) and not name.startswith(journal.FILE_NAME)
