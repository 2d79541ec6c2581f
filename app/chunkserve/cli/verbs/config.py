import sys
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from chunkserve.cli.options import StoreOption, WorldOption
from chunkserve.errors import Problem
from chunkserve.settings import load_settings
from chunkserve.world.config.accepting import Proposal
from chunkserve.world.config.schema import parse_config, require_document
from chunkserve.world.config.textures import files_in
from chunkserve.world.world import open_world
from chunkserve_storage.documents import max_document_bytes
from chunkserve_storage.formats import CONFIG
from chunkserve_storage.opening import open_to_read
from chunkserve_storage.reading import read_limited


def run(
    replace: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Check this file, and make it the world.toml.")
    ] = None,
    force: Annotated[
        bool, typer.Option("--force", help="Even if it drops, moves or replaces materials that cells hold.")
    ] = False,
    world: WorldOption = None,
    store: StoreOption = None,
) -> None:
    """Print world.toml, or replace it to change the palette. Running servers follow.

    Textures that the world lacks are taken from the file's folder.

    Example: chunkserve config > edited.toml; chunkserve config --replace edited.toml
    """
    location = load_settings(world=world, store=store).location
    if replace is None:
        if force:
            raise Problem("--force needs --replace FILE")
        with closing(open_to_read(location)) as opened_store:
            sys.stdout.buffer.write(require_document(opened_store.document, CONFIG))
        return
    document = read_limited(replace, max_document_bytes(CONFIG))
    beside = files_in(replace.parent, parse_config(document).palette)
    with closing(open_world(location, is_restart=True)) as opened:
        textures = {name: content for name, content in beside.items() if not opened.store.document(name)}
        revision = opened.replace_config(Proposal(document, textures, is_forced=force))
    print(f"Replaced {', '.join([CONFIG, *textures])} at revision {revision}")
