from typing import Annotated

import typer

from chunkserve.cli.options import StoreOption, WorldOption
from chunkserve.cli.progress import track
from chunkserve.locations import check_location
from chunkserve.settings import load_settings
from chunkserve.world.config.start_checks import servable_documents
from chunkserve_storage.backup.archive import Backup
from chunkserve_storage.backup.places import open_place
from chunkserve_storage.opening import restore_store, world_folder


def run(
    source: Annotated[str, typer.Argument(help="A backup's folder, or s3://bucket/prefix.")],
    world: WorldOption = None,
    store: StoreOption = None,
) -> None:
    """Make a world from a backup, in a folder or a database that has none.

    Example: chunkserve restore backups/monday --world ./restored
    """
    check_location("the source", source)
    location = load_settings(world=world, store=store).location
    backup = Backup(open_place(source))
    manifest, documents = backup.manifest, servable_documents(backup, source)
    raws = track(backup.raws(), "Restoring", manifest.chunks)
    restore_store(location, documents, raws, manifest.revision, backup.segments(), backup.receipts())
    place = world_folder(location) or "the database"
    print(f"Restored revision {manifest.revision}, with {manifest.chunks:,} edited chunks, to {place}")
