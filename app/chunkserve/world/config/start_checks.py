"""Whether a server could start on a world's documents."""

from contextlib import closing

from chunkserve.errors import Problem
from chunkserve.world.config import accepting
from chunkserve.world.config.schema import ReadDocument, load_config
from chunkserve.world.config.terrain_documents import fingerprint, load_generator, load_palette
from chunkserve.world.world import OpenWorld
from chunkserve_storage.backup.archive import Backup
from chunkserve_storage.opening import open_to_read


def check_documents(read: ReadDocument) -> None:
    """Reads all that a start reads, and raises what it would raise."""
    config = load_config(read)
    load_palette(config, load_generator(config, read))
    fingerprint(config, read)


def servable_documents(backup: Backup, place: str) -> dict[str, bytes]:
    """Returns a backup's documents, or raises if no server could start on them."""
    documents = backup.documents()
    try:
        check_documents(documents.get)
    except Problem as problem:
        raise Problem(f"the backup in {place} would not serve: {problem.detail}") from None
    return documents


def check_hand_edit(location: str) -> None:
    """Raises if a start would refuse what was typed into `world.toml`, for what it does to the cells."""
    with closing(open_to_read(location)) as store:
        edit = accepting.hand_edit(store)
    if edit:
        with closing(OpenWorld(open_to_read(location))) as world:
            world.check_config(edit)
