"""A structure's model as cells, with the palette entries that it adds."""

import io
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from chunkserve.errors import Problem
from chunkserve.formats.clip import read_clip
from chunkserve.formats.minecraft import schematics
from chunkserve.formats.vox_chunks import COLOR_COUNT
from chunkserve.formats.vox_raster import count_swatches, rasterize
from chunkserve.formats.vox_reader import read_vox
from chunkserve.terrain.custom.recipe import MAX_MODEL_CELLS, MAX_MODEL_SIDE
from chunkserve.voxels.arrays import Cells
from chunkserve.voxels.cell import AIR_CUBE, cube_of
from chunkserve.voxels.cell_bytes import check_cells, renumber_materials, shapes_in
from chunkserve.voxels.color_matching import match_colors
from chunkserve.voxels.coordinates import CHUNK_SIZE, Grid, Vector, first_cell
from chunkserve.voxels.materials import materials_in
from chunkserve.voxels.name_matching import match_names, match_shapes
from chunkserve.voxels.palette import Material, Palette
from chunkserve.voxels.shapes import Shape
from chunkserve.world.minecraft.builds import make_build
from chunkserve.world.minecraft.matching import BlockOptions


class Model(NamedTuple):
    """A model's cells, as a terrain file places them."""

    cells: Cells
    added: list[Material]
    # PNG files by name, for the added entries.
    textures: Mapping[str, bytes]
    added_shapes: Sequence[Shape] = ()


def read_model(name: str, content: bytes, palette: Palette) -> Model:
    """Materials are matched as `import` does."""
    if name.lower().endswith(".vox"):
        return _read_vox(content, palette)
    if name.lower().endswith(".npz"):
        return _read_clip(content, palette)
    if name.lower().endswith(schematics.SUFFIXES):
        return _read_schematic(content, palette)
    raise Problem("a model is a .vox file or an .npz clip, or a .schem, .litematic or .nbt from Minecraft")


def _read_vox(content: bytes, palette: Palette) -> Model:
    scene = read_vox(content)
    nx, ny, nz = _checked(Grid.of_box(scene.filled).shape)
    raster = rasterize(scene, (0, 0, 0), (MAX_MODEL_SIDE // CHUNK_SIZE) ** 3)
    indices = np.zeros((nx + CHUNK_SIZE, nz + CHUNK_SIZE, ny + CHUNK_SIZE), np.uint8)
    for (x, y, z), chunk in zip(map(first_cell, raster.chunks), raster.indices, strict=True):
        indices[x : x + CHUNK_SIZE, z : z + CHUNK_SIZE, y : y + CHUNK_SIZE] = chunk
    looks, cell_counts = count_swatches(scene, raster)
    matches = match_colors(cell_counts, palette)
    cubes = np.full(COLOR_COUNT, AIR_CUBE, np.uint32)
    cubes[list(looks)] = [cube_of(matches.ids[look]) for look in looks.values()]
    return Model(cubes.take(indices[:nx, :nz, :ny]), matches.added, {})


def _read_clip(content: bytes, palette: Palette) -> Model:
    clip = read_clip(io.BytesIO(content), MAX_MODEL_CELLS)
    nx, nz, ny = clip.cells.shape
    _checked((nx, ny, nz))
    known, used = {material.id for material in palette.materials}, materials_in(clip.cells)
    named = known if clip.materials is None else {material.id for material in clip.materials}
    if unnamed := used - named:
        raise Problem(f"its material {min(unnamed)} has no palette entry")
    ids, added = ({}, []) if clip.materials is None else match_names(clip.materials, used, palette, known)
    shape_ids, added_shapes = match_shapes(
        clip.shapes, palette.shapes, shapes_in(clip.cells) - {each.id for each in clip.shapes}
    )
    cells = renumber_materials(clip.cells, ids, shape_ids)
    check_cells(cells, Palette([*palette.materials, *added], shapes=[*palette.shapes.own, *added_shapes]))
    return Model(cells, added, clip.textures, added_shapes)


def _read_schematic(content: bytes, palette: Palette) -> Model:
    """Generated cells hold no data, so its signs are blank."""
    schematic = schematics.read_schematic(content, MAX_MODEL_CELLS)
    nx, nz, ny = schematic.numbers.shape
    _checked((nx, ny, nz))
    clip, _, matches = make_build(schematic, palette, {each.id for each in palette.materials}, BlockOptions())
    return Model(clip.cells, matches.entries, matches.pngs)


def _checked(shape: Vector) -> Vector:
    if max(shape) > MAX_MODEL_SIDE:
        raise Problem(f"it measures {'×'.join(map(str, shape))}, and the limit is {MAX_MODEL_SIDE} a side")
    return shape
