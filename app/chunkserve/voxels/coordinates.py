"""Cells and chunks, and the conversions between them. Coordinates are unwrapped unless named so."""

from typing import NamedTuple

Vector = tuple[int, int, int]

CHUNK_SHIFT = 4
CHUNK_SIZE = 1 << CHUNK_SHIFT
CHUNK_SHAPE = (CHUNK_SIZE, CHUNK_SIZE, CHUNK_SIZE)
CHUNK_CELLS = CHUNK_SIZE**3
CHUNK_BYTES = 4 * CHUNK_CELLS

MIN_CHUNK_Y, MAX_CHUNK_Y = -128, 127
MIN_CELL_Y, MAX_CELL_Y = MIN_CHUNK_Y * CHUNK_SIZE, (MAX_CHUNK_Y + 1) * CHUNK_SIZE - 1

MAX_COORDINATE = 2**31


class Box(NamedTuple):
    """Cells from `min` to `max`, both included."""

    min: Vector
    max: Vector

    @property
    def chunk_count(self) -> int:
        """How many chunks it touches."""
        (x0, y0, z0), (x1, y1, z1) = chunk_of(self.min), chunk_of(self.max)
        return (x1 - x0 + 1) * (y1 - y0 + 1) * (z1 - z0 + 1)


class Grid(NamedTuple):
    """Columns of cells to read: `shape` counts them along x, y and z from `origin_cell`.

    Columns stand `step` cells apart in x and z. Within a column no cell is skipped.
    """

    origin_cell: Vector
    shape: Vector
    step: int = 1

    @classmethod
    def of_box(cls, box: Box) -> "Grid":
        (x0, y0, z0), (x1, y1, z1) = box
        return cls(box.min, (x1 - x0 + 1, y1 - y0 + 1, z1 - z0 + 1))

    @classmethod
    def of_chunk(cls, chunk: Vector) -> "Grid":
        return cls(first_cell(chunk), CHUNK_SHAPE)

    @property
    def box(self) -> Box:
        (x, y, z), (nx, ny, nz), step = self
        return Box(self.origin_cell, (x + (nx - 1) * step, y + ny - 1, z + (nz - 1) * step))

    def padded_box(self, margin: int) -> Box:
        """The grid's box with `margin` more cells on each side along x and z."""
        (x0, y0, z0), (x1, y1, z1) = self.box
        return Box((x0 - margin, y0, z0 - margin), (x1 + margin, y1, z1 + margin))

    def between(self, low_y: int, high_y: int) -> "Grid":
        """The same columns, from `low_y` up to but not including `high_y`."""
        (x, _, z), (nx, _, nz), step = self
        return Grid((x, low_y, z), (nx, high_y - low_y, nz), step)


def chunk_of(cell: Vector) -> Vector:
    """The chunk that holds a cell."""
    x, y, z = cell
    return x >> CHUNK_SHIFT, y >> CHUNK_SHIFT, z >> CHUNK_SHIFT


def first_cell(chunk: Vector) -> Vector:
    """The cell of a chunk with the least x, y and z."""
    x, y, z = chunk
    return x << CHUNK_SHIFT, y << CHUNK_SHIFT, z << CHUNK_SHIFT
