from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Annotated

import typer

from chunkserve.cli.options import MapOption, ResourcePackOption, StoreOption, WorldOption
from chunkserve.cli.places import parse_cell
from chunkserve.cli.progress import progress
from chunkserve.library.importing import ImportOptions, import_file
from chunkserve.settings import load_settings
from chunkserve.voxels.turning import TURNS
from chunkserve.world.world import OpenWorld, open_world


def run(
    source: Annotated[
        Path,
        typer.Argument(help="A .vox, .npz, .schem, .litematic or .nbt file, or raw .bytes chunks."),
    ],
    at: Annotated[
        str | None,
        typer.Option(
            metavar="X,Y,Z", help="Where the lowest corner goes. Of a model, only filled cells count."
        ),
    ] = None,
    turn: Annotated[
        int, typer.Option(metavar="N", min=0, max=TURNS - 1, help="Quarter turns, anticlockwise from above.")
    ] = 0,
    keep_palette: Annotated[
        bool, typer.Option("--keep-palette", help="For .vox: add no colours, and use the nearest ones.")
    ] = False,
    keep_ground: Annotated[
        bool, typer.Option("--keep-ground", help="Leave the world as it is wherever the file has air.")
    ] = False,
    map_file: MapOption = None,
    resource_pack: ResourcePackOption = None,
    world: WorldOption = None,
    store: StoreOption = None,
) -> None:
    """Put a MagicaVoxel model, a Minecraft schematic, a clip or raw chunks into the world, all or nothing.

    Example: chunkserve import castle.vox --at 10,4,-20

    Example: chunkserve import house.npz --at 40,4,0 --turn 1

    Example: chunkserve import castle.schem --at 10,4,-20 --keep-ground

    Example: chunkserve import saved-chunks/

    A .vox file has version 150 or 200, and its (x, y, z) becomes (x, z, -y). Groups, translations, rotations
    and flips apply; a model turns about the corner floor(size / 2). Where models overlap, the later one
    shows. Hidden objects and layers are left out, and an animation gives its first frame. It may have
    272 MiB, 67,108,864 placed voxels, 16,384 models and 100,000 nodes, 128 deep and 4,096 cells across.

    Its transparent materials become translucent entries, and emitting ones emissive. If the palette is short
    of room, the colours that would be most wrong get it, and earlier imports' colours make way unless they
    are in use or you have edited them.
    """
    location = load_settings(world=world, store=store).location
    min_cell = None if at is None else parse_cell("--at", at)
    options = ImportOptions(min_cell, turn, keep_palette, keep_ground, map_file, resource_pack)
    print(*import_file(_opening(location), source, options, progress).report, sep="\n")


@contextmanager
def _opening(location: str) -> Iterator[OpenWorld]:
    with closing(open_world(location)) as world:
        yield world
