"""The shapes that a cell can take: those of every world, and a world's own."""

import functools
import hashlib
from collections.abc import Iterable
from enum import IntEnum
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, StringConstraints

from chunkserve.errors import Problem
from chunkserve.voxels.shape_tables import MAX_BOXES, SHAPE_COUNT, SIXTEENTHS, ShapeTables, make_tables

FIRST_OWN_SHAPE = 64
# What a cell that is not shaped is called, where a shape's name is asked for.
CUBE, WEDGE = "cube", "wedge"


def _checked_box(box: list[int]) -> list[int]:
    if not all(0 <= low < high <= SIXTEENTHS for low, high in zip(box[:3], box[3:], strict=True)):
        raise ValueError("a box is [x0, y0, z0, x1, y1, z1] from 0 to 16, with each end above its start")
    return box


_Box = Annotated[list[int], Field(min_length=6, max_length=6), AfterValidator(_checked_box)]


class Shape(BaseModel):
    """A shape: some boxes, in sixteenths of a cell. Its arms are given towards −z."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)

    id: Annotated[int, Field(ge=1, lt=SHAPE_COUNT)]
    name: Annotated[str, StringConstraints(min_length=1, max_length=64, strip_whitespace=True)]
    boxes: Annotated[list[_Box], Field(min_length=1, max_length=MAX_BOXES)]
    arms: Annotated[list[_Box], Field(max_length=MAX_BOXES)] = []


class StockShape(IntEnum):
    """The id of each shape that every world has."""

    BLOCK = 1
    SLAB = 2
    STAIRS = 3
    STAIRS_INNER = 4
    STAIRS_OUTER = 5
    LOW = 6
    PANEL = 7
    LAYER = 8
    SHEET = 9
    CROSS = 10
    FENCE = 11
    WALL = 12
    PANE = 13
    TORCH = 14
    ROD = 15
    SMALL = 16
    CHEST = 17
    DOOR = 18


_SLAB, _STEP = [0, 0, 0, 16, 8, 16], [0, 8, 0, 16, 16, 8]
_BOXES = {
    StockShape.BLOCK: [[0, 0, 0, 16, 16, 16]],
    StockShape.SLAB: [_SLAB],
    StockShape.STAIRS: [_SLAB, _STEP],
    StockShape.STAIRS_INNER: [_SLAB, _STEP, [0, 8, 8, 8, 16, 16]],
    StockShape.STAIRS_OUTER: [_SLAB, [0, 8, 0, 8, 16, 8]],
    StockShape.LOW: [[0, 0, 0, 16, 15, 16]],
    StockShape.PANEL: [[0, 0, 0, 16, 3, 16]],
    StockShape.LAYER: [[0, 0, 0, 16, 2, 16]],
    StockShape.SHEET: [[0, 0, 0, 16, 1, 16]],
    StockShape.CROSS: [[3, 0, 3, 13, 13, 13]],
    StockShape.FENCE: [[6, 0, 6, 10, 16, 10]],
    StockShape.WALL: [[4, 0, 4, 12, 16, 12]],
    StockShape.PANE: [[7, 0, 7, 9, 16, 9]],
    StockShape.TORCH: [[7, 0, 7, 9, 10, 9]],
    StockShape.ROD: [[7, 0, 7, 9, 16, 9]],
    StockShape.SMALL: [[5, 0, 5, 11, 7, 11]],
    StockShape.CHEST: [[1, 0, 1, 15, 14, 15]],
    StockShape.DOOR: [[0, 0, 0, 16, 16, 3]],
}
_ARMS = {
    StockShape.FENCE: [[7, 6, 0, 9, 9, 6], [7, 12, 0, 9, 15, 6]],
    StockShape.WALL: [[5, 0, 0, 11, 14, 4]],
    StockShape.PANE: [[7, 0, 0, 9, 16, 7]],
}
STOCK_SHAPES = tuple(
    Shape(id=each.value, name=each.name.lower(), boxes=_BOXES[each], arms=_ARMS.get(each, []))
    for each in StockShape
)


class Shapes:
    """All the shapes of one world. Two that have the same shapes are equal, and share their tables."""

    def __init__(self, own: Iterable[Shape] = ()) -> None:
        self.own = tuple(sorted(own, key=lambda shape: shape.id))
        self.by_id = {shape.id: shape for shape in STOCK_SHAPES}
        self._ids = {shape.name: shape.id for shape in STOCK_SHAPES}
        for shape in self.own:
            if shape.id < FIRST_OWN_SHAPE:
                raise Problem(f"the shape {shape.name!r} has id {shape.id}; a world's own have 64 to 255")
            if shape.id in self.by_id:
                raise Problem(f"two shapes have the id {shape.id}")
            if shape.name.casefold() in (*self._ids, CUBE, WEDGE):
                raise Problem(f"the shape's name {shape.name!r} is already taken")
            self.by_id[shape.id], self._ids[shape.name.casefold()] = shape, shape.id
        self.digest = hashlib.sha256("".join(each.model_dump_json() for each in self.own).encode()).digest()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Shapes) and self.digest == other.digest

    def __hash__(self) -> int:
        return hash(self.digest)

    @property
    def tables(self) -> ShapeTables:
        return _tables_of(self)

    def id_of(self, name: str) -> int:
        if (shape_id := self._ids.get(name.strip().casefold())) is None:
            raise Problem(f"no shape is named {name!r}; /v1/world lists the shapes")
        return shape_id

    def describe(self) -> list[dict[str, Any]]:
        """Returns the shapes as clients get them."""
        return [shape.model_dump() for shape in self.by_id.values()]


@functools.lru_cache(maxsize=16)
def _tables_of(shapes: Shapes) -> ShapeTables:
    return make_tables({shape.id: (shape.boxes, shape.arms) for shape in shapes.by_id.values()})
