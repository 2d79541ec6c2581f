"""Finding damaged chunks. It is safe while servers run."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from chunkserve_storage.chunk_files import BadFrame, chunk_path, decode, read_frame
from chunkserve_storage.keys import is_data_key
from chunkserve_storage.store import Damaged, Store, digest_of


def checked_raw(key: int, frame: bytes, digest: bytes) -> bytes:
    """The raw chunk in a stored frame, if it is the one that was committed."""
    try:
        raw = decode(frame, key)
    except BadFrame as error:
        raise Damaged(key, str(error)) from None
    if digest_of(key, raw) != digest:
        what = "data than was" if is_data_key(key) else "cells than were"
        raise Damaged(key, f"it holds other {what} committed", found=raw)
    return raw


def damaged_edits(store: Store, keys: Iterable[int]) -> Iterator[Damaged]:
    for key in keys:
        try:
            store.get(key)
        except Damaged as damage:
            yield damage


def damaged_files(folder: Path, keys: Iterable[int]) -> Iterator[tuple[Path, str]]:
    """Each chunk file that cannot be decoded, with the cause."""
    for path in (chunk_path(folder, key) for key in keys):
        try:
            decode(read_frame(path))
        except FileNotFoundError:
            continue
        except BadFrame as error:
            yield path, str(error)
