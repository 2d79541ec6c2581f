"""Meshes an array of cells that belongs to no world."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from chunkserve.errors import Problem
from chunkserve.formats.glb import encode_glb
from chunkserve.formats.quads import encode_quads
from chunkserve.library.arguments import checked
from chunkserve.library.cells import cells_to_write
from chunkserve.meshes.box_mesh import mesh_array
from chunkserve.meshes.options import MeshChoices
from chunkserve.voxels.palette import DEFAULT_MATERIALS, Material, Palette
from chunkserve.voxels.shapes import FIRST_OWN_SHAPE, Shape
from chunkserve.voxels.size import MAX_SIZE_CELLS, WorldSize


class _Asked(MeshChoices):
    palette: list[dict[str, Any]] | None
    shapes: list[Shape]
    format: Literal["glb", "quads"]


def mesh(
    cells: ArrayLike,
    palette: Sequence[Mapping[str, Any]] | None = None,
    *,
    shapes: Sequence[Mapping[str, Any]] = (),
    format: Literal["glb", "quads"] = "glb",
    **options: bool,
) -> bytes:
    """Returns the mesh of cells that stand alone in the air, with their first cell at the origin.

    `cells` is as in `World.write`. `palette` and `shapes` are as a `World` gives them, and default to the
    stock ones. The options are those of `/v1/meshes`, except `light` and `textures`.
    """
    asked = checked(_Asked, palette=palette, shapes=shapes, format=format, **options)
    if (chosen := asked.mesh_options()).light or chosen.textures:
        raise Problem("light and textures come from a world: write the cells into one, and mesh that")
    materials = DEFAULT_MATERIALS if asked.palette is None else map(_material_of, asked.palette)
    known = Palette(materials, shapes=(each for each in asked.shapes if each.id >= FIRST_OWN_SHAPE))
    packed, _ = cells_to_write((0, 0, 0), cells, WorldSize(MAX_SIZE_CELLS), known)
    meshes = mesh_array(np.ascontiguousarray(packed), known, chosen)
    return (encode_glb(meshes, known, chosen) if format == "glb" else encode_quads(meshes, chosen)).join()


def _material_of(entry: dict[str, Any]) -> Material:
    """`World.palette` adds `layers`, which is no key of an entry."""
    return checked(Material, **{key: value for key, value in entry.items() if key != "layers"})
