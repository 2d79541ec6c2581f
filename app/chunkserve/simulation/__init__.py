"""Cells that move by themselves."""
