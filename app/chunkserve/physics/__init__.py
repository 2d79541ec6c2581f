"""Collision tests and falling cells, as pure functions on arrays."""
