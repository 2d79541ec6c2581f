"""chunkserve: a voxel terrain server."""
