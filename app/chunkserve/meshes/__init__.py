"""Reads a region's cells, meshes them, and caches and names the meshes."""
