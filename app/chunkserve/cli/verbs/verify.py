from contextlib import closing
from typing import Annotated

import typer

from chunkserve.cli.options import StoreOption, WorldOption
from chunkserve.cli.progress import track
from chunkserve.errors import Problem
from chunkserve.locations import check_location
from chunkserve.settings import load_settings
from chunkserve.world.config.start_checks import check_documents, check_hand_edit, servable_documents
from chunkserve.world.edits.mending import mend_chunks
from chunkserve.world.history.verifying import damaged_segments, is_damaged
from chunkserve.world.world import OpenWorld
from chunkserve_storage import damage
from chunkserve_storage.backup.archive import Backup
from chunkserve_storage.backup.places import open_place
from chunkserve_storage.chunk_files import chunk_path, keys_in
from chunkserve_storage.history import HistoryLog, Segment, Series
from chunkserve_storage.opening import open_store, open_to_read, world_folder
from chunkserve_storage.reading import TooLarge
from chunkserve_storage.store import Damaged, Store


def run(
    set_aside: Annotated[
        bool,
        typer.Option(
            "--set-aside", help="Move damaged chunks away, so that their terrain is generated again."
        ),
    ] = False,
    accept: Annotated[
        bool,
        typer.Option(
            "--accept", help="Take chunks that are sound but hold other cells, such as older copies."
        ),
    ] = False,
    backup: Annotated[
        str | None,
        typer.Option(metavar="PLACE", help="Check the backup in this folder or at this s3:// URL instead."),
    ] = None,
    world: WorldOption = None,
    store: StoreOption = None,
) -> None:
    """Read every stored chunk and name the damaged ones. Safe while servers run.

    Exits with 1 if edits, history or settings are left damaged.

    Example: chunkserve verify --world ./island

    Example: chunkserve verify --backup backups/monday
    """
    if backup is not None:
        if set_aside or accept or world or store:
            raise Problem("--backup only reads a backup, so it takes no other flag")
        _verify_backup(backup)
        return
    location = load_settings(world=world, store=store).location
    with closing(open_store(location) if set_aside else open_to_read(location)) as opened:
        are_documents_sound = _verify_documents(opened, location)
        _verify_generated(location, set_aside)
        are_edits_sound = _verify_edited(opened, location, set_aside=set_aside, accept=accept)
        is_history_sound = _verify_history(opened.history, set_aside=set_aside)
    if not (are_documents_sound and are_edits_sound and is_history_sound):
        raise typer.Exit(1)


def _verify_backup(place: str) -> None:
    """Reads all that a restore would, and raises at the first fault."""
    check_location("--backup", place)
    backup = Backup(open_place(place))
    manifest = backup.manifest
    servable_documents(backup, place)
    count = sum(1 for _ in track(backup.raws(), "Edited", manifest.chunks))
    if count != manifest.chunks:
        raise Problem(
            f"the backup in {place} holds {count:,} edited chunks, and should have {manifest.chunks:,}"
        )
    for segment in backup.segments():
        if is_damaged(segment):
            first_id, last_id = segment.label[1:3]
            raise Problem(f"the backup in {place} has damaged history within entries {first_id} to {last_id}")
    for _ in backup.receipts():
        pass
    print(
        f"The backup is whole: revision {manifest.revision} of {manifest.taken}, with {count:,} edited chunks"
    )


def _verify_documents(store: Store, location: str) -> bool:
    try:
        check_documents(store.document)
        check_hand_edit(location)
    except (Problem, Damaged, TooLarge) as error:
        print(error)
        return False
    return True


def _verify_generated(location: str, remove: bool) -> None:
    if (folder := world_folder(location)) is None:
        return
    keys = sorted(keys_in(folder / "generated"))
    found = list(damage.damaged_files(folder / "generated", track(keys, "Generated", len(keys))))
    for path, cause in found:
        print(f"{path}: {cause}; it will be generated again")
        if remove:
            path.unlink(missing_ok=True)
    print(f"Generated chunks: {len(keys):,}, damaged: {len(found):,}")


def _verify_edited(store: Store, location: str, *, set_aside: bool, accept: bool) -> bool:
    folder, keys = world_folder(location), sorted(store.index().keys.tolist())
    found = list(damage.damaged_edits(store, track(keys, "Edited", len(keys))))
    for error in found:
        print(f"{chunk_path(folder / 'edited', error.key)}: {error}" if folder else error)
    print(f"Edited chunks: {len(keys):,}, damaged: {len(found):,}")
    if accept and (readable := [error.key for error in found if error.found]):
        _mend(location, readable, accept=True)
        found = [error for error in found if not error.found]
        print(f"Accepted as they are: {len(readable):,}")
    if found and set_aside:
        _mend(location, [error.key for error in found], accept=False)
        print(f"Set aside in {folder / 'damaged' if folder else 'the table chunkserve.damaged'}")
    elif found:
        print("Restore a backup to get their edits back, or give them up with --set-aside")
        if any(error.found for error in found):
            print("--accept keeps the other cells that some of them hold")
    return set_aside or not found


def _mend(location: str, keys: list[int], *, accept: bool) -> None:
    # Not `open_world`, whose check of a changed palette would stop at the damage.
    with closing(OpenWorld(open_store(location))) as world:
        mend_chunks(world, keys, accept=accept)


def _verify_history(log: HistoryLog, *, set_aside: bool) -> bool:
    labels = [label for series in Series for label in log.all_labels(series)]
    found = list(damaged_segments(log, track(labels, "History", len(labels), "segments")))
    for label in found:
        print(f"History is damaged within entries {label.first_id} to {label.last_id}")
        if set_aside:
            log.replace(Segment.gap(label.series, label.last_id, label.latest_ms))
    if found:
        print("It now starts after those" if set_aside else "--set-aside gives it up as far as those")
    return set_aside or not found
