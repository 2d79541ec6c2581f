import secrets
import tempfile
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer
from pydantic import SecretStr

from chunkserve.cli.options import SeedOption
from chunkserve.cli.previewing import Preview
from chunkserve.cli.server import listen, prepare_process, serve, url_of
from chunkserve.compiler.loading import is_compiled
from chunkserve.errors import Problem
from chunkserve.http.access.grants import Admin
from chunkserve.http.access.tokens import Access
from chunkserve.locations import check_location
from chunkserve.settings import load_settings
from chunkserve.world.terrain_files.reading import PRESETS, copy_preset, find_terrain


def run(
    file: Annotated[str, typer.Argument(metavar="FILE", help="A terrain file, or the name of a preset.")],
    preset: Annotated[
        str | None,
        typer.Option("--from", metavar="PRESET", help=f"First make FILE as a copy of {', '.join(PRESETS)}."),
    ] = None,
    over: Annotated[
        str | None,
        typer.Option(metavar="WORLD", help="Show the builds of this folder or URL on the file's terrain."),
    ] = None,
    seed: SeedOption = None,
    host: Annotated[
        str | None, typer.Option(help="The address to listen on.", show_default="127.0.0.1")
    ] = None,
    port: Annotated[int | None, typer.Option(help="0 takes any free port.", show_default="8000")] = None,
) -> None:
    """Serve a throwaway world from a terrain file, and make it anew each time the file is saved.

    Example: chunkserve preview hills.toml --from flat

    Example: chunkserve preview with-ore.toml --over live
    """
    if over is not None:
        check_location("--over", over)
        if seed is not None:
            raise Problem("--over takes the seed of its world, so leave out --seed")
    with tempfile.TemporaryDirectory(prefix="chunkserve-preview-") as folder:
        settings = load_settings(world=folder, seed=seed, host=host, port=port, workers=1)
        prepare_process(settings)
        token_line = ""
        if settings.secret is None:
            # One secret for all the worlds that are made, so that the token outlasts each save.
            secret = secrets.token_hex(32)
            settings = settings.model_copy(update={"secret": SecretStr(secret)})
            token_line = f"Token:  {Access(secret).mint(Admin())}\n"
        with listen(settings.host, settings.port) as listener:
            if preset:
                copy_preset(preset, Path(file))
            if not is_compiled():
                print("First start: compiling the kernels. Later starts are quick.", flush=True)
            with closing(Preview(find_terrain(file), settings, over)) as preview:
                first, world = preview.make_first_world()
                file_line = f"File:   {file} (seed {world.config.seed})\n"
                greeting = f"{file_line}{token_line}Viewer: {url_of(settings, listener)}/"
                serve(first, world, listener, lambda: print(greeting, flush=True), on_open=preview.follow)
