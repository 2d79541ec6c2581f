"""Unpacks a whole vector of cells at once."""

from chunkserve.compiler.jit import helper
from chunkserve.compiler.lanes import Lanes, halves


@helper
def sides_of_lanes(cells: Lanes) -> tuple[Lanes, Lanes]:
    """A vector of the sides A, and one of the sides B."""
    return halves(halves(cells)[1])
