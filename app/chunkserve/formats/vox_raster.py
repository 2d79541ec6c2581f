"""Sorts a MagicaVoxel scene's voxels into the world's chunks. Space between its models costs nothing."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from chunkserve.errors import Problem
from chunkserve.formats.vox_chunks import COLOR_COUNT
from chunkserve.formats.vox_graph import Transform
from chunkserve.formats.vox_reader import Scene
from chunkserve.voxels.color_matching import Swatch
from chunkserve.voxels.coordinates import (
    CHUNK_CELLS,
    CHUNK_SHAPE,
    CHUNK_SIZE,
    Box,
    Vector,
    chunk_of,
    first_cell,
)

# Few enough that the intermediate arrays stay in the CPU's cache.
_VOXELS_AT_ONCE = 1 << 15
_CELL_STRIDES = (CHUNK_SIZE**2, 1, CHUNK_SIZE)


class Raster(NamedTuple):
    """A scene's colour indices in the chunks that have any, with the box around them."""

    box: Box
    chunks: list[Vector]
    # Colour indices as [chunk, x, z, y]; 0 where the scene has no voxel.
    indices: NDArray[np.uint8]


def rasterize(scene: Scene, min_cell: Vector, max_chunks: int) -> Raster:
    """Sorts the voxels into chunks, with the minimum corner of the scene's filled cells at `min_cell`."""
    max_cell = tuple((np.subtract(scene.filled.max, scene.filled.min) + min_cell).tolist())
    first_chunk = chunk_of(min_cell)
    shape = tuple(np.subtract(chunk_of(max_cell), first_chunk) + 1)
    shift = np.subtract(min_cell, first_cell(first_chunk)) - scene.filled.min

    # Chunks get a slot in `indices` as they are met; slot 0 means none yet. Untouched pages take no memory.
    slots = np.zeros(np.prod(shape), np.int32)
    indices = np.zeros((min(slots.size, max_chunks) + 1, *CHUNK_SHAPE), np.uint8)
    met: list[int] = []
    for chunk_numbers, cells, colors in _addresses(scene, Transform.shift(tuple(shift.tolist())), shape):
        new = np.unique(chunk_numbers[slots.take(chunk_numbers) == 0])
        if len(met) + len(new) > max_chunks:
            raise Problem(f"the scene touches more than the limit of {max_chunks:,} chunks")
        slots[new] = np.arange(len(new)) + len(met) + 1
        met += new.tolist()
        indices.put(slots.take(chunk_numbers) * CHUNK_CELLS + cells, colors)

    chunks = np.transpose(np.unravel_index(met, shape)) + first_chunk
    return Raster(Box(min_cell, max_cell), list(map(tuple, chunks.tolist())), indices[1 : len(met) + 1])


def count_swatches(scene: Scene, raster: Raster) -> tuple[dict[int, Swatch], dict[Swatch, int]]:
    """The swatch of each colour index that is used, and how many cells have each swatch."""
    counts = np.zeros(COLOR_COUNT, np.int64)
    for indices in raster.indices:
        counts += np.bincount(indices.ravel(), minlength=COLOR_COUNT)
    swatches = {
        index: Swatch("#" + scene.colors[index].tobytes().hex(), scene.groups[index])
        for index in range(1, COLOR_COUNT)
        if counts[index]
    }
    cell_counts = dict.fromkeys(swatches.values(), 0)
    for index, swatch in swatches.items():
        cell_counts[swatch] += int(counts[index])
    return swatches, cell_counts


def _addresses(
    scene: Scene, shift: Transform, shape: Vector
) -> Iterator[tuple[NDArray[np.int32], NDArray[np.int32], NDArray[np.uint8]]]:
    """Yields runs of voxels as three arrays of indices: chunk in an array of `shape`, cell and colour."""
    place_strides = (int(shape[1] * shape[2]), int(shape[2]), 1)
    for voxels, transform, _ in scene.instances:
        axes = shift.after(transform)
        for start in range(0, voxels.shape[1], _VOXELS_AT_ONCE):
            run = voxels[:, start : start + _VOXELS_AT_ONCE]
            chunk_numbers, cells = np.zeros((2, run.shape[1]), np.int32)
            for axis, chunk_stride, cell_stride in zip(axes, place_strides, _CELL_STRIDES, strict=True):
                cell = run[axis.source].astype(np.int32) * axis.sign + axis.cell(0)
                chunk_numbers += cell // CHUNK_SIZE * chunk_stride
                cells += (cell & CHUNK_SIZE - 1) * cell_stride
            yield chunk_numbers, cells, run[3]
