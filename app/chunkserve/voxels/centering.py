"""Wraps x and z to −size/2 … size/2 − 1, where the ground around the spawn keeps its own coordinates."""

from chunkserve.voxels.coordinates import Box, Vector
from chunkserve.voxels.size import WorldSize


def centered_chunk(chunk: Vector, size: WorldSize) -> Vector:
    """The same chunk with x and z wrapped to the range around zero."""
    x, y, z = chunk
    return _centered(x, size.chunks), y, _centered(z, size.chunks)


def centered_boxes(box: Box, size: WorldSize) -> list[Box]:
    """The same cells as one box, or as two or four if it crosses the wrap."""
    (x0, y0, z0), (x1, y1, z1) = box
    return [
        Box((low_x, y0, low_z), (high_x, y1, high_z))
        for low_x, high_x in _centered_spans(x0, x1, size.cells)
        for low_z, high_z in _centered_spans(z0, z1, size.cells)
    ]


def _centered(number: int, period: int) -> int:
    return (number + period // 2) % period - period // 2


def _centered_spans(low: int, high: int, period: int) -> list[tuple[int, int]]:
    first, last = -period // 2, period // 2 - 1
    if high - low + 1 >= period:
        return [(first, last)]
    low, high = _centered(low, period), _centered(high, period)
    return [(low, high)] if low <= high else [(first, high), (low, last)]
