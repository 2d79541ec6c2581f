from contextlib import closing
from typing import Annotated

import typer

from chunkserve.cli.assignments import SetOption, parse_assignments
from chunkserve.cli.options import StoreOption, WorldOption
from chunkserve.cli.progress import progress, warn
from chunkserve.locations import check_location
from chunkserve.settings import load_settings
from chunkserve.world.cloning.cloning import Cloned, CloneOptions, clone_world
from chunkserve.world.config.start_checks import check_hand_edit
from chunkserve.world.terrain_files.reading import find_terrain, read_terrain
from chunkserve_storage.opening import open_to_read, world_folder


def run(
    destination: Annotated[str, typer.Argument(help="A new folder, or a postgresql:// URL.")],
    terrain: Annotated[
        str | None, typer.Option(metavar="FILE", help="Give the clone the terrain of this file or preset.")
    ] = None,
    assignments: SetOption = None,
    force: Annotated[
        bool, typer.Option("--force", help="Go on even if the new terrain may bury or undermine builds.")
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Say what would change, and make nothing.")
    ] = False,
    same_secret: Annotated[
        bool, typer.Option("--same-secret", help="Keep the source's secret, so that its tokens still work.")
    ] = False,
    world: WorldOption = None,
    store: StoreOption = None,
) -> None:
    """Copy the world as of one revision to a new place, while servers go on writing to it.

    With --terrain or --set, the clone has a new terrain. Each cell that differs from the old terrain, or has
    data, is kept.

    Example: chunkserve clone worlds/match7 --world template

    Example: chunkserve clone next --world live --terrain with-ore.toml --same-secret
    """
    check_location("the destination", destination)
    location = load_settings(world=world, store=store).location
    file = read_terrain(find_terrain(terrain)) if terrain is not None else None
    options = CloneOptions(file, parse_assignments(assignments), force, dry_run, same_secret)
    warn(*file.warnings if file else ())
    check_hand_edit(location)
    with closing(open_to_read(location)) as source:
        cloned = clone_world(source, destination, options, lambda total: progress("Cloning", total))
    if file or assignments:
        _describe_terrain(cloned)
    place = world_folder(destination) or "the database"
    done = "Would clone" if dry_run else "Cloned"
    print(f"{done} revision {cloned.revision}, with {cloned.chunks:,} edited chunks, to {place}")


def _describe_terrain(cloned: Cloned) -> None:
    print(f"Edited chunks in which the new terrain changes cells: {cloned.changed_chunks:,}")
    for what, names in (("materials", cloned.added_materials), ("shapes", cloned.added_shapes)):
        if names:
            print(f"New {what}: {', '.join(map(repr, names))}")
    if cloned.chunks_at_risk:
        print(f"Take care: {cloned.describe_risk()}.")
    else:
        print("No build is buried or undermined.")
