"""Writes cells as a MagicaVoxel file, in which a voxel's colour index is its material id."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from chunkserve.formats.vox_chunks import COLOR_COUNT, pack_chunk, pack_file
from chunkserve.formats.vox_graph import NO_LAYER, ROOT_NODE
from chunkserve.formats.vox_reader import MATERIAL_TYPES
from chunkserve.voxels.cell_bytes import sides_in
from chunkserve.voxels.coordinates import Box, Grid, Vector
from chunkserve.voxels.palette import Palette

_GROUP_NODE = ROOT_NODE + 1
_RESERVED = -1
_LAYER = 0
# MagicaVoxel is reported to keep voxels within −1,000…999 on each axis.
EDITOR_REACH = 1000


def encode_vox(box: Box, tiles: Iterable[tuple[Vector, NDArray[np.uint32]]], palette: Palette) -> bytes:
    """Encodes a box.

    Each tile, given by its origin cell and its cells, becomes a model of at most 256 cells a side.

    The box stands on MagicaVoxel's ground, centred on its origin.
    """
    (x0, y0, z0), (x1, _, z1) = box
    ground_center = np.array([(x0 + x1 + 1) // 2, -((z0 + z1 + 1) // 2), y0])
    models: list[bytes] = []
    pivots: list[list[int]] = []
    for (x, y, z), cells in tiles:
        size = np.array(cells.shape)
        models += [pack_chunk(b"SIZE", *cells.shape), _pack_voxels(cells)]
        pivots.append((np.array([x, -z - size[1], y]) + size // 2 - ground_center).tolist())
    return pack_file([*models, *_pack_graph(pivots), *_pack_palette(palette)])


def is_within_reach(box: Box) -> bool:
    """Whether MagicaVoxel has room for the box, as `encode_vox` places it."""
    width, height, depth = Grid.of_box(box).shape
    return max(width, depth) <= 2 * EDITOR_REACH and height <= EDITOR_REACH


def _pack_voxels(cells: NDArray[np.uint32]) -> bytes:
    """Packs the cells that are not air as voxels. A wedge becomes a whole cube."""
    # Cells are indexed [x, z, y], which is the file's order once z is reversed.
    side_a, side_b = np.moveaxis(sides_in(cells[:, ::-1]), -1, 0)
    materials = np.where(side_a != 0, side_a, side_b)
    x, y, z = (np.arange(side, dtype=np.uint32) for side in cells.shape)
    voxels = (x[:, None, None] | y[:, None] << 8 | z << 16 | materials.astype(np.uint32) << 24)[
        materials != 0
    ]
    return pack_chunk(b"XYZI", len(voxels), voxels.tobytes())


def _pack_graph(pivots: list[list[int]]) -> list[bytes]:
    nodes = [_GROUP_NODE + 1 + 2 * model for model in range(len(pivots))]
    chunks = [
        pack_chunk(b"nTRN", ROOT_NODE, {}, _GROUP_NODE, _RESERVED, NO_LAYER, 1, {}),
        pack_chunk(b"nGRP", _GROUP_NODE, {}, len(nodes), *nodes),
    ]
    for model, (node, pivot) in enumerate(zip(nodes, pivots, strict=True)):
        frame = {b"_t": b"%d %d %d" % tuple(pivot)}
        chunks.append(pack_chunk(b"nTRN", node, {}, node + 1, _RESERVED, _LAYER, 1, frame))
        chunks.append(pack_chunk(b"nSHP", node + 1, {}, 1, model, {}))
    return [*chunks, pack_chunk(b"LAYR", _LAYER, {}, _RESERVED)]


def _pack_palette(palette: Palette) -> list[bytes]:
    rgba = np.full((COLOR_COUNT, 4), 255, np.uint8)
    rgba[:-1, :3] = palette.srgb[1:]
    looks = [
        pack_chunk(b"MATL", material.id, {b"_type": kind, b"_weight": b"0.5"})
        for material in palette.materials
        if (kind := MATERIAL_TYPES.get(material.group))
    ]
    return [pack_chunk(b"RGBA", rgba.tobytes()), *looks]
