"""A padded grid of cells in, packed faces out."""
