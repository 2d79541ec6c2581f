"""Bytes by key. Knows nothing of cells, meshes or HTTP."""
