"""The ops of a batch. Each has the `box` that it may change."""

from typing import Annotated, Literal, get_args

import numpy as np
from numpy.typing import NDArray
from pydantic import Discriminator, Field, GetPydanticSchema, StrictBool, StrictInt

from chunkserve.errors import Conflict
from chunkserve.formats.cell_data import CheckedData, turned_position
from chunkserve.voxels.cell import MATERIAL_COUNT, describe_cell, is_air, is_same_cube
from chunkserve.voxels.coordinates import CHUNK_SIZE, MAX_COORDINATE, Box, Grid, Vector, chunk_of
from chunkserve.voxels.materials import material_table
from chunkserve.voxels.replacing import replaced
from chunkserve.voxels.turning import TURNS, turn_cells
from chunkserve.world.edits.draft import Draft
from chunkserve.world.edits.fields import (
    WHOLE,
    CellSpec,
    Corners,
    MaterialSpec,
    Position,
    Strict,
    has_any_rotation,
    is_as_expected,
    material_of,
    resolve,
)


class Set(Strict):
    """Writes one cell, perhaps only if it holds what is expected."""

    op: Literal["set"]
    at: Position
    cell: CellSpec
    expect: CellSpec | None = None
    # Left out of a batch's digest unless it is given, like `replace`.
    data: Annotated[
        CheckedData | None,
        Field(description="Replaces the cell's data.", exclude_if=lambda data: data is None),
    ] = None

    @property
    def box(self) -> Box:
        return Box(self.at, self.at)

    def apply(self, draft: Draft) -> None:
        x, y, z = self.at
        chunk, place = chunk_of(self.at), (x % CHUNK_SIZE, z % CHUNK_SIZE, y % CHUNK_SIZE)
        cells, packed = draft.chunk(chunk), resolve(self.cell, draft.palette).pack()
        if self.expect is not None and not is_as_expected(int(cells[place]), self.expect, draft.palette):
            raise Conflict(
                f"the cell at {list(self.at)} is not the one expected, so nothing was changed",
                at=list(self.at),
                found=describe_cell(int(cells[place])),
            )
        generated, any_rotation = draft.generated(chunk)[place], has_any_rotation(self.cell)
        cells[place] = generated if any_rotation and is_same_cube(packed, int(generated)) else packed
        if self.data is not None:
            draft.data.replace(self.at, self.data)


class Data(Strict):
    """Sets members of a cell's data, perhaps only if some members are as expected."""

    op: Literal["data"]
    at: Position
    data: CheckedData = Field(description="A member that is null is removed.")
    expect: CheckedData | None = Field(None, description="A member that is null must be missing.")

    @property
    def box(self) -> Box:
        return Box(self.at, self.at)

    def apply(self, draft: Draft) -> None:
        draft.data.update(self.at, self.data, self.expect or {})


# Left out of a batch's digest unless it is given, as idempotency keys outlive an upgrade.
Replace = Annotated[
    Annotated[list[MaterialSpec], Field(min_length=1, max_length=MATERIAL_COUNT)] | None,
    Field(description="Only where these materials are.", exclude_if=lambda listed: listed is None),
]


class Fill(Corners):
    """Writes every cell of a box."""

    op: Literal["fill"]
    cell: CellSpec
    replace: Replace = None

    def apply(self, draft: Draft) -> None:
        _paint(draft, self)


class Sphere(Strict):
    """Writes the cells whose centre is no further than `radius` from the centre of the cell `center`."""

    op: Literal["sphere"]
    center: Position
    radius: Annotated[float, Field(strict=True, ge=0, le=MAX_COORDINATE, allow_inf_nan=False)]
    cell: CellSpec
    replace: Replace = None

    @property
    def box(self) -> Box:
        (x, y, z), reach = self.center, int(self.radius)
        return Box((x - reach, y - reach, z - reach), (x + reach, y + reach, z + reach))

    def apply(self, draft: Draft) -> None:
        reach = int(self.radius)
        squares = np.arange(-reach, reach + 1, dtype=np.int32) ** 2
        _paint(
            draft, self, squares[:, None, None] + squares[:, None] + squares <= int(self.radius * self.radius)
        )


def _paint(draft: Draft, op: Fill | Sphere, mask: NDArray[np.bool_] | None = None) -> None:
    cell, grid, palette = resolve(op.cell, draft.palette).pack(), Grid.of_box(op.box), draft.palette
    nx, ny, nz = grid.shape
    cells = np.broadcast_to(np.uint32(cell), (nx, nz, ny))
    if op.replace is not None:
        is_listed = material_table(material_of(each, palette) for each in op.replace)
        cells, is_replaced = replaced(draft.sample(grid), is_listed, cell, palette.hides)
        mask = is_replaced if mask is None else is_replaced & mask
    draft.write(grid.origin_cell, cells, mask, any_rotation=has_any_rotation(op.cell))


class Copy(Corners):
    """Copies a box. `to` is the lowest corner of the copy, once it is turned."""

    op: Literal["copy"]
    to: Position
    turn: Annotated[StrictInt, Field(ge=0, lt=TURNS), WHOLE] = 0
    air: StrictBool = Field(True, description="If false, cells of nothing but air are not copied.")

    @property
    def source(self) -> Box:
        return Box(self.min, self.max)

    @property
    def box(self) -> Box:
        nx, ny, nz = Grid.of_box(self.source).shape
        return Grid(self.to, (nz, ny, nx) if self.turn % 2 else (nx, ny, nz)).box

    def apply(self, draft: Draft) -> None:
        cells = turn_cells(draft.sample(Grid.of_box(self.source)), self.turn)
        texts, text_bytes = {}, draft.data.written_bytes
        for at, text in draft.data.texts_in(self.source):
            texts[self._target_of(at)] = text
            draft.data.check_written(text_bytes := text_bytes + len(text))
        draft.write(self.to, cells, None if self.air else ~is_air(cells))
        draft.data.clear(self.box, lambda at: self.air or not is_air(cells[self._place_of(at)]))
        # A copy that is wider than the world has written over its own cells.
        written = draft.sample(Grid.of_box(self.box)) if texts else cells
        for at, text in texts.items():
            if written[self._place_of(at)] == cells[self._place_of(at)]:
                draft.data.carry(at, text)

    def _target_of(self, source_cell: Vector) -> Vector:
        x, y, z = (each - low for each, low in zip(source_cell, self.min, strict=True))
        x, y, z = turned_position((x, y, z), Grid.of_box(self.source).shape, self.turn)
        return self.to[0] + x, self.to[1] + y, self.to[2] + z

    def _place_of(self, target_cell: Vector) -> Vector:
        """Returns its index in the copy's array."""
        x, y, z = (each - low for each, low in zip(target_cell, self.to, strict=True))
        return x, z, y


class Reset(Corners):
    """Gives a box its generated cells back, with no data."""

    op: Literal["reset"]

    def apply(self, draft: Draft) -> None:
        draft.write(self.min, draft.snapshot.generator.sample(Grid.of_box(self.box)))
        draft.data.clear(self.box)


_OPS = Set | Data | Fill | Sphere | Copy | Reset
*_NAMES, _LAST_NAME = (f'"{op.__name__.lower()}"' for op in get_args(_OPS))
_NO_OP = f'Input should be an object whose "op" is {", ".join(_NAMES)} or {_LAST_NAME}'
Op = Annotated[
    _OPS,
    Discriminator("op"),
    GetPydanticSchema(
        lambda kind, build: {**build(kind), "custom_error_type": "op_type", "custom_error_message": _NO_OP}
    ),
]
