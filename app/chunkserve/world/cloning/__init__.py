"""Copies a world to a new place, with the same terrain or with a new one."""
