"""Reads what a source needs to know of a chunk's surroundings, and lets it flow for one tick."""

import logging

import numpy as np

from chunkserve.falling.flooding import NEEDS_WIDE_MARGIN, REACH_CELLS, flood_chunk
from chunkserve.falling.wetting import FlowTables
from chunkserve.voxels.arrays import Cells
from chunkserve.voxels.coordinates import CHUNK_SHAPE, CHUNK_SIZE, Grid, first_cell
from chunkserve.voxels.size import chunk_of_key
from chunkserve.world.snapshot import Snapshot
from chunkserve_storage.store import Damaged

logger = logging.getLogger("chunkserve.simulator")


def flooded(snapshot: Snapshot, flow: FlowTables, key: int) -> tuple[Cells, int]:
    """Returns a chunk's cells after one tick of its sources, and how many of them differ."""
    (x, y, z), cells = first_cell(chunk_of_key(key)), np.empty(CHUNK_SHAPE, np.uint32)
    for margin in (1, REACH_CELLS):
        width = CHUNK_SIZE + 2 * margin
        grid = Grid((x - margin, y, z - margin), (width, CHUNK_SIZE + margin, width))
        changed_cells = flood_chunk(snapshot.sample(grid), snapshot.generator.sample(grid), flow, cells)
        if changed_cells != NEEDS_WIDE_MARGIN:
            break
    return cells, changed_cells


def would_flood(snapshot: Snapshot, flow: FlowTables, key: int) -> bool:
    try:
        return flooded(snapshot, flow, key)[1] > 0
    except Damaged as damage:
        logger.warning("sources stop beside a chunk: %s", damage)
        return False
