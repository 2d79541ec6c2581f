"""Positions, boxes and cells as users write them."""

from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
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

from chunkserve.errors import Problem
from chunkserve.voxels.cell import ROTATIONS, SHAPED, Cell, is_shaped, with_type
from chunkserve.voxels.cell_bytes import fault_of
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


def _form_of_cell(value: Any) -> str | None:
    if isinstance(value, dict):
        return "shaped" if "material" in value or "shape" in value else "object"
    return {str: "name", int: "id", float: "id", CellFields: "object", ShapedFields: "shaped"}.get(
        type(value)
    )


def _checked_rotation(rotation: int) -> int:
    if rotation % SHAPED >= ROTATIONS:
        raise ValueError("a rotation is from 0 to 23, or from 128 to 151 for a shape")
    return rotation


Name = Annotated[StrictStr, Field(max_length=256)]
MaterialSpec = Annotated[
    Annotated[Name, Tag("name")] | Annotated[Byte, Tag("id")],
    Discriminator(
        _form_of_cell,
        custom_error_type="material_type",
        custom_error_message="Input should be a material's name or id",
    ),
]


class CellFields(Strict):
    """An exact cell: all four of its bytes."""

    type: Byte
    rotation: Annotated[Byte, AfterValidator(_checked_rotation)]
    side_a: MaterialSpec
    side_b: MaterialSpec


class ShapedFields(Strict):
    """A material in a shape. The shape defaults to that of the material's palette entry."""

    material: MaterialSpec
    shape: Annotated[Name | None, Field(description='A shape\'s name, "cube" or "wedge".')] = None
    rotation: Annotated[StrictInt, Field(ge=0, lt=ROTATIONS), WHOLE] | None = None
    type: Annotated[Byte | None, Field(description="Only for a cube or a wedge.")] = None


CellSpec = Annotated[
    Annotated[Name, Tag("name")]
    | Annotated[Byte, Tag("id")]
    | Annotated[CellFields, Tag("object")]
    | Annotated[ShapedFields, Tag("shaped")],
    Discriminator(
        _form_of_cell,
        custom_error_type="cell_type",
        custom_error_message="Input should be a material's name or id, or a cell object",
    ),
]


def material_of(spec: MaterialSpec, palette: Palette) -> int:
    return palette.id_of(spec) if isinstance(spec, str) else spec


def resolve(spec: CellSpec, palette: Palette) -> Cell:
    """Returns the cell that a user has given, or raises a `Problem` if this world may not hold it."""
    if isinstance(spec, CellFields):
        sides = material_of(spec.side_a, palette), material_of(spec.side_b, palette)
        if fault := fault_of(cell := Cell(spec.type, spec.rotation, *sides), palette):
            raise Problem(f"the cell {fault}")
        return cell
    if not isinstance(spec, ShapedFields):
        return Cell.unpack(palette.cell_of(material_of(spec, palette)))
    packed = palette.cell_of(material_of(spec.material, palette), spec.shape, spec.rotation or 0)
    if spec.type is not None and is_shaped(packed):
        raise Problem("only a cube or a wedge takes a type, since a shaped cell keeps its shape there")
    return Cell.unpack(packed if spec.type is None else with_type(packed, spec.type))


def has_any_rotation(spec: CellSpec) -> bool:
    """Returns whether the user has left a cell's rotation open."""
    return spec.rotation is None if isinstance(spec, CellFields | ShapedFields) else True


def is_as_expected(found: int, expected: CellSpec, palette: Palette) -> bool:
    """Compares only what the user has given. A material alone stands for a cube or for any shape of it."""
    cell, wanted = Cell.unpack(found), resolve(expected, palette)
    if isinstance(expected, CellFields):
        return cell == wanted
    is_alike = cell.side_a == wanted.side_a and bool(is_shaped(found) or cell.side_b == wanted.side_b)
    if not isinstance(expected, ShapedFields):
        return is_alike or cell.side_a == cell.side_b == wanted.side_a
    has_shape = bool(is_shaped(wanted.pack()))
    return (
        is_alike
        and is_shaped(found) == has_shape
        and (cell.type == wanted.type or (expected.type is None and not has_shape))
        and (cell.rotation == wanted.rotation or expected.rotation is None)
    )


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
