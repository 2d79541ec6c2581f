"""Positions, boxes and cells as users write them."""

from typing import Annotated, Any, Self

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

from chunkserve.voxels.cell import ROTATIONS, Cell, cube_of
from chunkserve.voxels.coordinates import MAX_COORDINATE, Box
from chunkserve.voxels.palette import Palette


def _whole_float_as_int(value: Any) -> Any:
    return int(value) if isinstance(value, float) and value.is_integer() else value


# Some engines have one type of number, and write 3 as 3.0.
WHOLE = BeforeValidator(_whole_float_as_int)
Byte = Annotated[StrictInt, Field(ge=0, le=255), WHOLE]
Coordinate = Annotated[StrictInt, Field(ge=-MAX_COORDINATE, le=MAX_COORDINATE), WHOLE]
Position = tuple[Coordinate, Coordinate, Coordinate]


class Strict(BaseModel):
    """A model of user input that refuses unknown members."""

    model_config = ConfigDict(extra="forbid", frozen=True)


class CellFields(Strict):
    """An exact cell: all four of its bytes."""

    type: Byte
    rotation: Annotated[StrictInt, Field(ge=0, lt=ROTATIONS), WHOLE]
    side_a: Byte
    side_b: Byte


def _form_of_cell(value: Any) -> str | None:
    return {str: "name", int: "id", float: "id", dict: "object", CellFields: "object"}.get(type(value))


Name = Annotated[StrictStr, Field(max_length=256)]
MaterialSpec = Annotated[
    Annotated[Name, Tag("name")] | Annotated[Byte, Tag("id")],
    Discriminator(
        _form_of_cell,
        custom_error_type="material_type",
        custom_error_message="Input should be a material's name or id",
    ),
]
CellSpec = Annotated[
    Annotated[Name, Tag("name")] | Annotated[Byte, Tag("id")] | Annotated[CellFields, Tag("object")],
    Discriminator(
        _form_of_cell,
        custom_error_type="cell_type",
        custom_error_message="Input should be a material's name or id, or a cell object",
    ),
]


def resolve(spec: CellSpec, palette: Palette) -> Cell:
    if isinstance(spec, CellFields):
        return Cell(spec.type, spec.rotation, spec.side_a, spec.side_b)
    return Cell.unpack(cube_of(palette.id_of(spec) if isinstance(spec, str) else spec))


def check_order(box: Box) -> None:
    for axis, low, high in zip("xyz", box.min, box.max, strict=True):
        if low > high:
            raise ValueError(f"min must not exceed max, but {axis} runs from {low} to {high}")


class Corners(Strict):
    """A box, given by its lowest and its highest cell."""

    min: Position
    max: Position

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        check_order(Box(self.min, self.max))
        return self

    @property
    def box(self) -> Box:
        return Box(self.min, self.max)
