"""Runs the kernels of `falling` on a world, tick after tick, and commits what they move."""
