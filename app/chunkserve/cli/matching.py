"""The options that choose entries of history, and how their authors are shown."""

from typing import Annotated, Any

import typer

from chunkserve.cli.places import parse_cell
from chunkserve.cli.times import parse_since
from chunkserve.errors import Problem

AuthorOption = Annotated[
    str | None, typer.Option("--author", metavar="NAME", help="Only this author's entries.")
]
AtOption = Annotated[str | None, typer.Option("--at", metavar="X,Y,Z", help="In place of a box: one cell.")]


def matching(
    author: str | None, since: str | None, low: str | None, high: str | None, at: str | None
) -> dict[str, Any]:
    if at is not None and (low, high) != (None, None):
        raise Problem("give --at, or --min and --max, not both")
    corners = (("--min", low), ("--max", high)) if at is None else (("--at", at),) * 2
    min_cell, max_cell = (None if text is None else parse_cell(flag, text) for flag, text in corners)
    return {"author": author, "since": parse_since(since), "min": min_cell, "max": max_cell}


def show_name(name: str) -> str:
    """Players choose their names, and a terminal would obey control characters in them."""
    return name if name.isprintable() else repr(name)
