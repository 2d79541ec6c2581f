"""Terrain files: reading one and all that it names, and keeping both with a world."""
