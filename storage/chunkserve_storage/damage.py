"""Finding damaged chunks, and accepting them or setting them aside. All are safe while servers run."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from chunkserve_storage.chunk_files import BadFrame, chunk_path, decode, read_frame
from chunkserve_storage.store import Commit, Damaged, Store, digest_of


def checked_raw(key: int, frame: bytes, digest: bytes) -> bytes:
    """The raw chunk in a stored frame, if it is the one that was committed."""
    try:
        raw = decode(frame)
    except BadFrame as error:
        raise Damaged(key, str(error)) from None
    if digest_of(key, raw) != digest:
        raise Damaged(key, "it holds other cells than were committed", found=raw)
    return raw


def damaged_edits(store: Store, keys: Iterable[int]) -> Iterator[Damaged]:
    for key in keys:
        try:
            store.get(key)
        except Damaged as damage:
            yield damage


def set_aside(store: Store, keys: Iterable[int]) -> None:
    """Return those chunks to generated terrain, except any that has been mended meanwhile."""
    store.commit(lambda: Commit(set_aside={damage.key for damage in damaged_edits(store, keys)}))


def accept(store: Store, keys: Iterable[int]) -> None:
    """Commit the cells that are found in those chunks, where they can be read."""
    store.commit(lambda: Commit({each.key: each.found for each in damaged_edits(store, keys) if each.found}))


def damaged_files(folder: Path, keys: Iterable[int]) -> Iterator[tuple[Path, str]]:
    """Each chunk file that cannot be decoded, with the cause."""
    for path in (chunk_path(folder, key) for key in keys):
        try:
            decode(read_frame(path))
        except FileNotFoundError:
            continue
        except BadFrame as error:
            yield path, str(error)
