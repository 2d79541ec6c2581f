import logging.config
import shlex
from typing import Annotated

import typer

from chunkserve.cli.logs import log_config
from chunkserve.cli.options import GeneratorOption, SeedOption, StoreOption, WorldOption
from chunkserve.cli.server import listen, serve
from chunkserve.runtime.compiling import is_compiled
from chunkserve.settings import Settings, load_settings
from chunkserve.world.config import WorldOptions
from chunkserve.world.world import World, open_world
from chunkserve_storage.opening import world_folder


def run(
    world: WorldOption = None,
    store: StoreOption = None,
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
    logging.config.dictConfig(log_config(settings.log_format))
    logging.captureWarnings(True)
    with listen(settings.host, settings.port) as listener:
        if not is_compiled():
            _say(settings, "First start: compiling the kernels, which takes about half a minute.")
        opened = open_world(settings.location, WorldOptions(settings.seed, settings.generator))
        serve(settings, opened, listener, lambda: _greet(settings, opened, listener.getsockname()[1]))


def _greet(settings: Settings, world: World, port: int) -> None:
    host = {"0.0.0.0": "127.0.0.1", "": "127.0.0.1", "::": "::1"}.get(settings.host, settings.host)
    url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
    place = world_folder(settings.location) or "the database"
    # A store's URL may hold a password, so it is never printed.
    where = '--store "$CHUNKSERVE_STORE"' if settings.store else f"--world {shlex.quote(str(place))}"
    token = f' -H "Authorization: Bearer $(chunkserve token {where})"' if settings.private else ""
    _say(settings, f"World:  {place} ({world.config.generator}, seed {world.config.seed})")
    _say(settings, f"Viewer: {url}/")
    _say(settings, f"Try:    curl{token} -o view.glb {url}/v1/lod/0/0/0.glb")


def _say(settings: Settings, line: str) -> None:
    """A collector of JSON logs reads standard output too, and must find nothing else there."""
    if settings.log_format == "json":
        logging.getLogger("chunkserve").info("%s", line)
    else:
        print(line, flush=True)
