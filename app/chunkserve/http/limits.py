"""The limits that `/v1/world` lists. Each is set where it is enforced."""

from chunkserve.formats import cell_data, chunk_data, texture_images
from chunkserve.lod.view import MAX_DETAIL, MAX_NEAR, MAX_RADIUS
from chunkserve.meshes.density import MAX_BUILT_FACES
from chunkserve.meshes.gathering import MAX_FACES
from chunkserve.queries import models as query_models
from chunkserve.queries.service import SLOW_BATCHES
from chunkserve.resources.maps import MAX_MAP_CELLS, MAX_MAP_PIXELS
from chunkserve.resources.meshes import MAX_JSON_FACES
from chunkserve.runtime.budget import CACHE_BYTES, DOWNLOADS, STREAMS
from chunkserve.runtime.builds import MAX_HEAVY_BUILDS
from chunkserve.voxels.coordinates import MAX_CELL_Y, MAX_COORDINATE, MIN_CELL_Y
from chunkserve.world.edits import batch as edits
from chunkserve.world.edits import draft_data
from chunkserve_storage.files import generated
from chunkserve_storage.files import store as files

STALL_SECONDS = 30
MAX_HEAD_BYTES = 64 * 1024

LIMITS = {
    "coordinate": MAX_COORDINATE,
    "min_y": MIN_CELL_Y,
    "max_y": MAX_CELL_Y,
    "radius": MAX_RADIUS,
    "near": MAX_NEAR,
    "detail": MAX_DETAIL,
    "answer_faces": MAX_FACES,
    "built_faces": MAX_BUILT_FACES,
    "json_faces": MAX_JSON_FACES,
    "map_cells": MAX_MAP_CELLS,
    "map_pixels": MAX_MAP_PIXELS,
    "textures": texture_images.MAX_LAYERS,
    "texture_pixels": texture_images.MAX_SIZE_PIXELS,
    "texture_bytes": texture_images.MAX_FILE_BYTES,
    "edit_bytes": edits.MAX_BATCH_BYTES,
    "edit_ops": edits.MAX_OPS,
    "edit_chunks": edits.MAX_CHUNKS,
    "edit_cells": edits.MAX_CELLS,
    "edit_data_bytes": edits.MAX_WRITTEN_DATA_BYTES,
    "cell_data_bytes": cell_data.MAX_OBJECT_BYTES,
    "chunk_data_bytes": chunk_data.MAX_CHUNK_DATA_BYTES,
    "player_edit_data_bytes": draft_data.MAX_PLAYER_BATCH_BYTES,
    "player_chunk_data_bytes": draft_data.MAX_PLAYER_CHUNK_BYTES,
    "queries": query_models.MAX_QUERIES,
    "query_bytes": query_models.MAX_QUERY_BYTES,
    "query_reach_cells": query_models.MAX_REACH_CELLS,
    "query_swept_chunks": query_models.MAX_SWEPT_CHUNKS,
    "slow_query_batches": SLOW_BATCHES.capacity,
    "cache_bytes": CACHE_BYTES,
    "streams_bytes": STREAMS.capacity,
    "downloads_bytes": DOWNLOADS.capacity,
    "heavy_builds": MAX_HEAVY_BUILDS,
    "header_bytes": MAX_HEAD_BYTES,
    "stall_seconds": STALL_SECONDS,
    "generated_bytes": generated.MAX_BYTES,
    "generated_free_disk_bytes": generated.MIN_FREE_BYTES,
    "edit_free_disk_bytes": files.MIN_FREE_BYTES,
}
