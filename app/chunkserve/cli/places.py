"""Cells and areas as they are typed on the command line."""

from typing import Annotated, NamedTuple

import typer

from chunkserve.errors import Problem
from chunkserve.voxels.coordinates import MAX_COORDINATE, Box, Grid, Vector, chunk_of

MinOption = Annotated[str | None, typer.Option("--min", metavar="X,Y,Z", help="A box's lowest cell.")]
MaxOption = Annotated[str | None, typer.Option("--max", metavar="X,Y,Z", help="Its highest cell, included.")]
RadiusOption = Annotated[
    int | None, typer.Option("--radius", metavar="N", help="In place of a box: chunks around --center.")
]
CenterOption = Annotated[
    str | None, typer.Option("--center", metavar="X,Y,Z", help="A cell.", show_default="0,0,0")
]

HOW_TO_GIVE_AN_AREA = "give --min X,Y,Z and --max X,Y,Z, or --radius N"


class Around(NamedTuple):
    """An area, given as a centre and a radius in chunks."""

    center_chunk: Vector
    radius_chunks: int


def parse_cell(flag: str, text: str) -> Vector:
    try:
        x, y, z = map(int, text.split(","))
    except ValueError:
        raise Problem(f"{flag} takes three whole numbers, such as 10,-4,200, not {text!r}") from None
    if max(abs(x), abs(y), abs(z)) > MAX_COORDINATE:
        raise Problem(f"{flag} takes coordinates within ±{MAX_COORDINATE:,}, not {text!r}")
    return x, y, z


def parse_area(
    low: str | None, high: str | None, radius: int | None, center: str | None
) -> Box | Around | None:
    """None if no option is given."""
    if radius is not None and low is None and high is None:
        if not 0 <= radius <= MAX_COORDINATE:
            raise Problem(f"--radius takes a number of chunks from 0 up, not {radius}")
        return Around(chunk_of(parse_cell("--center", center or "0,0,0")), radius)
    if low is not None and high is not None and radius is None and center is None:
        box = Box(parse_cell("--min", low), parse_cell("--max", high))
        for axis, first, last in zip("xyz", *box, strict=True):
            if first > last:
                raise Problem(f"--min must not exceed --max, but {axis} runs from {first} to {last}")
        return box
    if (low, high, radius, center) != (None,) * 4:
        raise Problem(f"{HOW_TO_GIVE_AN_AREA} with or without --center, and not some of each")
    return None


def box_of(area: Box | Around) -> Box:
    if isinstance(area, Box):
        return area
    (x, y, z), reach = area
    lowest, highest = (Grid.of_chunk((x + side, y + side, z + side)).box for side in (-reach, reach))
    return Box(lowest.min, highest.max)
