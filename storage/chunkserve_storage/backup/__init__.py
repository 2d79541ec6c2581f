"""Copies of a world, in a folder or a bucket."""
