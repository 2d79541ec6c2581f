"""Options that several verbs take. Each is None unless given, so that its variable can stand in."""

from pathlib import Path
from typing import Annotated

import typer

WorldOption = Annotated[
    Path | None, typer.Option("--world", metavar="DIR", help="The world's folder.", show_default="./world")
]
StoreOption = Annotated[
    str | None, typer.Option("--store", metavar="URL", help="A postgresql:// URL, in place of a folder.")
]
GeneratorOption = Annotated[
    str | None,
    typer.Option("--generator", metavar="NAME", help="landscape or classic.", show_default="landscape"),
]
SeedOption = Annotated[
    int | None, typer.Option("--seed", metavar="N", help="Any whole number.", show_default="0")
]
MapOption = Annotated[
    Path | None, typer.Option("--map", metavar="FILE", help="A TOML table from Minecraft's blocks to cells.")
]
ResourcePackOption = Annotated[
    Path | None,
    typer.Option(
        "--resource-pack", metavar="ZIP", help="Take textures from a Minecraft resource pack or .jar."
    ),
]
