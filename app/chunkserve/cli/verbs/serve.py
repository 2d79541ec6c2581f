import logging.config
import shlex
from pathlib import Path
from typing import Annotated

import typer

from chunkserve.cli.options import GeneratorOption, SeedOption, StoreOption, WorldOption
from chunkserve.cli.server import listen, prepare_process, serve, url_of
from chunkserve.compiler.loading import KERNELS, is_compiled
from chunkserve.errors import Problem
from chunkserve.http.access.check_loading import load_check
from chunkserve.http.worlds import world_names
from chunkserve.library.wording import counted
from chunkserve.settings import Settings, load_settings
from chunkserve.world.config.schema import WorldOptions
from chunkserve.world.world import OpenWorld, open_world
from chunkserve_storage.formats import CONFIG
from chunkserve_storage.opening import world_folder


def run(
    world: WorldOption = None,
    store: StoreOption = None,
    worlds: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Serve each world in this folder, at /worlds/NAME/.")
    ] = None,
    host: Annotated[
        str | None, typer.Option(help="The address to listen on.", show_default="127.0.0.1")
    ] = None,
    port: Annotated[int | None, typer.Option(help="0 takes any free port.", show_default="8000")] = None,
    generator: GeneratorOption = None,
    seed: SeedOption = None,
    workers: Annotated[int | None, typer.Option(help="Server processes.", show_default="1")] = None,
    threads: Annotated[
        int | None, typer.Option(help="Build threads in each worker.", show_default="cores / workers")
    ] = None,
    private: Annotated[bool | None, typer.Option("--private", help="Reads need a token too.")] = None,
    cors_origin: Annotated[
        list[str] | None,
        typer.Option(metavar="ORIGIN", help="Allow this web origin beside localhost. Repeatable."),
    ] = None,
    check: Annotated[
        str | None,
        typer.Option(metavar="MODULE:FUNCTION", help="Put each batch to this function of your game first."),
    ] = None,
    tick_rate: Annotated[
        float | None, typer.Option(help="Steps of falling cells a second; 0 for none.", show_default="10")
    ] = None,
    log_format: Annotated[str | None, typer.Option(metavar="text|json", show_default="text")] = None,
) -> None:
    """Serve a world, creating it if it is missing.

    Each option has a variable: CHUNKSERVE_PORT for --port, and so on.

    Example: chunkserve serve --world ./island --seed 7
    """
    settings = load_settings(**locals())
    prepare_process(settings)
    if settings.check:
        load_check(settings.check)  # so that a mistake is one message, and no loop of restarting workers
    with listen(settings.host, settings.port) as listener:
        if not is_compiled():
            _say(settings, "First start: compiling the kernels. The first view takes some 15 seconds.")
            if settings.workers == 1:
                KERNELS.prepare()  # while the world is made
        url = url_of(settings, listener)
        if folder := settings.worlds:
            _check_worlds(settings, folder)
            serve(settings, None, listener, lambda: _greet_for_worlds(settings, folder, url))
        else:
            opened = open_world(settings.location, WorldOptions(settings.seed, settings.generator))
            serve(settings, opened, listener, lambda: _greet(settings, opened, url))


def _check_worlds(settings: Settings, folder: Path) -> None:
    if not folder.is_dir():
        raise Problem(f"--worlds takes a folder of worlds, and there is no folder {folder}")
    if (folder / CONFIG).exists():
        raise Problem(f"{folder} is one world, so serve it with --world")
    if settings.store or settings.seed is not None or settings.generator:
        raise Problem("--worlds takes no store, seed or generator; make each world with `chunkserve init`")


def _greet_for_worlds(settings: Settings, folder: Path, url: str) -> None:
    names = world_names(folder)
    _say(settings, f"Worlds: {folder} ({counted(len(names), 'world')})")
    _say(settings, f"Viewer: {url}/worlds/{names[0] if names else 'NAME'}/")
    for config in folder.glob(f"*/{CONFIG}"):
        if config.parent.name not in names:
            _say(settings, f"Left out: {config.parent.name!r}, as a name is up to 64 of A-Z a-z 0-9 _ . -")


def _greet(settings: Settings, world: OpenWorld, url: str) -> None:
    place = world_folder(settings.location) or "the database"
    # A store's URL may hold a password, so it is never printed.
    where = '--store "$CHUNKSERVE_STORE"' if settings.store else f"--world {shlex.quote(str(place))}"
    token = f' -H "Authorization: Bearer $(chunkserve token {where})"' if settings.private else ""
    _say(settings, f"World:  {place} ({world.config.generator}, seed {world.config.seed})")
    _say(settings, f"Viewer: {url}/")
    _say(settings, f"Try:    curl{token} --compressed -o view.glb {url}/v1/lod/0/0/0.glb")


def _say(settings: Settings, line: str) -> None:
    """A collector of JSON logs reads standard output too, and must find nothing else there."""
    if settings.log_format == "json":
        logging.getLogger("chunkserve").info("%s", line)
    else:
        print(line, flush=True)
