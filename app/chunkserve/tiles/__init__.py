"""The world as OGC 3D Tiles 1.1, served live or written to a folder."""
