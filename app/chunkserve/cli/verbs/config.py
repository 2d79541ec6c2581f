import sys
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from chunkserve.cli.options import StoreOption, WorldOption
from chunkserve.settings import load_settings
from chunkserve.world.config import (
    CONFIG,
    load_config,
    load_generator,
    load_palette,
    parse_config,
    require_document,
)
from chunkserve.world.textures import files_in
from chunkserve_storage.opening import open_store
from chunkserve_storage.store import Commit


def run(
    replace: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Check this file, and make it the world.toml.")
    ] = None,
    world: WorldOption = None,
    store: StoreOption = None,
) -> None:
    """Print world.toml, or replace it to change the palette. Running servers follow.

    Textures that the world lacks are taken from the file's folder.

    Example: chunkserve config > edited.toml; chunkserve config --replace edited.toml
    """
    with closing(open_store(load_settings(world=world, store=store).location)) as opened:
        if replace is None:
            sys.stdout.buffer.write(require_document(opened.document, CONFIG))
            return
        document = replace.read_bytes()
        beside = files_in(replace.parent, parse_config(document).palette)
        textures = {name: content for name, content in beside.items() if not opened.document(name)}
        documents = {CONFIG: document} | textures
        config = load_config(lambda name: documents[name] if name in documents else opened.document(name))
        load_palette(config, load_generator(config, opened.document))
        revision = opened.commit(lambda: Commit(documents=documents))
    print(f"Replaced {', '.join(documents)} at revision {revision}")
