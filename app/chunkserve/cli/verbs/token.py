import re
import time
from contextlib import closing
from pathlib import Path
from typing import Annotated, Any

import typer

from chunkserve.cli.options import StoreOption, WorldOption
from chunkserve.cli.times import duration_seconds
from chunkserve.errors import Problem
from chunkserve.http.access.grants import Admin, Player
from chunkserve.http.access.tokens import Access
from chunkserve.library.arguments import checked
from chunkserve.settings import WORLD_NAME, Settings, load_settings
from chunkserve.world.world import open_world

_PLAYER_LIFETIME = "1h"


def run(
    player: Annotated[
        str | None, typer.Option(metavar="NAME", help="Make a player's token instead of an admin's.")
    ] = None,
    expires: Annotated[
        str | None,
        typer.Option(
            metavar="TIME", help="Such as 90s, 15m, 12h or 30d.", show_default="1h; never for an admin"
        ),
    ] = None,
    box: Annotated[
        str | None,
        typer.Option(
            metavar="X,Y,Z,X,Y,Z",
            help="Two corners of the cells that the player may edit.",
            show_default="none",
        ),
    ] = None,
    max_cells: Annotated[
        int | None, typer.Option(metavar="N", help="The player's most cells in a batch.", show_default="4096")
    ] = None,
    rate: Annotated[
        float | None, typer.Option(metavar="N", help="The player's most batches a second.", show_default="10")
    ] = None,
    materials: Annotated[
        str | None,
        typer.Option(
            metavar="NAME,NAME",
            help='What the player may place; "" for nothing.',
            show_default="all that is breakable and does not move",
        ),
    ] = None,
    aud: Annotated[
        str | None, typer.Option(metavar="NAME", help="For the world of this name under `serve --worlds`.")
    ] = None,
    worlds: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The folder that holds that world.")
    ] = None,
    world: WorldOption = None,
    store: StoreOption = None,
) -> None:
    """Print a token, signed with CHUNKSERVE_SECRET if that is set, or else with the world's secret.

    Example: chunkserve token --player ada --box -64,-32,-64,63,127,63 --expires 12h
    """
    limits: dict[str, Any] = {
        "box": None if box is None else _corners(box),
        "max_cells": max_cells,
        "rate": rate,
    }
    if materials is not None:
        limits["materials"] = [name.strip() for name in materials.split(",") if name.strip()]
    claims: dict[str, Any] = {name: value for name, value in limits.items() if value is not None}
    if player is None and claims:
        raise Problem("an admin has no limits: --box, --max-cells, --rate and --materials need --player NAME")
    if expires is not None or player is not None:
        claims["exp"] = int(time.time()) + _seconds(_PLAYER_LIFETIME if expires is None else expires)
    grant = checked(Admin, **claims) if player is None else checked(Player, sub=player, **claims)
    if aud is not None and not re.fullmatch(WORLD_NAME, aud):
        raise Problem(f"--aud takes a world's name, not {aud!r}")
    secret = _secret(load_settings(world=world, store=store, worlds=worlds), aud, claims.get("materials", []))
    print(Access(secret).mint(grant, aud))


def _secret(settings: Settings, name: str | None, materials: list[str]) -> str:
    """If it comes from the world, a misspelt material is caught on the way."""
    location = settings.location
    if settings.worlds:
        if name is None:
            raise Problem("say which of the worlds the token is for, with --aud NAME")
        location = str(settings.worlds / name)
    if settings.secret:
        return settings.secret.get_secret_value()
    with closing(open_world(location)) as world:
        for material in materials:
            world.snapshot().palette.id_of(material)
        return world.secret()


def _seconds(duration: str) -> int:
    if not (seconds := duration_seconds(duration)):
        raise Problem(f"--expires takes a time such as 90s, 15m, 12h or 30d, not {duration!r}")
    return seconds


def _corners(box: str) -> dict[str, list[int]]:
    try:
        x0, y0, z0, x1, y1, z1 = map(int, box.split(","))
    except ValueError:
        raise Problem(f"--box takes six whole numbers, X,Y,Z,X,Y,Z, not {box!r}") from None
    return {"min": [min(x0, x1), min(y0, y1), min(z0, z1)], "max": [max(x0, x1), max(y0, y1), max(z0, z1)]}
