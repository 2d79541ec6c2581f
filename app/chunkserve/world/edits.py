"""A batch of edits as users write it, its limits, and the change that it makes."""

import math
from collections.abc import Iterator
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Discriminator,
    Field,
    StrictInt,
    StrictStr,
    Tag,
    model_validator,
)

from chunkserve.errors import Conflict, Problem
from chunkserve.voxels.cell import ROTATIONS, Cell
from chunkserve.voxels.coordinates import (
    CHUNK_SIZE,
    MAX_CELL_Y,
    MAX_COORDINATE,
    MIN_CELL_Y,
    Box,
    Grid,
    Vector,
    chunk_of,
)
from chunkserve.voxels.palette import Palette
from chunkserve.world.draft import Draft
from chunkserve.world.overlap import chunks_of

MAX_BATCH_BYTES = 1 << 20
MAX_OPS = 4096
MAX_CHUNKS = 1024
MAX_CELLS = MAX_CHUNKS * CHUNK_SIZE**3


def _whole_float_as_int(value: Any) -> Any:
    return int(value) if isinstance(value, float) and value.is_integer() else value


# Some engines have one type of number, and write 3 as 3.0.
_WHOLE = BeforeValidator(_whole_float_as_int)
Byte = Annotated[StrictInt, Field(ge=0, le=255), _WHOLE]
Coordinate = Annotated[StrictInt, Field(ge=-MAX_COORDINATE, le=MAX_COORDINATE), _WHOLE]
Position = tuple[Coordinate, Coordinate, Coordinate]


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class CellFields(_Strict):
    type: Byte
    rotation: Annotated[StrictInt, Field(ge=0, lt=ROTATIONS), _WHOLE]
    side_a: Byte
    side_b: Byte


def _form_of_cell(value: Any) -> str | None:
    return {str: "name", int: "id", float: "id", dict: "object", CellFields: "object"}.get(type(value))


CellSpec = Annotated[
    Annotated[StrictStr, Field(max_length=256), Tag("name")]
    | Annotated[Byte, Tag("id")]
    | Annotated[CellFields, Tag("object")],
    Discriminator(
        _form_of_cell,
        custom_error_type="cell_type",
        custom_error_message="Input should be a material's name or id, or a cell object",
    ),
]


def _resolve(spec: CellSpec, palette: Palette) -> Cell:
    if isinstance(spec, CellFields):
        return Cell(spec.type, spec.rotation, spec.side_a, spec.side_b)
    return Cell.cube(palette.id_of(spec) if isinstance(spec, str) else spec)


class Set(_Strict):
    op: Literal["set"]
    at: Position
    cell: CellSpec
    expect: CellSpec | None = None

    @property
    def box(self) -> Box:
        return Box(self.at, self.at)

    def apply(self, draft: Draft) -> None:
        x, y, z = self.at
        cells, place = draft.chunk(chunk_of(self.at)), (x % CHUNK_SIZE, z % CHUNK_SIZE, y % CHUNK_SIZE)
        packed = _resolve(self.cell, draft.palette).pack()
        if self.expect is not None:
            found, expected = Cell.unpack(cells[place]), _resolve(self.expect, draft.palette)
            if not isinstance(self.expect, CellFields):
                expected = found._replace(side_a=expected.side_a, side_b=expected.side_b)
            if found != expected:
                raise Conflict(
                    f"the cell at {list(self.at)} is not the one expected, so nothing was changed",
                    at=list(self.at),
                    found=found._asdict(),
                )
        cells[place] = packed


class Corners(_Strict):
    min: Position
    max: Position

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        for axis, low, high in zip("xyz", self.min, self.max, strict=True):
            if low > high:
                raise ValueError(f"min must not exceed max, but {axis} runs from {low} to {high}")
        return self

    @property
    def box(self) -> Box:
        return Box(self.min, self.max)


class Fill(Corners):
    op: Literal["fill"]
    cell: CellSpec

    def apply(self, draft: Draft) -> None:
        draft.write(self.min, _filled(self.box, _resolve(self.cell, draft.palette)))


class Sphere(_Strict):
    """The cells whose centre is no further than `radius` from the centre of the cell `center`."""

    op: Literal["sphere"]
    center: Position
    radius: Annotated[float, Field(strict=True, ge=0, le=MAX_COORDINATE, allow_inf_nan=False)]
    cell: CellSpec

    @property
    def box(self) -> Box:
        (x, y, z), reach = self.center, int(self.radius)
        return Box((x - reach, y - reach, z - reach), (x + reach, y + reach, z + reach))

    def apply(self, draft: Draft) -> None:
        reach = int(self.radius)
        squares = np.arange(-reach, reach + 1, dtype=np.int32) ** 2
        inside = squares[:, None, None] + squares[:, None] + squares <= int(self.radius * self.radius)
        draft.write(self.box.min, _filled(self.box, _resolve(self.cell, draft.palette)), inside)


def _filled(box: Box, cell: Cell) -> np.typing.NDArray[np.uint32]:
    nx, ny, nz = Grid.of_box(box).shape
    return np.broadcast_to(np.uint32(cell.pack()), (nx, nz, ny))


Op = Annotated[
    Annotated[Set, Tag("set")] | Annotated[Fill, Tag("fill")] | Annotated[Sphere, Tag("sphere")],
    Discriminator(
        lambda op: op.get("op") if isinstance(op, dict) else getattr(op, "op", None),
        custom_error_type="op_type",
        custom_error_message='Input should be an object whose "op" is "set", "fill" or "sphere"',
    ),
]


class EditBatch(_Strict):
    ops: Annotated[list[Op], Field(max_length=MAX_OPS)]

    def boxes(self) -> Iterator[Box]:
        return (op.box for op in self.ops)

    def cell_count(self) -> int:
        """Summed over the ops. A sphere counts as the box around it."""
        return sum(math.prod(Grid.of_box(box).shape) for box in self.boxes())

    def check_limits(self) -> None:
        if (count := self.cell_count()) > MAX_CELLS:
            raise Problem(
                f"the batch covers {count:,} cells, and the limit is {MAX_CELLS:,}", limit=MAX_CELLS
            )
        chunks: set[Vector] = set()
        for number, box in enumerate(self.boxes()):
            if box.min[1] < MIN_CELL_Y or box.max[1] > MAX_CELL_Y:
                y = box.min[1] if box.min[1] < MIN_CELL_Y else box.max[1]
                raise Problem(
                    f"ops.{number} reaches y = {y}, and the world's height is {MIN_CELL_Y} to {MAX_CELL_Y}",
                    op=number,
                )
            for chunk in chunks_of(box):
                chunks.add(chunk)
                if len(chunks) > MAX_CHUNKS:
                    raise Problem(
                        f"the batch touches more than the limit of {MAX_CHUNKS:,} chunks", limit=MAX_CHUNKS
                    )

    def apply(self, draft: Draft) -> int:
        """Counts the cells that end up changed."""
        for number, op in enumerate(self.ops):
            try:
                op.apply(draft)
            except Problem as problem:
                problem.detail = f"ops.{number}: {problem.detail}"
                problem.members["op"] = number
                raise
        return draft.changed_count()
