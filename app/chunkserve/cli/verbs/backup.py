from contextlib import closing
from typing import Annotated

import typer

from chunkserve.cli.options import StoreOption, WorldOption
from chunkserve.cli.progress import progress
from chunkserve.locations import check_location
from chunkserve.settings import load_settings
from chunkserve.world.config.start_checks import check_documents, check_hand_edit
from chunkserve_storage.backup.archive import back_up
from chunkserve_storage.backup.places import open_place
from chunkserve_storage.opening import open_to_read


def run(
    destination: Annotated[str, typer.Argument(help="A new folder, or s3://bucket/prefix.")],
    world: WorldOption = None,
    store: StoreOption = None,
) -> None:
    """Copy the world as of one revision, while servers go on writing to it.

    The copy holds the secret that signs tokens, so keep it private.

    Example: chunkserve backup backups/monday
    """
    check_location("the destination", destination)
    place = open_place(destination)
    location = load_settings(world=world, store=store).location
    check_hand_edit(location)
    with closing(open_to_read(location)) as opened:
        manifest = back_up(
            opened, place, lambda total: progress("Backing up", total), check_documents=check_documents
        )
    print(f"Backed up revision {manifest.revision}, with {manifest.chunks:,} edited chunks, to {place}")
