"""Kernels that test rays, boxes and spheres against cells. They work on arrays and read no world."""
