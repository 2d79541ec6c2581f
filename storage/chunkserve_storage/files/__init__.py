"""A world in a folder."""
