from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from chunkserve.cli.options import StoreOption, WorldOption
from chunkserve.errors import Problem
from chunkserve.settings import load_settings
from chunkserve.voxels.textures import TEXTURE_SIDES, TextureNames
from chunkserve.world.config.accepting import hand_edit
from chunkserve.world.config.schema import parse_config, require_document
from chunkserve.world.config.texture_editing import put_textures
from chunkserve.world.config.textures import read_file, texture_names, users_of
from chunkserve.world.world import open_world
from chunkserve_storage.formats import CONFIG
from chunkserve_storage.opening import open_store


def run(
    files: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[FILE]...", help="PNG or JPEG. Each is kept under its file name."),
    ] = None,
    material: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Give it to this material alone; or three: top, side and bottom."),
    ] = None,
    stock: Annotated[
        bool,
        typer.Option(
            "--stock",
            help="Bring back the stock files, and texture the stock materials that have none.",
        ),
    ] = False,
    world: WorldOption = None,
    store: StoreOption = None,
) -> None:
    """Add or replace textures, or list them. Running servers follow.

    Example: chunkserve textures marble.png --material stone
    """
    paths = files or []
    if len({path.name for path in paths}) < len({path.resolve() for path in paths}):
        raise Problem("two of the files have the same name, and textures go by their names")
    materials = {} if material is None else {material: _texture([path.name for path in paths])}
    contents = {path.name: read_file(path) for path in paths}
    location = load_settings(world=world, store=store).location
    names = list(contents)
    with closing(open_store(location)) as opened:
        if contents or stock:
            revision, new_names, set_aside = put_textures(opened, contents, materials, stock=stock)
            print(f"Stored the textures at revision {revision}")
            for name, new_name in new_names.items():
                print(f"Other materials keep their {name}, so yours is stored as {new_name}")
            for name, new_name in set_aside.items():
                print(f"The stock {name} is back, and the file that had replaced it is now {new_name}")
            names = [new_names.get(name, name) for name in names]
            if hand_edit(opened):
                open_world(location).close()  # which checks it, so that running servers can follow
        entries = parse_config(require_document(opened.document, CONFIG)).palette
    for name in names or texture_names(entries):
        users = ", ".join(entry.name for entry in users_of(name, entries))
        print(f"{name}: {users or 'no material has it yet; see --material'}")


def _texture(names: list[str]) -> TextureNames:
    if len(names) not in (1, len(TEXTURE_SIDES)):
        raise Problem(f"--material takes one file, or three (top, side and bottom), not {len(names)}")
    return names[0] if len(names) == 1 else dict(zip(TEXTURE_SIDES, names, strict=True))
