"""What each layer paints, and over what, as cells and material ids."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from chunkserve.compiler.jit import helper
from chunkserve.errors import Problem
from chunkserve.terrain.custom.lattice import whole
from chunkserve.terrain.custom.program import ANY_MATERIAL
from chunkserve.terrain.custom.recipe import Layer, Mistake, Place, suggest
from chunkserve.voxels.cell import AIR, is_cube, is_shaped, side_a_of, side_b_of, with_sides
from chunkserve.voxels.palette import Palette
from chunkserve.voxels.shapes import CUBE, WEDGE


class Brush(NamedTuple):
    """One layer, with its names looked up. `on` and `over` are empty if any cell will do."""

    number: int
    where: str
    cell: int
    over: list[int]
    on: list[int]

    @property
    def material(self) -> int:
        return side_a_of(self.cell)


def read_brushes(layers: Sequence[Layer], palette: Palette) -> list[Brush]:
    brushes = []
    for number, layer in enumerate(layers):
        cell = _cell_of(layer, palette, ("layers", number))
        over, on = (
            [material_named(palette, name, ("layers", number, key)) for name in names or ()]
            for key, names in (("over", layer.over), ("on", layer.on))
        )
        if AIR in on:
            raise Mistake("nothing stands on air", ("layers", number, "on"))
        if on and not over:
            over = np.flatnonzero(palette.solid == 0).tolist()
        brushes.append(Brush(number, layer.where, cell, over, on))
    return brushes


def material_named(palette: Palette, name: str, place: Place) -> int:
    names = {"air": AIR} | {material.name.casefold(): material.id for material in palette.materials}
    if name.strip().casefold() not in names:
        ending = suggest(name, names) or "; add it with a [[palette]] table"
        raise Mistake(f"no material is named {name!r}{ending}", place)
    return palette.id_of(name)


def check_shape_name(palette: Palette, name: str | None, place: Place) -> None:
    names = [CUBE, WEDGE, *(shape.name.casefold() for shape in palette.shapes.by_id.values())]
    if name is not None and name.strip().casefold() not in names:
        ending = suggest(name, names) or f"; add it with a [[shapes]] table, or use one of {', '.join(names)}"
        raise Mistake(f"no shape is named {name!r}{ending}", place)


def _cell_of(layer: Layer, palette: Palette, place: Place) -> int:
    material = material_named(palette, layer.material, (*place, "material"))
    check_shape_name(palette, layer.shape, (*place, "shape"))
    try:
        return palette.cell_of(material, layer.shape, layer.rotation)
    except Problem as problem:
        raise Mistake(str(problem), (*place, "shape")) from None


def ground_of(brushes: Iterable[Brush], palette: Palette) -> set[int]:
    """The materials that the brushes paint as cubes which are solid and hide."""
    return {brush.material for brush in brushes if is_cube(brush.cell) and palette.buries[brush.material]}


def fills_of(palette: Palette) -> NDArray[np.bool_]:
    """By material: whether it stays around a shape that is painted into it, as air and the sea do."""
    return np.asarray((palette.solid == 0) & (palette.hides == 0) & ~palette.is_airy)


@helper
def painted(old: int, new: int, fills: NDArray[np.bool_]) -> int:
    """The cell that `new` makes of `old`. A shape or a wedge keeps the fill that it is painted into."""
    fill = side_b_of(old)
    if is_cube(new) or fill == side_a_of(new) or not fills[fill]:
        return new
    return with_sides(new, side_a_of(new), fill)


@helper
def painted_over(old: int, new: int, over: int, fills: NDArray[np.bool_]) -> int:
    """As `painted`, where `old` is of the material `over`. One fill also replaces another around a shape."""
    if over in (ANY_MATERIAL, whole(side_a_of(old))):
        return painted(old, new, fills)
    material = side_a_of(new)
    if is_shaped(old) and side_b_of(old) == over and is_cube(new) and fills[material]:
        return new if material == side_a_of(old) else with_sides(old, side_a_of(old), material)
    return old
