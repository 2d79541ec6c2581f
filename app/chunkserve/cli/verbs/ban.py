from contextlib import closing
from typing import Annotated

import typer
from pydantic import BaseModel

from chunkserve.cli.matching import show_name
from chunkserve.cli.options import StoreOption, WorldOption
from chunkserve.errors import Problem
from chunkserve.library.arguments import checked
from chunkserve.settings import load_settings
from chunkserve.world.edits.authors import PlayerName
from chunkserve.world.world import open_world


class _Ban(BaseModel):
    sub: PlayerName


def run(
    sub: Annotated[
        str | None,
        typer.Argument(metavar="[SUB]", help="The player, as in their token. Without it, lists the bans."),
    ] = None,
    lift: Annotated[bool, typer.Option("--lift", help="Let the player in again.")] = False,
    world: WorldOption = None,
    store: StoreOption = None,
) -> None:
    """Refuse a player's tokens and end their streams, on every server within a second.

    Example: chunkserve ban mallory
    """
    if lift and sub is None:
        raise Problem("say whose ban to lift: chunkserve ban SUB --lift")
    with closing(open_world(load_settings(world=world, store=store).location)) as opened:
        subs = opened.bans.subs()
        if sub is None:
            for banned in sorted(subs):
                print(show_name(banned))
            return
        opened.put_ban(checked(_Ban, sub=sub).sub, is_banned=not lift)
    state = "is banned" if not lift else "is no longer banned" if sub in subs else "was not banned"
    print(show_name(sub), state)
