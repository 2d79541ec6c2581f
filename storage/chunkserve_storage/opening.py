"""From a location that a user gave to its store."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from chunkserve_storage.contents import Batch, batches_of
from chunkserve_storage.disk import naming_disk_errors
from chunkserve_storage.files.folder import ensure_world, refuse_if_used, restore_world
from chunkserve_storage.files.read_only import open_read_only
from chunkserve_storage.files.store import FileStore
from chunkserve_storage.formats import ACCEPTED, CONFIG, upgraded
from chunkserve_storage.history import Segment
from chunkserve_storage.store import Commit, Receipt, Store, StoreError


def world_folder(location: str) -> Path | None:
    """The folder that a location names, or None if it is a URL."""
    return None if "://" in location else Path(location).expanduser()


def open_store(location: str, create: Callable[[], Mapping[str, bytes]] | None = None) -> Store:
    """Open a folder or a database. If it has no world yet, `create` gives the documents of a new one."""
    store: Store
    if (folder := world_folder(location)) is not None:
        with naming_disk_errors(folder):
            ensure_world(folder, create)
            store = FileStore(folder.absolute())
    else:
        _require_postgres(location)
        from chunkserve_storage.postgres.store import open_postgres

        store = open_postgres(location, create)
    _upgrade_documents(store)
    return store


def _upgrade_documents(store: Store) -> None:
    """Raises the format that `world.toml` names, which keeps older releases out if the journal is lost.

    It runs at every opening, since a kill may have come first, or the owner may have put an old copy back.
    """

    def prepare() -> Commit:
        raised = {name: upgraded(store.document(name) or b"") for name in (CONFIG, ACCEPTED)}
        return Commit(documents={name: text for name, text in raised.items() if text}, is_bookkeeping=True)

    with suppress(StoreError):  # a world must open even on a full disk
        if prepare().documents:
            store.commit(prepare)


def open_to_read(location: str) -> Store:
    """For a store that will take no commit. A folder is left as it is, so it may be read-only."""
    if (folder := world_folder(location)) is None:
        return open_store(location)
    with naming_disk_errors(folder):
        ensure_world(folder, None)
        return open_read_only(folder.absolute())


def restore_store(
    location: str,
    documents: Mapping[str, bytes],
    raws: Iterable[tuple[int, bytes]],
    revision: int,
    segments: Iterable[Segment] = (),
    receipts: Iterable[Receipt] = (),
) -> None:
    """Make a new world at that revision, all or nothing, even if `raws` raises half way."""
    create_store(location, batches_of(documents, raws, revision, segments, receipts))


def create_store(location: str, batches: Iterable[Batch]) -> None:
    """Makes a new world from the batches. It appears whole or not at all, and never in another's place."""
    if (folder := world_folder(location)) is not None:
        with naming_disk_errors(folder):
            restore_world(folder, batches)
    else:
        _require_postgres(location)
        from chunkserve_storage.postgres.store import restore_postgres

        restore_postgres(location, batches)


def check_vacant(location: str, source: Store) -> None:
    """Refuses a place for a copy of `source` before any work is done. `create_store` has the last word."""
    if (folder := world_folder(location)) is not None:
        with naming_disk_errors(folder):
            if folder.exists():
                refuse_if_used(folder)
            if isinstance(source, FileStore) and folder.resolve().is_relative_to(source.folder.resolve()):
                raise StoreError(f"{folder} is inside the world's own folder; choose a place outside it")
    else:
        _require_postgres(location)
        from chunkserve_storage.postgres.store import check_postgres_vacant

        check_postgres_vacant(location)


def _require_postgres(url: str) -> None:
    # No message shows the URL, as it may hold a password.
    if not url.startswith(("postgresql://", "postgres://")):
        raise StoreError("a store is a folder or a postgresql:// URL, and this is another kind of URL")
    if not find_spec("psycopg"):
        raise StoreError("a PostgreSQL store needs chunkserve to be installed with its `postgres` extra")
