import dataclasses
import tomllib
from pathlib import Path
from typing import Annotated, Any

import typer

from chunkserve.cli.options import GeneratorOption, SeedOption, StoreOption, WorldOption
from chunkserve.errors import Problem
from chunkserve.formats.height_image import read_height_image, shrink
from chunkserve.settings import load_settings
from chunkserve.terrain.heightmap import HeightmapSettings, Levels
from chunkserve.terrain.seams import blend_edges, find_seams
from chunkserve.world.config import SETTINGS, WorldOptions, new_config
from chunkserve.world.world import open_world
from chunkserve_storage.opening import open_store
from chunkserve_storage.store import StoreError

_SETTING_NAMES = " ".join(f"For {name}: {', '.join(model.model_fields)}." for name, model in SETTINGS.items())


def run(
    generator: GeneratorOption = None,
    seed: SeedOption = None,
    heightmap: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Take the terrain from an image: brighter is higher.")
    ] = None,
    blend: Annotated[
        bool, typer.Option("--blend-edges", help="Fade the image's opposite edges into each other.")
    ] = False,
    assignments: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="NAME=VALUE", help=f"A setting of the generator. {_SETTING_NAMES}"),
    ] = None,
    world: WorldOption = None,
    store: StoreOption = None,
) -> None:
    """Create a world. Its seed, generator and settings are then fixed.

    Example: chunkserve init --seed 7 --set trees=0

    Example: chunkserve init --heightmap island.png --set span=1024 --set high=120 --blend-edges
    """
    if heightmap and generator not in (None, "heightmap"):
        raise Problem(f"--heightmap is a generator of its own, so leave out --generator {generator}")
    if blend and not heightmap:
        raise Problem("--blend-edges needs --heightmap")
    settings = load_settings(
        world=world, store=store, seed=seed, generator="heightmap" if heightmap else generator
    )
    options = WorldOptions(settings.seed, settings.generator, dict(map(_parse_assignment, assignments or [])))
    config = new_config(options)
    _check_vacant(settings.location)
    if heightmap and config.heightmap:
        options = dataclasses.replace(options, levels=_read_levels(heightmap, config.heightmap, blend))
    created = open_world(settings.location, options)
    print(f"Created a {config.generator} world with seed {config.seed} in {created.store}")
    created.close()


def _parse_assignment(text: str) -> tuple[str, Any]:
    name, _, value = text.partition("=")
    try:
        return name.strip(), tomllib.loads(f"value = {value.lower()}")["value"]
    except ValueError:
        raise Problem(f"--set takes NAME=VALUE, with a number, true or false, not {text!r}") from None


def _check_vacant(location: str) -> None:
    try:
        store = open_store(location)
    except StoreError:
        return  # any cause but the lack of a world comes up again when one is created
    store.close()
    raise Problem(f"there is already a world in {store}, and init never replaces one")


def _read_levels(path: Path, settings: HeightmapSettings, blend: bool) -> Levels:
    levels, notes = read_height_image(path)
    (rows, columns), span = levels.shape, settings.span
    print(
        f"{path}: {columns:,}×{rows:,} pixels over {span:,}×{span:,} cells, "
        f"with black at y = {settings.low} and white at y = {settings.high}.",
        *notes,
    )
    if rows != columns:
        print("It is not square, so it is stretched.")
    # Terrain tools repeat the first line of pixels as the last, and resampling that would only blur.
    levels = shrink(levels, span + 1)
    if blend:
        print("Its opposite edges are blended.")
        return blend_edges(levels)
    for edges, step_cells in find_seams(levels, settings.cells_per_level):
        print(
            f"Its {edges} edges do not tile: the ground steps by up to {step_cells:,} cells where they meet. "
            "To smooth that, create the world with --blend-edges."
        )
    return levels
