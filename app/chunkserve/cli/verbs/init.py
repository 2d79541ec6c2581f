import operator
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from chunkserve.cli.assignments import SetOption, parse_assignments
from chunkserve.cli.options import (
    GeneratorOption,
    MapOption,
    ResourcePackOption,
    SeedOption,
    StoreOption,
    WorldOption,
)
from chunkserve.cli.places import parse_cell
from chunkserve.cli.progress import progress, warn
from chunkserve.errors import Problem
from chunkserve.formats.height_image import Encoding
from chunkserve.library.saves import EVERYTHING, SaveOptions, create_from_save
from chunkserve.runtime.builds import usable_cores
from chunkserve.settings import load_settings
from chunkserve.voxels.coordinates import Box
from chunkserve.world.config.heightmaps import with_heightmap
from chunkserve.world.config.schema import WorldOptions, new_config
from chunkserve.world.minecraft.matching import BlockOptions
from chunkserve.world.terrain_files.reading import PRESETS, find_terrain, read_terrain
from chunkserve.world.world import open_world
from chunkserve_storage.opening import open_to_read
from chunkserve_storage.store import StoreError


def run(
    generator: GeneratorOption = None,
    seed: SeedOption = None,
    terrain: Annotated[
        str | None,
        typer.Option(
            metavar="FILE",
            help=f"Take the terrain from a file of formulas, or a preset: {', '.join(PRESETS)}.",
        ),
    ] = None,
    heightmap: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Take the terrain from an image, a GeoTIFF, or a .hgt, .raw or .r16 file."
        ),
    ] = None,
    encoding: Annotated[
        Encoding | None, typer.Option(help="What the heightmap's values are.", show_default="by its type")
    ] = None,
    blend: Annotated[
        bool, typer.Option("--blend-edges", help="Fade the image's opposite edges into each other.")
    ] = False,
    minecraft: Annotated[
        Path | None,
        typer.Option(
            metavar="SAVE", help="Take a Minecraft save's folder or zip, a region folder, or one .mca."
        ),
    ] = None,
    dimension: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="The save's dimension, such as nether or end.", show_default="overworld"
        ),
    ] = None,
    low: Annotated[
        str | None, typer.Option("--min", metavar="X,Y,Z", help="The save's lowest block to take.")
    ] = None,
    high: Annotated[
        str | None, typer.Option("--max", metavar="X,Y,Z", help="The save's highest block to take.")
    ] = None,
    skip_damaged: Annotated[
        bool, typer.Option("--skip-damaged", help="Leave out the save's damaged chunks.")
    ] = False,
    map_file: MapOption = None,
    resource_pack: ResourcePackOption = None,
    assignments: SetOption = None,
    world: WorldOption = None,
    store: StoreOption = None,
) -> None:
    """Create a world. Its seed, generator and settings are then fixed.

    Example: chunkserve init --seed 7 --set trees=0

    Example: chunkserve init --terrain islands

    Example: chunkserve init --heightmap island.png --set span=1024 --set high=120 --blend-edges

    Example: chunkserve init --world town --minecraft saves/Town

    A heightmap is read as brightness if it is a PNG, TIFF, JPEG, BMP, GIF, WebP or TGA of up to 16 bits, with
    alpha ignored, or a square 16-bit .raw or .r16 in either byte order. It is read as elevations if it is a
    grey GeoTIFF, a signed, 32-bit or floating-point TIFF, or SRTM's .hgt. Terrarium and Mapbox tiles need
    --encoding, and so does a PNG that holds metres.

    It may have 8,193 by 8,193 pixels. For one pixel a cell, make span its side; a side such as 513 loses its
    last line. Pixels with no elevation are filled in from around them: those that the file declares or masks,
    those that are not a number, and -9999, -32767 or -32768 far below all others. --blend-edges changes the
    outer eighth of each side.
    """
    if minecraft:
        if generator or terrain or heightmap or assignments or blend or encoding:
            raise Problem(
                "a save brings its own ground, so leave out --generator, --terrain, --heightmap and --set"
            )
        settings = load_settings(world=world, store=store, seed=seed)
        _check_vacant(settings.location)
        blocks = BlockOptions.read(map_file, resource_pack)
        taken = SaveOptions(
            dimension or "overworld",
            _parse_box(low, high),
            skip_damaged,
            blocks,
            settings.seed,
            usable_cores(),
        )
        print(*create_from_save(settings.location, minecraft, taken, progress), sep="\n")
        with closing(open_to_read(settings.location)) as made:
            print(f"Created the world in {made}")
        return
    if dimension or low or high or skip_damaged or map_file or resource_pack:
        raise Problem("--dimension, --min, --max, --skip-damaged, --map and --resource-pack need --minecraft")
    if heightmap and terrain:
        raise Problem('give --terrain or --heightmap; a terrain file can start from base = "heightmap"')
    if heightmap and generator not in (None, "heightmap"):
        raise Problem(f"--heightmap is a generator of its own, so leave out --generator {generator}")
    if (blend or encoding) and not heightmap:
        raise Problem(f"{'--blend-edges' if blend else '--encoding'} needs --heightmap")
    settings = load_settings(
        world=world, store=store, seed=seed, generator="heightmap" if heightmap else generator
    )
    file = read_terrain(find_terrain(terrain)) if terrain else None
    options = WorldOptions(settings.seed, settings.generator, parse_assignments(assignments), file=file)
    config = new_config(options)
    _check_vacant(settings.location)
    if heightmap:
        options, report = with_heightmap(options, heightmap, encoding=encoding, blend=blend)
        print(*report, sep="\n")
    if file and not (file.recipe.layers or file.recipe.base):
        print(f"{terrain} has no layers and no base, so the world is all air.")
    created = open_world(settings.location, options)
    print(f"Created a {config.generator} world with seed {config.seed} in {created.store}")
    created.close()
    if file:
        warn(*file.warnings)


def _parse_box(low: str | None, high: str | None) -> Box:
    box = Box(
        parse_cell("--min", low) if low else EVERYTHING.min,
        parse_cell("--max", high) if high else EVERYTHING.max,
    )
    if any(map(operator.gt, *box)):
        raise Problem("--min must not be above --max on any axis")
    return box


def _check_vacant(location: str) -> None:
    try:
        store = open_to_read(location)
    except StoreError:
        return  # any cause but the lack of a world comes up again when one is created
    store.close()
    raise Problem(f"there is already a world in {store}, and init never replaces one")
