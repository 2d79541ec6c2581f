"""Kernels that move powders, liquids and gases by one tick. They work on arrays and read no world."""
