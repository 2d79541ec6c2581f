"""Kernels that turn a padded grid of cells into packed faces. They work on arrays and read no world."""
