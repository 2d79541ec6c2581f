"""Cells, coordinates and the palette: the terms that every other package shares."""
