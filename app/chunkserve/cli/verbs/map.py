from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from chunkserve.cli.options import StoreOption, WorldOption
from chunkserve.errors import Problem
from chunkserve.library.arguments import checked
from chunkserve.library.rendering import render
from chunkserve.resources.maps import DEFAULT_MAP_CELLS, MapBox
from chunkserve.service.service import Service
from chunkserve.settings import load_settings
from chunkserve.world.world import open_world


def run(
    file: Annotated[Path, typer.Argument(help="The PNG file to write.")] = Path("map.png"),
    x: Annotated[int | None, typer.Option(help="The left edge, in cells.", show_default="centred")] = None,
    z: Annotated[int | None, typer.Option(help="The top edge, in cells.", show_default="centred")] = None,
    width: Annotated[int, typer.Option(help="Cells along x.")] = DEFAULT_MAP_CELLS,
    height: Annotated[int, typer.Option(help="Cells along z.")] = DEFAULT_MAP_CELLS,
    scale: Annotated[int | None, typer.Option(help="Cells along a pixel.", show_default="fits 1,024")] = None,
    world: WorldOption = None,
    store: StoreOption = None,
) -> None:
    """Draw the world from above, hill-shaded and with its edits.

    Example: chunkserve map spawn.png --width 512 --height 512
    """
    if file.suffix.lower() != ".png":
        raise Problem(f"{file}: a map is a PNG file, so its name must end in .png")
    resource = checked(MapBox, x=x, z=z, width=width, height=height, scale=scale).resource()
    with closing(Service(open_world(load_settings(world=world, store=store).location))) as service:
        file.write_bytes(render(service, resource).join())
    print(
        f"Wrote {file}: {resource.columns}×{resource.rows} pixels of {resource.scale}×{resource.scale} cells"
    )
