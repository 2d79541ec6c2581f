"""A clip: a box of cells and the palette entries that they use, in a NumPy `.npz` file.

cells     uint8, indexed [x, y, z, byte of the cell]
palette   one string: a JSON list of entries. Without it, the ids are those of the world that takes it.
shapes    one string: a JSON list of the world's own shapes that the clip uses, if it uses any
data      one string: a JSON list of {at, data} for the cells that have data, if any do. `at` counts from 0.
NAME.png  uint8: the file of a texture that an entry names
"""

import io
import math
import tokenize
import zipfile
import zlib
from collections.abc import Mapping
from typing import IO, Any, NamedTuple, TypeVar

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, NonNegativeInt, TypeAdapter, ValidationError

from chunkserve.errors import Problem, describe_invalid
from chunkserve.formats.cell_data import CheckedData, turned_position
from chunkserve.voxels.arrays import Cells
from chunkserve.voxels.cell import is_air
from chunkserve.voxels.cell_bytes import pack_cells, shapes_in, unpack_cells
from chunkserve.voxels.materials import materials_in
from chunkserve.voxels.palette import Material, Palette
from chunkserve.voxels.shapes import Shape, Shapes
from chunkserve.voxels.turning import turn_cells

SUFFIX = ".npz"
MAX_CELLS = 2**26
# What NumPy and zipfile raise for a damaged .npz file.
NPZ_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    tokenize.TokenError,
    EOFError,
    OSError,
    KeyError,
    ValueError,
    RuntimeError,
)
_MAX_PALETTE_BYTES = 2**24
_MAX_TEXTURE_BYTES = 2**28
_MAX_DATA_BYTES = 2**28


class ClipData(BaseModel):
    """The data of one of a clip's cells."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    at: tuple[NonNegativeInt, NonNegativeInt, NonNegativeInt]
    data: CheckedData


_DATA = TypeAdapter(tuple[ClipData, ...])
_ENTRIES, _SHAPES = TypeAdapter(tuple[Material, ...]), TypeAdapter(tuple[Shape, ...])
Entry = TypeVar("Entry", Material, Shape, ClipData)


class Clip(NamedTuple):
    """A box of cells, with the palette entries and textures that they use."""

    cells: Cells
    # None if the file has no palette.
    materials: tuple[Material, ...] | None
    # Their files by name.
    textures: Mapping[str, bytes] = {}
    # Those that are not stock shapes.
    shapes: tuple[Shape, ...] = ()
    data: tuple[ClipData, ...] = ()

    @classmethod
    def of(cls, cells: Cells, palette: Palette) -> "Clip":
        used = materials_in(cells)
        materials = tuple(material for material in palette.materials if material.id in used)
        textures = (texture for material in materials for texture in palette.textures_of(material.id))
        shape_ids = shapes_in(cells) if palette.shapes.own else set()
        names = {material.shape.casefold() for material in materials if material.shape}
        shapes = tuple(
            each for each in palette.shapes.own if each.id in shape_ids or each.name.casefold() in names
        )
        return cls(cells, materials, {each.name: each.clear_png or each.png for each in textures}, shapes)

    def turned(self, turns: int) -> "Clip":
        nx, nz, ny = self.cells.shape
        data = tuple(
            each.model_copy(update={"at": turned_position(each.at, (nx, ny, nz), turns)})
            for each in self.data
        )
        return self._replace(cells=turn_cells(self.cells, turns), data=data)


def encode_clip(clip: Clip) -> bytes:
    arrays: dict[str, Any] = {name: np.frombuffer(png, np.uint8) for name, png in clip.textures.items()}
    if clip.materials is not None:
        arrays["palette"] = _ENTRIES.dump_json(clip.materials, exclude_none=True).decode()
    if clip.shapes:
        arrays["shapes"] = _SHAPES.dump_json(clip.shapes).decode()
    if clip.data:
        arrays["data"] = _DATA.dump_json(clip.data).decode()
        if len(arrays["data"]) > (limit := _MAX_DATA_BYTES // 4):
            raise Problem(f"the box's data has more than the limit of {limit:,} letters; export it in parts")
    np.savez_compressed(file := io.BytesIO(), **arrays, cells=unpack_cells(clip.cells))
    return file.getvalue()


def read_clip(file: IO[bytes], max_cells: int = MAX_CELLS) -> Clip:
    try:
        with zipfile.ZipFile(file) as archive:
            names = [name.removesuffix(".npy") for name in archive.namelist()]
            materials = (
                Palette(_read_list(archive, "palette", _ENTRIES)).materials if "palette" in names else None
            )
            shapes = Shapes(_read_list(archive, "shapes", _SHAPES)).own if "shapes" in names else ()
            texture_names = {name for each in materials or () for name in each.texture_names} & set(names)
            if set(names) - texture_names - {"palette", "shapes", "data"} != {"cells"}:
                found = ", ".join(sorted(set(names) - texture_names)[:5]) or "none"
                raise Problem(f"a clip has arrays named cells and palette, and this file has {found}")
            cells = _read_cells(archive, max_cells)
            data = _read_data(archive, cells) if "data" in names else ()
            return Clip(cells, materials, _read_textures(archive, texture_names), shapes, data)
    except NPZ_DAMAGE as error:
        raise Problem(f"it is no .npz file, or a damaged one ({error})") from None


def _read_cells(archive: zipfile.ZipFile, max_cells: int) -> Cells:
    shape, dtype = _read_header(archive, "cells")
    if dtype != np.uint8 or len(shape) != 4 or shape[3] != 4 or min(shape) < 1:
        raise Problem(f"cells must be uint8 with the shape (x, y, z, 4), not {dtype} with {shape}")
    if (count := math.prod(shape[:3])) > max_cells:
        raise Problem(f"the clip has {count:,} cells; the limit is {max_cells:,}")
    return pack_cells(_read_array(archive, "cells"))


def _read_data(archive: zipfile.ZipFile, cells: Cells) -> tuple[ClipData, ...]:
    listed = _read_list(archive, "data", _DATA, _MAX_DATA_BYTES)
    nx, nz, ny = cells.shape
    for x, y, z in (each.at for each in listed):
        if x >= nx or y >= ny or z >= nz or is_air(cells.item(x, z, y)):
            raise Problem(f"data names the cell {x},{y},{z}, which is air or is outside the clip")
    return listed


def _read_list(
    archive: zipfile.ZipFile,
    name: str,
    kind: TypeAdapter[tuple[Entry, ...]],
    max_bytes: int = _MAX_PALETTE_BYTES,
) -> tuple[Entry, ...]:
    shape, dtype = _read_header(archive, name)
    if dtype.kind != "U" or shape != () or dtype.itemsize > max_bytes:
        raise Problem(f"{name} must be one string of JSON, of at most {max_bytes // 4:,} letters")
    try:
        return kind.validate_json(_read_array(archive, name).item())
    except ValidationError as error:
        raise Problem(describe_invalid(_within(name, each) for each in error.errors())) from None


def _within(name: str, complaint: Mapping[str, Any]) -> dict[str, Any]:
    return {**complaint, "loc": (name, *complaint["loc"])}


def _read_textures(archive: zipfile.ZipFile, names: set[str]) -> dict[str, bytes]:
    headers = [_read_header(archive, name) for name in names]
    if (size := sum(math.prod(shape) * dtype.itemsize for shape, dtype in headers)) > _MAX_TEXTURE_BYTES:
        raise Problem(f"the clip's textures have {size:,} bytes; the limit is {_MAX_TEXTURE_BYTES:,}")
    return {name: _read_array(archive, name).tobytes() for name in sorted(names)}


def _read_header(archive: zipfile.ZipFile, name: str) -> tuple[tuple[int, ...], np.dtype[Any]]:
    """An array's shape and type, which are known before any memory is taken for it."""
    with archive.open(f"{name}.npy") as member:
        is_first_version = npy.read_magic(member) == (1, 0)
        shape, _, dtype = (npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0)(
            member
        )
    if min(shape, default=0) < 0:
        raise ValueError(f"{name} has the shape {shape}")
    return shape, dtype


def _read_array(archive: zipfile.ZipFile, name: str) -> NDArray[Any]:
    with archive.open(f"{name}.npy") as member:
        array = npy.read_array(member, allow_pickle=False)
        # The checksum is only compared at the member's end.
        if member.read(1):
            raise ValueError(f"{name} is longer than its shape")
    return array
